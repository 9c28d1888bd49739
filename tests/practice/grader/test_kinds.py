"""Classes, NumPy and backward passes. answers/kinds.txt has right ones in many styles."""

import pytest
import torch
from torch import nn

import shapes
from shapes.practice.catalogue import find_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.spec import define
from tests.practice.grader.helpers import PATIENT, cited, grade_body, grade_edit
from tests.practice.grader.styles import read_styles

MODULE = "attention_module"


class Wider(nn.Module):
    def __init__(self, d_model, n_heads, d_head):
        super().__init__()

    def forward(self, x):
        return x


class Masked(Wider):
    def __init__(self, d_model, n_heads):
        nn.Module.__init__(self)

    def forward(self, x, mask):
        return x


@pytest.mark.parametrize(
    ("kata", "answer", "reason"),
    [
        (MODULE, Wider, "missing a required argument: 'd_head'"),
        (MODULE, Masked, "cannot be called as forward(self, x)"),
        (MODULE, Masked(4, 2), "Give the class Masked itself"),
        (MODULE, dict, "not a subclass of nn.Module"),
        (MODULE, type("Blank", (nn.Module,), {}), "no method called forward"),
        ("split_heads", lambda x: x, "cannot be called as <lambda>(x, n_heads)"),
        ("split_heads", Wider, "Wider is a class"),
    ],
)
def test_what_cannot_be_called_is_told_why(kata, answer, reason):
    verdict = grade(find_kata(kata), answer)
    assert verdict.failure == "uncallable" and reason in verdict.symptom


def test_an_error_in_the_constructor_is_cited():
    verdict = grade_edit(MODULE, "        super().__init__()\n", "")
    assert "before Module.__init__" in verdict.symptom
    assert cited(verdict)[0].startswith("self.query = ")


def test_a_frozen_parameter_is_called_by_its_own_name():
    made = "self.key = nn.Linear(d_model, d_model)"
    verdict = grade_edit(MODULE, made, f"{made}.requires_grad_(False)")
    assert "no gradient reaches self.key.weight" in verdict.symptom


def test_a_parameter_that_is_never_used_fails_a_class_with_right_values():
    verdict = grade_edit(
        MODULE, "self.n_heads = n_heads", "self.n_heads, self.more = n_heads, nn.Linear(2, 3)"
    )
    assert "self.more.weight is never used" in verdict.symptom
    assert "self.more" in cited(verdict)[0]


def test_a_guess_at_the_roles_is_called_one():
    verdict = grade_edit(MODULE, "d_head**0.5", "3")
    assert "As a guess, w_q, w_k, w_v were taken to be self.query.weight" in verdict.guess


def test_the_built_in_module_is_refused():
    class Attention(nn.Module):
        def __init__(self, d_model, n_heads):
            super().__init__()
            self.inner = nn.MultiheadAttention(d_model, n_heads, batch_first=True)

        def forward(self, x):
            future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
            return self.inner(x, x, x, attn_mask=future)[0]

    assert "write the module yourself" in " ".join(str(shapes.check(MODULE, Attention)).split())


def test_numpy_is_located_and_left_as_it_was():
    kata = find_kata("attention_numpy")
    answer = define(kata, kata.solution.replace("np.sqrt(d_head)", "np.sqrt(7)"), "answer")
    verdict = grade(kata, answer, PATIENT)
    assert "np.sqrt(7)" in cited(verdict)[0] and verdict.difference is not None
    assert answer.__globals__["np"].__name__ == "numpy"


@pytest.mark.parametrize(
    ("old", "new", "symptom"),
    [
        (
            "heads = weights @ v",
            "heads = (torch.tensor(weights) @ torch.tensor(v)).numpy()",
            "NumPy alone",
        ),
        (
            "return merged @ w_o",
            "result = merged @ w_o; x += 1; return result",
            "changed its argument x",
        ),
        ("return merged @ w_o", "return None", "not an array"),
    ],
)
def test_numpy_answers_keep_the_same_rules(old, new, symptom):
    assert symptom in grade_edit("attention_numpy", old, new).symptom


@pytest.mark.parametrize(
    "body",
    [
        "return torch.func.vjp(forward, q, k, v)[1](grad_out)",
        "return torch.autograd.functional.vjp(forward, (q, k, v), grad_out)[1]",
        "own = [t.clone().requires_grad_() for t in (q, k, v)]\n"
        "forward(*own).backward(grad_out)\nreturn [t.grad for t in own]",
    ],
)
def test_autograd_is_refused_by_any_route(body):
    forward = "forward = lambda q, k, v: (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v\n"
    assert "autograd's work" in grade_body("attention_backward", forward + body).symptom


def test_a_wrong_class_with_a_module_for_each_head_is_read_head_by_head():
    style = next(each for each in read_styles("kinds") if "for each head" in each.name)
    source = style.source.replace(".tril()", ".triu(-1)")
    verdict = grade(style.kata, define(style.kata, source, "answer"), PATIENT)
    assert "triu" in cited(verdict)[0]
    assert "self.heads.0.query.weight, self.heads.0.key.weight" in verdict.guess


def test_advice_to_a_numpy_answer_is_in_numpy_s_words():
    body = "s = x @ x.swapaxes(1, 2)\nreturn s / s.sum(axis=-1)"
    assert "Pass keepdims=True" in grade_body("attention_numpy", body).findings[0].message
