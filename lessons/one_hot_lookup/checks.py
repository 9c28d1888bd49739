import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import OnlyMultiplies


def inputs(draw, batch=2, context=3, vocab=7, d_embed=4, last_token_occurs=True):
    highest = vocab - 1 if last_token_occurs else vocab - 2
    draw.require(highest >= 0)
    tokens = draw.integers(batch, context, high=highest + 1)
    tokens[-1, -1] = highest
    return {"tokens": tokens, "embedding": draw.normal(vocab, d_embed)}


def reference(tokens, embedding):
    identity = torch.eye(len(embedding), dtype=embedding.dtype)
    return F.embedding(tokens, identity), F.embedding(tokens, embedding)


CHECKS = Checks(
    inputs,
    reference,
    parts="one_hot embedded",
    cases=[{"last_token_occurs": False}],
    rules=[OnlyMultiplies("embedding")],
)
