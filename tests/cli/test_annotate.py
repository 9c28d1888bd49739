import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shapes.cli.app import app
from shapes.common.errors import InputError

PLAIN = '''import torch
from torch import nn


class Attention(nn.Module):
    """Naïve: # (B, T) is no comment."""

    def __init__(self, d_model, n_heads):
        super().__init__()
        self.qkv, self.drop = nn.Linear(d_model, 3 * d_model), nn.Dropout()
        self.n_heads = n_heads

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT  # type: ignore
        scores = scores * 0.25
        weights = self.drop(
            scores.softmax(-1)
        )
        if x.ndim: y = weights @ v
        return y.mean(2)'''
COMMENTED = """import torch
from jaxtyping import Float
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, d_model, n_heads):
        super().__init__()
        self.proj, self.n_heads = nn.Linear(d_model, d_model), n_heads

    def forward(self, x: Float[Tensor, "batch seq d_model"]) -> Float[Tensor, "batch seq"]:
        # x: (B, T, C)
        B, T, C = x.shape  # batch size, sequence length, channels
        q = self.proj(x).view(B, T, self.n_heads, -1)  # [B, T, nh, hs]
        # (B, T, nh, hs) -> (B, nh, T, hs)
        q = q.transpose(1, 2)
        scores = q @ q.mT  # (B, nh, T, hs) x (B, nh, hs, T) -> (B, nh, T, T)
        weights = scores.softmax(-1)  # in [0, 1]
        y = (weights @ q).transpose(1, 2).flatten(2)  # merged, of shape (B, T, nh*hs)
        if T > 1000:
            y = y[0]  # (T, C)
        return total(y)  # b t


def total(y):
    y = y * 2  # (B, T, C) or (T, C)
    z = y.exp()  # (B, T, C)
    return z.sum(-1, keepdim=True)[..., 0]  # (B, T)
"""
X = ("--input", "x=batch seq d_model")
FILE = Path("model.py")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def annotate(*options, status=0, target="model.py:Attention"):
    result = CliRunner().invoke(app, ["annotate", target, *options], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def comments():
    lines = enumerate(FILE.read_text("utf-8").splitlines(), 1)
    return {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}


def test_write_adds_what_is_news_once_and_check_accepts_it():
    FILE.write_text(PLAIN, "utf-8")
    annotate(*X, "--write")
    assert comments() == {
        14: "batch n_heads seq d_head",
        15: "type: ignore  # batch n_heads seq seq",
        19: "batch n_heads seq seq",
        21: "batch n_heads d_head",
    }
    written = FILE.read_bytes()
    assert "No comments to add" in annotate(*X, "--write").stdout
    assert FILE.read_bytes() == written
    assert "Checked 4 lines with a shape: none stale" in annotate(*X, "--check").stdout


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig") + b"\r\n",
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("    ", "\t").replace("ignore", "ignore \t").encode(),
        b"# coding: latin-1\n\x0c\n" + PLAIN.encode("latin-1"),
    ],
    ids=["no last newline", "BOM and CRLF", "CR", "tabs", "latin-1"],
)
def test_only_comments_change_however_the_file_is_saved(content):
    FILE.write_bytes(content)
    annotate(*X, "--write")
    assert re.subn(rb"  # batch( \w+)+", b"", FILE.read_bytes()) == (content, 4)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_diff_writes_nothing_and_applies_as_write_would(end):
    FILE.write_bytes(content := PLAIN.replace("\n", end).encode())
    patch = annotate(*X).stdout_bytes
    assert FILE.read_bytes() == content
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, check=True)
    patched = FILE.read_bytes()
    FILE.write_bytes(content)
    annotate(*X, "--write")
    assert FILE.read_bytes() == patched != content


@pytest.mark.skipif(os.name == "nt", reason="needs links and mode bits")
def test_a_link_stays_a_link_and_a_script_stays_executable():
    Path("real.py").write_text(PLAIN, "utf-8")
    Path("real.py").chmod(0o750)
    FILE.symlink_to("real.py")
    annotate(*X, "--write")
    assert (FILE.is_symlink(), FILE.stat().st_mode & 0o777, len(comments())) == (True, 0o750, 4)


def test_a_guess_is_never_written():
    FILE.write_text(
        "import torch\ndef f(x):\n    y = torch.zeros(2, 192)\n    return x[..., :7] + 1\n"
    )
    annotate(*X, "--size", "batch=2,seq=7,d_model=192", "--write", target="model.py:f")
    assert comments() == {4: "batch seq 7"}


def test_inputs_are_not_guessed():
    FILE.write_text(PLAIN, "utf-8")
    with pytest.raises(InputError, match='--input "x=batch seq d_model"'):
        annotate("--write")


def test_a_helper_gets_only_the_names_that_hold_for_every_caller():
    FILE.write_text("def g(t):\n    return t + 1\ndef f(x):\n    g(x), g(x.mT[:, :, :1].mT)\n")
    annotate("--input", "x=batch seq d_model", "--write", target="model.py:f")
    assert comments() == {2: "batch ? d_model"}


