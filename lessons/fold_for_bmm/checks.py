import torch
from shapes.lessons.split_heads.checks import inputs

from shapes.practice.grader.checks import Checks


def reference(x, n_heads):
    return torch.stack([head for entry in x for head in entry.chunk(n_heads, dim=-1)])


CHECKS = Checks(inputs, reference)
