import torch

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, n_heads=4, q_seq=2, kv_seq=7):
    draw.require(q_seq <= kv_seq)
    return {"n_heads": n_heads, "q_seq": q_seq, "kv_seq": kv_seq}


def reference(n_heads, q_seq, kv_seq):
    bias = torch.full((n_heads, q_seq, kv_seq), -torch.inf)
    ratio = slope = 256 ** (-1 / n_heads)
    for head in range(n_heads):
        for query in range(q_seq):
            seen = kv_seq - q_seq + query + 1
            bias[head, query, :seen] = slope * torch.arange(1 - seen, 1)
        slope *= ratio
    return bias


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"n_heads": 8, "q_seq": 1, "kv_seq": 9}],
    rules=[NoLoopOver("q_seq", "kv_seq")],
    gradients=False,
)
