import math

import torch

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, seq=3, d_model=8):
    draw.require(d_model % 2 == 0)
    return {"positions": draw.integers(seq, high=50), "d_model": d_model}


def reference(positions, d_model):
    def feature(position, index):
        wave = math.cos if index % 2 else math.sin
        return wave(position * 10000 ** (-(index - index % 2) / d_model))

    rows = [
        [feature(position, index) for index in range(d_model)] for position in positions.tolist()
    ]
    return torch.tensor(rows, dtype=torch.float32)


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"d_model": 2}, {"seq": 40, "d_model": 16}],
    rules=[NoLoopOver("seq", "d_model")],
    gradients=False,
)
