import itertools

import torch

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=2, n_beams=3, vocab=7, n_kv_heads=4, past=5, d_head=6):
    return {
        "scores": draw.normal(batch, n_beams, vocab).sub_(6),
        "cache": draw.normal(batch * n_beams, n_kv_heads, past, d_head),
    }


def reference(scores, cache):
    _, n_beams, vocab = scores.shape
    tokens, rows = [], []
    for table, beams in zip(scores.tolist(), cache.split(n_beams), strict=True):
        pairs = itertools.product(range(n_beams), range(vocab))
        best = sorted(((table[beam][t], beam, t) for beam, t in pairs), reverse=True)[:n_beams]
        tokens.append([token for _, _, token in best])
        rows += [beams[beam] for _, beam, _ in best]
    return torch.tensor(tokens), torch.stack(rows)


CHECKS = Checks(
    inputs,
    reference,
    parts="tokens cache",
    cases=[{"n_beams": 6, "vocab": 3}],
    rules=[NoLoopOver("batch", "n_beams")],
    gradients=False,
)
