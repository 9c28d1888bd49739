import torch

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=4, seq=5, clip=0.2, beta=0.3, drift=0.4):
    log_probs = draw.laid_out(-draw.normal(batch, seq).abs() - 2)
    signs = 1 - 2 * (torch.arange(batch) % 2)
    lengths = seq - torch.arange(batch)[:, None] % seq
    return {
        "log_probs": log_probs,
        "old_log_probs": log_probs + draw.normal(batch, seq, std=drift),
        "ref_log_probs": log_probs + draw.normal(batch, seq, std=0.5),
        "advantages": draw.laid_out(signs * (draw.normal(batch).abs() + 0.2)),
        "mask": draw.laid_out(torch.arange(seq) < lengths),
        "clip": clip,
        "beta": beta,
    }


def observe(function, log_probs, old_log_probs, ref_log_probs, advantages, mask, clip, beta):
    # Only the model learns, so an answer may detach the others or not.
    fixed = old_log_probs.detach(), ref_log_probs.detach(), advantages.detach()
    return function(log_probs, *fixed, mask, clip, beta)


def reference(log_probs, old_log_probs, ref_log_probs, advantages, mask, clip, beta):
    total = 0
    for b, t in mask.nonzero().tolist():
        now, old, ref = (each[b, t].exp() for each in (log_probs, old_log_probs, ref_log_probs))
        ratio = min(now / old, 1 + clip) if advantages[b] > 0 else max(now / old, 1 - clip)
        penalty = ref / now - (ref / now).log() - 1
        total = total + (beta * penalty - ratio * advantages[b]) / mask[b].sum()
    return total / len(mask)


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"drift": 0.0}, {"clip": 0.1, "beta": 0.0}],  # on the first step every ratio is 1
    rules=[NoLoopOver("batch", "seq")],
    observe=observe,
)
