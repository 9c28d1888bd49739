import torch.nn.functional as F
from shapes.lessons.repeated_tokens import repeated_tokens
from torch.autograd.functional import vjp

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoAutograd, NoLoopOver


def inputs(draw, batch=2, seq=5, d_model=3, vocab=6):
    tokens = repeated_tokens(draw, batch, seq, high=max(vocab - 1, 1))  # the last never occurs
    return {"grad_out": draw.normal(batch, seq, d_model), "tokens": tokens, "vocab": vocab}


def reference(grad_out, tokens, vocab):
    embedding = grad_out.new_zeros(vocab, grad_out.shape[-1])
    return vjp(lambda table: F.embedding(tokens, table), embedding, grad_out)[1]


CHECKS = Checks(
    inputs, reference, rules=[NoAutograd(), NoLoopOver("batch", "seq", "vocab")], gradients=False
)
