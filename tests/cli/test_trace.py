import json
import re
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shapes.cli.app import app
from shapes.common.errors import InputError
from shapes.models.spellings import MODELS, variants

CODE = """
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Float64, Int
from torch import Tensor, nn


def pool(
    table: Float[Tensor, "vocab d_model"],
    tokens: Int[Tensor, "batch seq"],
    keep: Bool[Tensor, "batch seq"] | None = None,
    scale: float = 1.0,
):
    print("from the user's code")
    x = table[tokens]
    if keep is not None:
        x = x.masked_fill(~keep[..., None], 0)
    return x.sum(1) if scale == 1 else x.sum(2)


def lookup(tokens, mask):
    return torch.eye(3)[tokens].masked_fill(mask[..., None], 0)


class Heads(nn.Module):
    def __init__(self, n_embd, n_heads, bias=True):
        super().__init__()
        self.proj = nn.Linear(n_embd, n_embd, bias=bias)
        self.n_heads = n_heads

    def forward(self, x):
        return self.proj(x).unflatten(-1, (self.n_heads, -1))


@dataclass
class Config:
    n_embd: int = 40
    n_head: int = 5


class Configured(Heads):
    def __init__(self, config):
        super().__init__(config.n_embd, config.n_head)


built = Heads(40, 5)


class Broken(nn.Module):
    def __init__(self):
        raise ValueError("no room")

    def forward(self):
        pass


def cut(x: Float[Tensor, "batch seq n_heads*d_head"], n_heads: int):
    return x.view(x.shape[0], n_heads, x.shape[1], -1)


def clash(x: Float[Tensor, "batch seq d_model"]):
    y = x.relu()
    return y @ y


def typo(x: Float[Tensor, "batch seq"]):
    y = x.relu()
    return yy


def doubles(x: Float64[Tensor, "batch seq"]):
    return torch.arange(x.shape[1], dtype=torch.float64) @ x.mT


def peek(x: Float[Tensor, "batch seq"], rate: float):
    return x if x.sum() > rate else -x


class Model(nn.Module):
    def __init__(self, vocab_size=11, n_embd=8, n_layer=1):
        super().__init__()
        assert n_embd % 2 == 0
        self.tables = nn.ModuleList(nn.Embedding(vocab_size, n_embd) for _ in range(n_layer))

    def forward(self, idx, targets=None):
        x = self.tables[0](idx).unflatten(-1, (-1, 2))
        return x if targets is None else targets.flatten()

    def generate(self, idx, max_new_tokens):
        return idx.repeat(1, max_new_tokens)

    def stream(self, idx):
        yield idx


@dataclass
class Derived:
    dim: int = 40
    n_head: int = 5
    head_dim: int = 64

    def __post_init__(self):
        self.head_dim = self.dim // self.n_head


def split(x, args: Derived):
    return x.unflatten(-1, (args.n_head, args.head_dim))


def total(x, dim=1):
    return x.sum(dim)


def step(x):
    x.requires_grad_().sum().backward()


def vast():
    return torch.empty(2**40, 2**40)


def builds():
    model = Model().eval()
    return model(torch.ones(2, 5, dtype=torch.int64))


def shouts():
    raise ValueError("metadata \\x1b[2J")


"""
X = ("--input", "x=batch seq d_model")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("code.py").write_text(CODE)


