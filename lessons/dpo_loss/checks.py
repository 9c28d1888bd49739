import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=3, seq=6, vocab=5, beta=0.5, spread=1.0):
    draw.require(seq >= 2)
    starts = draw.integers(batch, 1, 1, low=1, high=seq // 2 + 1)
    lasts = draw.integers(batch, 2, 1, low=seq // 2, high=seq)
    positions = torch.arange(seq)
    return {
        "logits": draw.normal(batch, 2, seq, vocab, std=spread),
        "tokens": draw.integers(batch, 2, seq, high=vocab),
        "is_response": draw.laid_out((starts <= positions) & (positions <= lasts)),
        "ref_log_probs": draw.laid_out(-draw.normal(batch, 2, std=3.0).abs()),
        "beta": beta,
    }


def observe(function, logits, tokens, is_response, ref_log_probs, beta):
    # The frozen model needs no gradient, so an answer may detach it or not.
    return function(logits, tokens, is_response, ref_log_probs.detach(), beta)


def reference(logits, tokens, is_response, ref_log_probs, beta):
    margins = list(ref_log_probs[:, 1] - ref_log_probs[:, 0])
    for b, side, t in is_response.nonzero().tolist():
        surprise = F.cross_entropy(logits[b, side, t - 1], tokens[b, side, t])
        margins[b] = margins[b] + (surprise if side else -surprise)
    margins = beta * torch.stack(margins)
    return F.binary_cross_entropy_with_logits(margins, torch.ones_like(margins))


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True}, {"spread": 100.0, "beta": 1.0, "batch": 6}],
    rules=[NoLoopOver("batch", "seq")],
    observe=observe,
)
