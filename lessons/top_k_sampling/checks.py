from typing import NamedTuple

import torch
from torch import Tensor

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver

DRAWS = 2000


class Observed(NamedTuple):
    result_with_draws_set_to_0: Tensor
    frequency_of_each_token: Tensor | None = None
    draws_outside_the_top_k: Tensor | None = None


def inputs(draw, batch=2, vocab=7, k=3, temperature=0.5, offset=0.0):
    draw.require(k <= vocab)
    # Evenly spaced, so that there are no ties, and close enough for every rank to be drawn.
    ranks = draw.normal(batch, vocab).argsort(dim=-1).to(draw.dtype)
    rows = torch.arange(batch)[:, None]
    logits = offset * (-1) ** rows + draw.normal(batch, 1) - ranks * (0.4 + 0.2 * (rows % 3))
    return {"logits": draw.laid_out(logits), "k": k, "temperature": temperature}


def observe(function, logits, k, temperature):
    copies = logits.repeat(DRAWS, 1)
    outside = logits < logits.topk(k).values[:, -1:]
    result = function(logits, k, temperature)
    if not isinstance(result, Tensor):
        return Observed(result)
    if result.shape != logits.shape[:1]:
        return Observed(torch.zeros_like(result))
    drawn = function(copies, k, temperature).reshape(DRAWS, -1, 1)
    counts = (drawn == torch.arange(logits.shape[1])).sum(dim=0)
    return Observed(torch.zeros_like(result), counts / DRAWS, (counts * outside).any(dim=-1))


def reference(logits, k, temperature):
    ranks = logits.argsort(dim=-1, descending=True).argsort(dim=-1)
    return torch.distributions.Categorical(
        logits=logits.where(ranks < k, -torch.inf) / temperature
    ).sample()


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"temperature": 3.0}, {"offset": 300.0}],
    rules=[NoLoopOver("batch")],
    gradients=False,
    # with its relative part, over 5.5 standard errors of a difference of frequencies
    tolerance=0.06,
    observe=observe,
)
