import torch.nn.functional as F
from shapes.lessons.mlp_logits import checks as mlp
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks


def inputs(draw, batch=4, context=3, d_embed=2, d_hidden=7, vocab=5, lr=0.7, spread=1.0):
    return {
        "tokens": draw.integers(batch, context, high=vocab),
        "targets": draw.integers(batch, high=vocab),
        "embedding": draw.normal(vocab, d_embed),
        "w1": draw.weight(context * d_embed, d_hidden),
        "b1": draw.normal(d_hidden, std=0.5),
        "w2": draw.normal(d_hidden, vocab, std=spread * d_hidden**-0.5),
        "b2": draw.normal(vocab),
        "lr": lr,
    }


def reference(tokens, targets, embedding, w1, b1, w2, b2, lr):
    weights = embedding, w1, b1, w2, b2
    loss, grads = vjp(lambda *each: F.cross_entropy(mlp.reference(tokens, *each), targets), weights)
    return loss, *(weight - lr * grad for weight, grad in zip(weights, grads, strict=True))


CHECKS = Checks(
    inputs,
    reference,
    parts="loss embedding w1 b1 w2 b2",
    numpy=True,
    cases=[{"coarse": True}, {"spread": 2000.0}],
)
