"""Which way round a run multiplies by its matrices, where their shapes cannot tell."""

from functools import partial
from typing import Any

import torch

from shapes.experiments.runs import attempt, neutral_state
from shapes.experiments.state import Snapshot
from shapes.experiments.values import copies_of, is_ordinary, storage_of
from shapes.targets.target import Target
from shapes.tracer.graph import Op
from shapes.tracer.recorder import Recorder

_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")


def summed_strides(*targets: Target) -> dict[int, int]:
    """For each storage, the stride of the axis that its first product of matrices sums over."""
    strides: dict[int, int] = {}

    def watch(op: Op, args: tuple[Any, ...], kwargs: Any, result: Any) -> None:
        if op.name in _PRODUCTS:
            for operand, axis in zip(args[len(op.inputs) - 2 :], (-1, -2), strict=False):
                if is_ordinary(operand) and storage_of(operand) in weights:
                    strides.setdefault(storage_of(operand), operand.stride(axis))

    def run(target: Target) -> None:
        with torch.no_grad(), Recorder(observer=watch):
            target(*copies_of(list(target.tensors.values()), False))

    modules = [target.module for target in targets if target.module is not None]
    weights = {storage_of(weight) for module in modules for weight in module.parameters()}
    for target in targets:
        state = Snapshot(target)
        with neutral_state():
            attempt(partial(run, target))
        state.restore()
    return strides