def trace(*arguments, status=0):
    result = CliRunner().invoke(app, ["trace", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def data(*arguments, status=0):
    (traced,) = json.loads(trace(*arguments, "--json", status=status))["traces"]
    return traced


def last(*arguments):
    step = data(*arguments)["steps"][-1]
    return " ".join(step["axes"]), step["shape"]


@pytest.mark.parametrize("model", MODELS)
def test_every_spelling_is_named_throughout_and_fits_80_columns(model):
    more = () if model == "mlp" else ("--input", "mask")
    for spelling in variants(model).keys() - {"legacy_named"}:
        text = trace(model, "--spelling", spelling, *more)
        assert "No findings in" in text
        assert "?" not in text, text  # neither an unknown axis nor a guess
        assert max(map(len, text.splitlines())) <= 80


def test_two_spellings_stand_side_by_side_with_their_matmuls_level():
    lines = trace("mha", "--spelling", "einsum", "--spelling", "bmm").splitlines()
    assert any(re.search(r"scores =.*│.*scores = torch.bmm", line) for line in lines)
    assert max(map(len, lines)) <= 80


def test_a_built_in_takes_any_sizes_and_cross_attention():
    assert last("gqa", "--size", "batch=2,seq=100000,n_heads=32", "--size", "d_head=128") == (
        "batch seq d_model",
        [2, 100_000, 4096],
    )
    assert "batch n_heads q_seq kv_seq" in trace("mha", "--input", "memory")


def test_inputs_come_from_annotations():
    assert last("code.py:pool") == ("batch d_model", [2, 192])
    assert last("code.py:pool", "--arg", "scale=2.0", "--size", "seq=9") == ("batch seq", [2, 9])
    assert "masked_fill" in trace("code.py:pool", "--input", "keep")


@pytest.mark.parametrize("device", [(), ("--meta",)])
def test_inputs_have_the_dtype_and_device_that_the_code_needs(device):
    assert last("code.py:doubles", *device) == ("batch", [2])


def test_integer_and_boolean_inputs_come_from_options():
    inputs = ("--input", "int: batch seq", "--input", "mask=bool: batch seq")
    assert last("code.py:lookup", *inputs)[1] == [2, 7, 3]


def test_a_module_is_built_from_sizes_or_from_its_config():
    sizes = ("--size", "d_model=24,n_heads=3", "--arg", "bias=false")
    assert last("code.py:Heads", *X, *sizes) == ("batch seq n_heads d_head", [2, 7, 3, 8])
    assert last("code.py:Configured", *X) == ("batch seq n_head d_head", [2, 7, 5, 8])
    assert last("code.py:Configured", *X, "--size", "d_model=20")[1] == [2, 7, 5, 4]
    assert last("code.py:built", *X, "--size", "d_model=40")[1] == [2, 7, 5, 8]
    assert last("code.py:Heads", *X, "--size", "d_model=120000", "--meta")[1] == [2, 7, 12, 10_000]


def test_a_finding_exits_with_1():
    (finding,) = data("code.py:cut", status=1)["findings"]
    assert finding["check"] == "view-cuts-axes"
    assert "x.view" in CODE.splitlines()[finding["locations"][0]["line"] - 1]


def test_a_check_can_be_ignored():
    assert "(1 ignored)" in trace("code.py:cut", "--ignore", "view-cuts-axes")


def test_a_function_that_builds_a_model_is_shown_without_the_building():
    steps = data("code.py:builds")["steps"]
    assert {step["function"] for step in steps} == {"builds", "Model.forward"}


@pytest.mark.parametrize(("name", "says"), [("clash", "y @ y"), ("typo", "NameError")])
def test_code_that_raises_shows_the_trace_so_far_and_the_error(name, says):
    before, after = trace(f"code.py:{name}", status=1).split("error: ")
    assert "y = x.relu()" in before
    assert says in after
    assert "1 finding" in after


def test_an_error_shows_even_if_the_part_asked_for_was_not_reached():
    assert "NameError" in trace("code.py:typo", "--only", "pool", status=1)


def test_code_that_needs_values_is_not_blamed_on_the_meta_device():
    assert "no mistake" in trace("code.py:peek", "--arg", "rate=0", "--meta", status=2)


def test_json_keeps_its_keys_and_obeys_the_options():
    report = json.loads(trace("gqa", "--json", "--math-only"))
    (traced,) = report["traces"]
    assert report["version"] == 1
    assert list(traced) == ["target", "inputs", "sizes", "steps", "findings", "coverage", "legend"]
    assert {step["kind"] for step in traced["steps"]} == {"math"}
    assert traced["steps"][0] | {"file": "", "line": 0} == {
        **{"file": "", "line": 0, "function": "attention", "module": "", "op": "mm"},
        **{"kind": "math", "axes": ["batch", "seq", "n_heads*d_head"], "shape": [2, 7, 192]},
        **{"other_outputs": [], "bytes_copied": 0, "flops": 2 * 2 * 7 * 192 * 192},
        **{
            "sums_over": ["d_model"],
            "batched_over": [],
            "phase": "forward",
            "dtype": "float32",
            "may_copy_more": False,
            "guessed": [False, False, False],
        },
    }


def test_why_gives_the_reason_for_each_name():
    text = trace("gqa", "--why")
    assert "batch = 2: you or an annotation gave it." in text
    assert "n_kv_heads = 3:" in text
    assert json.loads(trace("gqa", "--why", "--json"))["traces"][0]["why"]


def test_html_is_one_page():
    assert "Wrote out.html" in trace("mha", "--spelling", "einsum,bmm", "--html", "out.html")
    page = Path("out.html").read_text(encoding="utf-8")
    assert page.startswith("<!doctype html>")
    assert page.count("<section>") == 2
    assert not re.search(r"http|src=|<script", page)


def test_token_ids_are_assumed_and_said_to_be():
    assert "idx is taken for token ids" in trace("code.py:Model")
    assert last("code.py:Model", "--input", "targets")[0] == "batch*seq"


def test_a_guess_at_the_inputs_is_said_to_be_one():
    assert 'A guess that runs: --input "x=batch seq n_embd"' in trace("code.py:Heads")


def test_a_method_is_a_target():
    assert last("code.py:Model.generate", "--arg", "max_new_tokens=3")[1][1] == 3 * 7


def test_sizes_are_those_that_the_code_really_uses():
    assert data("code.py:split", *X)["sizes"]["head_dim"] == 8
    assert "n_layer" not in data("code.py:Model", "--size", "n_layer=2")["sizes"]
    assert "d_head" not in data("code.py:total", "--input", "(b, h, t, d)")["sizes"]


@pytest.mark.parametrize(("sizes", "width"), [((), 192), (("--size", "d_model=64"), 64)])
def test_a_small_dim_is_an_axis_and_no_width(sizes, width):
    axes, shape = last("code.py:total", *X, *sizes)
    assert (axes, shape[1]) == ("batch d_model", width)


def test_a_size_that_names_nothing_is_pointed_out():
    assert "no effect for sqe:" in trace("code.py:Heads", *X, "--size", "sqe=3,d_model=24,seq=5")


def test_a_function_may_call_backward():
    assert data("code.py:step", *X)["findings"] == []


def test_an_exception_stays_text_and_is_not_put_down_to_the_meta_device():
    assert r"ValueError: metadata \x1b[2J" in trace("code.py:shouts", "--meta", status=1)


def test_a_script_does_not_see_our_arguments(monkeypatch):
    Path("script.py").write_text("import argparse\nargparse.ArgumentParser().parse_args()\n" + CODE)
    monkeypatch.setattr(sys, "argv", ["shapes", "trace"])
    assert data("script.py:pool")["steps"]
    assert sys.argv == ["shapes", "trace"]


def test_a_model_of_endless_layers_is_refused(monkeypatch):
    monkeypatch.setattr("shapes.targets.python_code.MAX_WEIGHT_TENSORS", 20)
    with pytest.raises(InputError, match="fewer layers"):
        trace("code.py:Model", "--size", "n_layer=1000000000")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["gqaa"], "Did you mean 'gqa'"),
        (["hf:"], "Name a model"),
        (["org/model"], "hf:MODEL_ID"),
        (["gqa", "--spelling", "legacy_named"], "cannot be traced"),
        (["gqa", "--spelling", "einsun"], "Did you mean 'einsum'"),
        (["gqa", "--spelling", "bmm,einsum,einops"], "Two spellings"),
        (["gqa", "--decode"], "--decode is for a Hugging Face model"),
        (["gqa", "--size", "seq=0"], "NAME=N"),
        (["gqa", "--size", "sek=3"], "Did you mean 'seq'"),
        (["gqa", "--size", "n_heads=4,n_kv_heads=3"], "n_kv_heads"),
        (["gqa", "--html", "code.py"], "ends in .html"),
        (["code.py"], "FILE.py:NAME.* defines: pool, lookup, Heads"),
        ([""], "Name a target"),
        (["code.py:lookup"], "axes of tokens, mask"),
        (["code.py:Model.generat"], "Did you mean 'generate'"),
        (["code.py:Model.generate"], "--arg max_new_tokens=VALUE"),
        (["code.py:Model.stream"], "generator"),
        (["code.py:Model", "--size", "n_embd=7"], "assert n_embd % 2 == 0"),
        (["code.py:vast"], "too large"),
        (["gqa", "--size", "batch=2000000000,seq=2000000000"], "over the limit"),
        (["code.py:Config"], "no forward method"),
        (["code.py:Broken"], r"code.py:\d+: ValueError: no room"),
        (["code.py:total"], '--input "x=batch seq d_model"'),
        (["code.py:Heads", "--input", "xx=batch"], "Did you mean 'x'"),
        (["code.py:Heads", "--input", "x=long: batch"], "kind of input"),
        (["code.py:Heads", "--input", "x=batch @"], "Cannot read the axis"),
        (["code.py:Heads", *X, "--arg", "bais=1"], "Did you mean 'bias'"),
        (["code.py:Heads", *X, "--size", "d_model=120000"], "--meta"),
        (["code.py:pool", "--size", "vocab=2000000000"], "over the limit"),
        (["code.py:peek"], "--arg rate=VALUE"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, says):
    with pytest.raises(InputError, match=says):
        trace(*arguments)
