from shapes.lessons.heads import attend, projections

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoBuiltinAttention


def inputs(draw, batch=2, q_seq=5, kv_seq=6, n_heads=3, d_head=4, d_model=7, spread=1.0):
    return {
        "x": draw.normal(batch, q_seq, d_model, std=spread),
        "memory": draw.normal(batch, kv_seq, d_model, std=spread),
        **projections(draw, d_model, n_heads * d_head, n_heads * d_head),
        "n_heads": n_heads,
    }


def reference(x, memory, w_q, w_k, w_v, w_o, n_heads):
    return attend(x @ w_q, memory @ w_k, memory @ w_v, n_heads) @ w_o


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True}, {"d_model": 12}, {"spread": 2.5}],
    rules=[NoBuiltinAttention()],
)
