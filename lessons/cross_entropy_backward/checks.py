import torch.nn.functional as F
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd, NoLoopOver


def inputs(draw, batch=2, seq=4, vocab=5, spread=1.0, ignored=0.4):
    targets = draw.integers(batch, seq, high=vocab)
    targets[-1, 0] = 0  # a real token, which must not be taken for padding
    skipped = draw.booleans(batch, seq, p=ignored)
    skipped[0, -1] = ignored > 0
    skipped[-1, 0] = False
    targets[skipped] = -100
    return {"logits": draw.normal(batch, seq, vocab, std=spread), "targets": targets}


def reference(logits, targets):
    return vjp(lambda each: F.cross_entropy(each.transpose(1, 2), targets), logits)[1]


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True}, {"spread": 200.0}, {"ignored": 0.0}, {"ignored": 1.0}],
    rules=[NoAutograd(), NoLoopOver("batch", "seq")],
    gradients=False,
)
