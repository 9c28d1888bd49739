import torch
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd


def inputs(draw, batch=2, n_heads=3, rows=4, inner=5, cols=6, a_axes="batch 1", b_axes="n_heads"):
    sizes = {"batch": batch, "n_heads": n_heads, "1": 1}
    a_batch, b_batch = ([sizes[name] for name in axes.split()] for axes in (a_axes, b_axes))
    a, b = draw.normal(*a_batch, rows, inner), draw.normal(*b_batch, inner, cols)
    return {"a": a, "b": b, "grad_out": draw.normal(*(a @ b).shape)}


def reference(a, b, grad_out):
    return vjp(torch.matmul, (a, b), grad_out)[1]


CHECKS = Checks(
    inputs,
    reference,
    parts="grad_a grad_b",
    cases=[
        {"a_axes": "", "b_axes": ""},
        {"a_axes": "batch n_heads", "b_axes": "batch n_heads"},
        {"a_axes": "batch n_heads", "b_axes": ""},  # x @ w
        {"a_axes": "", "b_axes": "batch n_heads"},
        {"a_axes": "batch n_heads batch", "b_axes": "1 n_heads 1"},
        {"a_axes": "1 1", "b_axes": "batch batch n_heads"},
    ],
    rules=[NoAutograd()],
    gradients=False,
)
