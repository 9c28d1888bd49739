"""What the recorder hands over for costs to be counted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn

from shapes.tracer.algebra.naming import Names
from shapes.tracer.algebra.space import Space
from shapes.tracer.backward.nodes import Saved
from shapes.tracer.backward.passes import BackwardOp
from shapes.tracer.graph import Op, Value
from shapes.tracer.results import Recording


class Weight(NamedTuple):
    module: str
    name: str
    shape: tuple[int, ...]
    value: Value | None  # None if the run never read it


@dataclass(frozen=True)
class CostRecord:
    ops: Sequence[Op]
    backward: Sequence[BackwardOp]
    saved: Sequence[Saved]
    weights: Sequence[Weight]  # of the modules that were called
    sources: Sequence[Value]  # the tensors from before the trace
    trained: set[Value]  # those of them that are leaves and need a gradient
    space: Space
    names: Names
    recording: Recording
    counts: Mapping[str, int]  # sizes that are on no axis, such as n_layers


def weights_of(
    modules: Iterable[tuple[str, nn.Module]], known: Callable[[Tensor], Value | None]
) -> list[Weight]:
    """A tied weight belongs to the first module that has it."""
    found: dict[int, Weight] = {}
    for path, module in modules:
        for name, weight in module._parameters.items():
            if weight is not None and id(weight) not in found and not nn.parameter.is_lazy(weight):
                found[id(weight)] = Weight(path, name, tuple(weight.shape), known(weight))
    return list(found.values())


def without_numbers(path: str) -> tuple[str, ...]:
    """The same for a module in every layer."""
    return tuple(["*" if part.isdigit() else part for part in path.split(".")])
