import torch

from shapes.practice.grader.checks import Checks


def inputs(draw, batch=2, seq=5, n_heads=4, d_head=6, d_model=7):
    return {
        "x": draw.normal(batch, seq, d_model),
        "w_qkv": draw.weight(d_model, n_heads * 3 * d_head),
        "n_heads": n_heads,
    }


def reference(x, w_qkv, n_heads):
    pieces = [x @ w for w in w_qkv.chunk(3 * n_heads, dim=1)]
    return tuple(torch.stack(pieces[first::3], dim=1) for first in range(3))


CHECKS = Checks(
    inputs,
    reference,
    parts="q k v",
    cases=[{"n_heads": 3}],  # n_heads and the 3 can then be swapped without an error
)
