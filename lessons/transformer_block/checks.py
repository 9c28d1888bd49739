import torch.nn.functional as F
from shapes.lessons.attention_module import checks as attention

from shapes.practice.grader.checks import Checks, Linear, Norm

TOLERANCE = 1e-2  # room for either GELU


def layers(d_model, n_heads, suffix=""):
    return [
        Norm(f"attention{suffix}", d_model),
        *attention.layers(d_model, n_heads, suffix),
        Norm(f"mlp{suffix}", d_model),
        Linear(f"up{suffix}", d_model, 4 * d_model),
        Linear(f"down{suffix}", 4 * d_model, d_model),
    ]


def inputs(draw, batch=2, seq=5, n_heads=3, d_head=4):
    draw.require(d_head >= 2 and n_heads * d_head >= 4)  # a norm of two numbers gives only signs
    d_model = n_heads * d_head
    return {"d_model": d_model, "n_heads": n_heads, "x": draw.normal(batch, seq, d_model)}


def norm(x, weights, name):
    return F.layer_norm(x, x.shape[-1:], weights[f"gain_{name}"], weights[f"bias_{name}"])


def reference(d_model, n_heads, x, weights, suffix=""):
    normed = norm(x, weights, f"attention{suffix}")
    x = x + attention.reference(d_model, n_heads, normed, weights, suffix)
    wide = attention.linear(norm(x, weights, f"mlp{suffix}"), weights, f"up{suffix}")
    return x + attention.linear(F.gelu(wide), weights, f"down{suffix}")


CHECKS = Checks(
    inputs,
    reference,
    layers=lambda d_model, n_heads: layers(d_model, n_heads),
    cases=[{"batch": 1, "seq": 64}],  # a stored mask must be as long as the statement says
    rules=[attention.NO_BUILT_IN],
    tolerance=TOLERANCE,
)
