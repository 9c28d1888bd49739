from shapes.lessons.heads import attend, projections

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoBuiltinAttention


def inputs(draw, batch=5, seq=7, n_kv_heads=2, group=3, d_head=4, d_model=9, spread=1.0):
    n_heads = n_kv_heads * group
    return {
        "x": draw.normal(batch, seq, d_model, std=spread),
        **projections(draw, d_model, n_heads * d_head, n_kv_heads * d_head),
        "n_heads": n_heads,
        "n_kv_heads": n_kv_heads,
    }


def reference(x, w_q, w_k, w_v, w_o, n_heads, n_kv_heads):
    return attend(x @ w_q, x @ w_k, x @ w_v, n_heads, is_causal=True) @ w_o


CHECKS = Checks(
    inputs,
    reference,
    cases=[
        {"coarse": True},
        {"d_model": 24},  # n_heads*d_head, as in most models
        {"seq": 6, "d_head": 6, "d_model": 36},  # and n_heads too is as long as seq and d_head
        {"batch": 1, "seq": 35, "n_kv_heads": 1, "group": 2},
        {"spread": 2.0},  # scores large enough to get past a timid mask value or a clamp
    ],
    rules=[NoBuiltinAttention()],
)
