from shapes.lessons.heads import attend, projections

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoBuiltinAttention


def inputs(draw, batch=2, seq=5, n_heads=3, d_head=4, d_model=7, spread=1.0):
    return {
        "x": draw.normal(batch, seq, d_model, std=spread),
        **projections(draw, d_model, n_heads * d_head, n_heads * d_head),
        "n_heads": n_heads,
    }


def reference(x, w_q, w_k, w_v, w_o, n_heads):
    return attend(x @ w_q, x @ w_k, x @ w_v, n_heads, is_causal=True) @ w_o


CHECKS = Checks(
    inputs,
    reference,
    cases=[
        {"coarse": True},
        {"d_model": 12},  # n_heads*d_head, as in most models
        {"batch": 1, "seq": 35, "n_heads": 2},
        {"spread": 2.0},  # scores large enough to get past a timid mask value or a clamp
    ],
    rules=[NoBuiltinAttention()],
)
