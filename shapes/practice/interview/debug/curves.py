"""How training goes before and after the learner's fixes. This runs in the worker."""

import dataclasses
from pathlib import Path

import torch

from shapes.common.usercode import load_file
from shapes.experiments.runs import neutral_state
from shapes.practice.interview.debug.behaviour import module_from, probes_of
from shapes.practice.interview.given import Puzzle
from shapes.practice.interview.results import Curve


def warm_up() -> None:
    """The first optimizer imports seconds' worth of torch, which is not the learner's time."""
    weight = torch.zeros(1, requires_grad=True)
    weight.sum().backward()
    torch.optim.AdamW([weight]).step()


def training_curve(file: Path, puzzle: Puzzle, label: str, source: str | None) -> Curve:
    """Of `source`, or else of the learner's file; always with the handout's own settings."""
    task = probes_of(puzzle.task)
    module = load_file(file) if source is None else module_from(source)
    config = module.Config(**dataclasses.asdict(module_from(puzzle.clean).Config()))
    with neutral_state():
        torch.manual_seed(0)
        values, remark = task.train(module, config)
    return Curve(label, tuple(map(float, values)), remark)
