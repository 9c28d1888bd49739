import json

import pytest
from typer.testing import CliRunner

from shapes.cli.app import app

SOURCE = """\
import torch
from torch import nn


class Theirs(nn.Module):
    def __init__(self, d_model):
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(d_model, d_model) for _ in range(3))

    def forward(self, x):
        return (self.q_proj(x) @ self.k_proj(x).mT).softmax(-1) @ self.v_proj(x)


class Fused(nn.Module):
    def __init__(self, d_model):
        super().__init__()
        self.qkv = nn.Linear(d_model, 3 * d_model)

    def forward(self, x):
        print("running")
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        weights = (q @ k.mT).softmax(-1)
        return weights @ v


class Wrong(Fused):
    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        weights = (q @ k.mT).softmax(-2)
        return weights @ v


class Nameless(nn.Module):
    def __init__(self, d_model):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(d_model, d_model) for _ in range(3))
        for weight in self.parameters():
            nn.init.normal_(weight)

    def forward(self, x):
        return (self.a(x) @ self.b(x).mT).softmax(-1) @ self.c(x)


class FromTheRight(nn.Module):
    def __init__(self, d_model):
        super().__init__()
        self.wq, self.wk, self.wv = (nn.Parameter(torch.randn(d_model, d_model)) for _ in range(3))
        self.q_bias, self.k_bias, self.v_bias = map(nn.Parameter, torch.randn(3, d_model))

    def forward(self, x):
        q, k = x @ self.wq + self.q_bias, torch.einsum("btd,de->bte", x, self.wk) + self.k_bias
        return (q @ k.mT).softmax(-1) @ (x @ self.wv + self.v_bias)


class OneForgotten(FromTheRight):
    def forward(self, x):
        q, v = x @ self.wq.T + self.q_bias, x @ self.wv.T + self.v_bias
        k = x @ self.wk + self.k_bias
        return (q @ k.mT).softmax(-1) @ v
"""


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "both.py").write_text(SOURCE)

    def run(mine, *options):
        words = ["diff", f"both.py:{mine}", "both.py:Theirs", "--input=x=batch seq d_model"]
        return CliRunner().invoke(app, [*words, *options], catch_exceptions=False)

    return run


def test_separate_weights_are_copied_into_a_fused_one(diff):
    result = diff("Fused", "--json", "--gradients")
    assert result.exit_code == 0 and json.loads(result.stdout)["verdict"] == "agree"


def test_a_difference_comes_with_its_line_a_fix_and_a_page(diff, tmp_path):
    result = diff("Wrong", "--json", "--html", "page.html")
    report = json.loads(result.stdout)
    assert result.exit_code == 1 and report["parts_at"]["line"] == report["fix"]["line"] == 29
    assert "softmax(-1)" in (tmp_path / "page.html").read_text()
    assert (tmp_path / "both.py").read_text() == SOURCE


def test_without_a_fix_the_ranking_is_marked_as_a_guess(diff):
    output = diff("Wrong", "--no-fix").stdout
    assert "guess" in output and "instead" not in output
    assert max(map(len, output.splitlines())) <= 80


def test_weights_in_doubt_are_named_and_not_copied(diff):
    report = json.loads(diff("Nameless", "--json").stdout)
    assert report["verdict"] == "weights" and report["locations"] == []
    assert any("in yours: a.weight, a.bias" in note for note in report["notes"])


def test_a_run_shows_which_way_round_square_matrices_go(diff):
    result = diff("FromTheRight")
    assert result.exit_code == 0 and "and transposed" in result.stdout
    fix = json.loads(diff("OneForgotten", "--json").stdout)["fix"]
    assert fix["text"].strip() == "k = x @ self.wk.T + self.k_bias"


def test_two_spellings_of_a_built_in_agree():
    assert CliRunner().invoke(app, ["diff", "gqa:einsum", "gqa:sdpa"]).exit_code == 0
