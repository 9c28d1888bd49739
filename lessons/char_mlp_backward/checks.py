import torch
from shapes.lessons.mlp_logits import checks as mlp
from shapes.lessons.repeated_tokens import repeated_tokens
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd, NoLoopOver


def inputs(draw, batch=4, context=3, d_embed=2, d_hidden=7, vocab=5):
    return {
        "grad_logits": draw.normal(batch, vocab),
        "tokens": repeated_tokens(draw, batch, context, high=vocab),
        "embedding": draw.normal(vocab, d_embed),
        "w1": draw.weight(context * d_embed, d_hidden),
        "b1": draw.normal(d_hidden, std=0.5),
        "w2": draw.weight(d_hidden, vocab),
    }


def reference(grad_logits, tokens, embedding, w1, b1, w2):
    weights = embedding, w1, b1, w2, torch.zeros_like(w2[0])
    return vjp(lambda *each: mlp.reference(tokens, *each), weights, grad_logits)[1]


CHECKS = Checks(
    inputs,
    reference,
    parts="grad_embedding grad_w1 grad_b1 grad_w2 grad_b2",
    rules=[NoAutograd(), NoLoopOver("batch")],
    gradients=False,
)
