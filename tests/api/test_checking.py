import functools
import linecache

import pytest
import torch
from beartype import beartype
from jaxtyping import Float, jaxtyped
from torch import Tensor

import shapes


def cut(x, n_heads):
    return x.reshape(len(x), n_heads, x.shape[1], -1)


def split(x, n_heads, swap=True):
    heads = x.unflatten(-1, (n_heads, -1))
    return heads.transpose(1, 2) if swap else heads


class Splitter(torch.nn.Module):
    def forward(self, x, n_heads):
        return cut(x, n_heads)


def typed(swap):
    @jaxtyped(typechecker=beartype)
    def answer(x: Float[Tensor, "b t d"], n_heads: int) -> Float[Tensor, "b {n_heads} t e"]:
        return split(x, n_heads, swap)

    return answer


def place(function, offset):
    return f"test_checking.py:{function.__code__.co_firstlineno + offset}"


@pytest.mark.parametrize(
    "answer", [split, lambda t, h: split(t, h), functools.partial(split, swap=True), typed(True)]
)
def test_any_callable_may_pass(answer):
    verdict = shapes.check("split_heads", answer)
    assert verdict.passed and verdict
    assert str(verdict).startswith("split_heads passed")


@pytest.mark.parametrize(
    "answer", [cut, lambda t, h: cut(t, h), functools.partial(cut), Splitter()]
)
def test_feedback_gives_the_line_in_a_helper_the_cause_and_the_input(answer):
    verdict = shapes.check("split_heads", answer)
    text = " ".join(str(verdict).split())
    assert not verdict.passed and not verdict
    assert text.index(place(cut, 1)) == text.index("test_checking.py")
    assert "cannot reorder them" in text
    assert "(batch=1, seq=2, n_heads*d_head=2)" in text
    assert max(map(len, str(verdict).splitlines())) <= 80


def test_a_result_that_jaxtyping_refuses_is_still_diagnosed():
    text = " ".join(str(shapes.check("split_heads", typed(False))).split())
    assert "still stand behind seq" in text
    assert place(split, 1) in text


def test_an_unknown_cause_is_admitted():
    verdict = shapes.check("split_heads", lambda x, n_heads: split(x.sin(), n_heads).abs())
    assert "The cause is not known" in str(verdict)


def test_a_line_that_an_edit_has_fixed_is_not_called_unknown():
    text = str(shapes.check("split_heads", lambda x, n_heads: split(x, n_heads).abs()))
    assert "none of the listed mistakes" in text and "not known" not in text


@pytest.mark.parametrize("keeps_source", [True, False])
def test_a_function_from_a_notebook_cell_or_the_prompt(monkeypatch, keeps_source):
    cell = "def f(x, n):\n    y = x.reshape(len(x), n, x.shape[1], -1)  # [bold]\n    return y\n"
    if keeps_source:
        monkeypatch.setitem(linecache.cache, "<cell-3>", (0, None, cell.splitlines(True), ""))
    names = {}
    exec(compile(cell, "<cell-3>", "exec"), names)
    text = str(shapes.check("split_heads", names["f"]))
    assert "<cell-3>:2" in text
    assert ("# [bold]" in text) == keeps_source


def test_a_wrong_signature_cites_the_definition():
    def answer(x):
        return x

    assert place(answer, 0) in str(shapes.check("split_heads", answer))


def test_bad_arguments_are_explained():
    with pytest.raises(ValueError, match="Did you mean 'split_heads'"):
        shapes.check("split_hed", split)
    with pytest.raises(ValueError, match="the function itself"):
        shapes.check("split_heads", torch.zeros(1))


def test_a_pairing_of_steps_that_no_fix_confirms_is_called_a_guess():
    def answer(q, k, v):
        scores = (q @ k.mT).sin().cumsum(-1)
        return scores.softmax(-1) @ v

    feedback = " ".join(str(shapes.check("single_head_attention", answer)).split())
    assert "On line" in feedback
    assert "should match is a guess" in feedback


def test_a_fix_confirms_its_line_but_not_the_pairing_of_a_step_inside_it():
    def answer(n_heads, q_seq, kv_seq):
        slopes = 2 ** (-8 * torch.arange(1, n_heads + 1) / n_heads)
        offsets = torch.arange(kv_seq) - torch.arange(kv_seq)[-q_seq:, None]
        return slopes.view(-1, 1, 1) * offsets + torch.full((q_seq, kv_seq), -torch.inf).triu(1)

    feedback = " ".join(str(shapes.check("alibi_bias", answer)).split())
    assert "makes the answer pass" in feedback
    assert "should match is a guess" in feedback