def test_nothing_is_written_after_an_error_or_into_a_file_that_has_changed():
    FILE.write_text(broken := PLAIN.replace("y.mean(2)", "y @ y"), "utf-8")
    assert "no comment is added" in annotate(*X, "--write", status=1).stdout
    assert FILE.read_text("utf-8") == broken
    saving = "open(__file__, 'a').write('\\nnew = 1')\n        return y"
    FILE.write_text(PLAIN.replace("return y", saving), "utf-8")
    with pytest.raises(InputError, match="has changed since it ran"):
        annotate(*X, "--write")
    assert ast.unparse(ast.parse(FILE.read_bytes())).endswith("new = 1")


@pytest.mark.parametrize("sizes", ["batch=2", "batch=4,seq=4,n_heads=4,d_model=16"])
def test_true_comments_pass(sizes):
    FILE.write_text(COMMENTED)
    printed = annotate("--check", "--size", sizes).stdout
    assert "Checked 10 lines with a shape: none stale. 1 more did not run" in printed


@pytest.mark.parametrize("sizes", ["batch=2", "batch=4,seq=4,n_heads=4,d_model=16"])
@pytest.mark.parametrize(
    ("line", "right", "stale"),
    [
        (11, '"batch seq"', '"seq batch"'),
        (12, "(B, T, C)", "(B, C)"),
        (14, "[B, T, nh, hs]", "[B, nh, T, hs]"),
        (15, "-> (B, nh, T, hs)", "-> (B, T, nh, hs)"),
        (17, "(B, nh, T, T)", "(B, nh, T, hs)"),
        (17, "x (B, nh, hs, T)", "x (B, hs, nh, nh)"),
        (19, "nh*hs", "2*nh*hs"),
        (22, "b t", "t b"),
        (26, "(B, T, C) or", "(B, T) or"),
        (28, "(B, T)", "(B, 1)"),
        (28, "(B, T)", "(B, C)"),
    ],
)
def test_a_stale_shape_is_cited_and_no_other(line, right, stale, sizes):
    lines = COMMENTED.splitlines()
    assert right in lines[line - 1]
    lines[line - 1] = lines[line - 1].replace(right, stale)
    FILE.write_text("\n".join(lines))
    printed = annotate("--check", "--size", sizes, status=1).stdout
    assert re.findall(r"^model.py:(\d+): stale", printed, re.MULTILINE) == [str(line)]


@pytest.mark.parametrize(
    ("line", "is_stale"),
    [
        ("x.flatten(0, 1)  # (B*T, C)", False),
        ("x.flatten(0, 1)  # (T * B, C)", True),
        ("x.flatten(0, 1)  # seq*batch d_model", True),
        ("x.flatten(1)  # batch (d_model seq)", True),
        ("x.transpose(0, 1).flatten(0, 1)  # (T*B, C)", False),
        ("x.transpose(0, 1).flatten(0, 1)  # (B*T, C)", True),
        ("x.new_ones(B * T, C)  # (T*B, C)", False),  # nothing was joined
        ("torch.stack([x, x], -1).flatten(2)  # (B, T, 2*C)", False),
    ],
)
def test_the_order_of_a_product_is_checked_where_the_run_shows_it(line, is_stale):
    FILE.write_text(f"import torch\ndef f(x):\n    B, T, C = x.shape\n    return {line}")
    printed = annotate(*X, "--check", target="model.py:f", status=is_stale).stdout
    assert ("with the outer factor first" in printed) == is_stale


def test_equal_sizes_alone_show_no_order():
    FILE.write_text("def f(x):\n    N, M, C = x.shape\n    return x.flatten(0, 1)  # (M*N, C)")
    annotate(*X, "--size", "batch=4,seq=4", "--check", target="model.py:f")
    annotate(*X, "--size", "batch=4,seq=5", "--check", target="model.py:f", status=1)


def test_an_arrow_may_end_at_a_product_that_the_line_reshapes():
    FILE.write_text(
        "def f(x):\n    return (x @ x.mT).flatten(1)  # (B, T, C) @ (B, C, T) -> (B, T, T)"
    )
    assert "1 line with a shape: none" in annotate(*X, "--check", target="model.py:f").stdout


def test_what_is_written_passes_though_a_variable_shares_a_name():
    FILE.write_text("def f(x):\n    seq = x.shape[0]\n    return x.flatten(1)[:, None] * seq")
    annotate(*X, "--write", target="model.py:f")
    assert "1 line with a shape: none" in annotate(*X, "--check", target="model.py:f").stdout


def test_an_installed_package_is_checked_but_not_written_to():
    Path("site-packages").mkdir()
    Path("site-packages/model.py").write_text(COMMENTED)
    target = "site-packages/model.py:Attention"
    assert "Checked 10 lines" in annotate("--check", target=target).stdout
    with pytest.raises(InputError, match="installed package"):
        annotate("--write", target=target)


def test_a_run_annotates_the_files_of_the_program():
    FILE.write_text(PLAIN, "utf-8")
    Path("main.py").write_text(
        "import torch, model\nnet = model.Attention(24, 4)\nbatch, seq, d_model = 2, 7, 24\n"
        "for _ in range(5):\n    y = net(torch.ones(batch, seq, d_model))\n"
    )
    command = [sys.executable, "-m", "shapes", "run", "--annotate", "--write", "main.py"]
    assert "Added" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert comments()[15] == "type: ignore  # batch n_heads seq seq"
