from shapes.lessons.heads import attend

from shapes.practice.grader.checks import Checks, Linear
from shapes.practice.grader.rules import Forbid

NO_BUILT_IN = Forbid(
    "multi_head_attention_forward", because="This kata asks you to write the module yourself."
)


def layers(d_model, n_heads, suffix=""):
    heads = (n_heads, d_model // n_heads)
    names = " ".join(name + suffix for name in "qkv")
    return [Linear(names, d_model, heads), Linear(f"o{suffix}", heads, d_model)]


def inputs(draw, batch=2, seq=5, n_heads=3, d_head=4, spread=1.0):
    draw.require(d_head >= 2)
    d_model = n_heads * d_head
    return {
        "d_model": d_model,
        "n_heads": n_heads,
        "x": draw.normal(batch, seq, d_model, std=spread),
    }


def linear(x, weights, name):
    return x @ weights[f"w_{name}"] + weights[f"b_{name}"]


def reference(d_model, n_heads, x, weights, suffix=""):
    q, k, v = (linear(x, weights, name + suffix) for name in "qkv")
    return linear(attend(q, k, v, n_heads, is_causal=True), weights, f"o{suffix}")


CHECKS = Checks(
    inputs,
    reference,
    layers=lambda d_model, n_heads: layers(d_model, n_heads),
    cases=[
        {"coarse": True},
        {"batch": 1, "seq": 64},
        {"spread": 2.0},  # scores large enough to get past a timid mask value or a clamp
    ],
    rules=[NO_BUILT_IN],
)
