import torch
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import AllocatesLessThan, Forbid, NoAutograd, NoLoopOver


def inputs(draw, batch=2, q_seq=3, kv_seq=5, masked=False):
    scores = draw.normal(batch, q_seq, kv_seq)
    if masked:
        scores = scores + torch.full((q_seq, kv_seq), -torch.inf).triu(1)
    return {
        "grad_out": draw.normal(batch, q_seq, kv_seq),
        "probs": draw.laid_out(scores.softmax(dim=-1)),
    }


def reference(grad_out, probs):
    return vjp(lambda scores: scores.softmax(dim=-1), probs.log(), grad_out)[1]


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"masked": True}],
    rules=[
        NoAutograd(),
        Forbid("softmax_backward_data", because="This kata asks you to write it yourself."),
        AllocatesLessThan(
            lambda probs, **_: probs.nbytes * 8,
            at={"kv_seq": 64},
            because="That is room for many copies of probs, but not for a Jacobian.",
        ),
        NoLoopOver("batch", "q_seq", "kv_seq"),
    ],
    gradients=False,
)
