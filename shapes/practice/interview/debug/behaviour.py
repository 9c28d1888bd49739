"""What a version of a handout computes, seen only through its task's probes."""

import contextlib
import importlib
import io
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from shapes.common.errors import error_text
from shapes.common.usercode import run_source
from shapes.practice.runner import time_limit

Probe = Callable[[ModuleType], Tensor]
_Result = Tensor | str  # a text is the error that the code raised

# Of the largest entry. The grader's tolerances assume results of size 1, and would not see a bug in
# an optimizer's small step.
_TOLERANCE = 2e-4


@dataclass(frozen=True)
class Call:
    """One use of a version of a handout that draws nothing at random, for experiments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    axes: dict[int, str]  # by position
    is_causal: bool = False  # and its samples are independent


def probes_of(task: str) -> Any:
    """A task's `probes.py`: its PROBES, ENTRY_POINTS, `calls` and, if it trains, `train`."""
    return importlib.import_module(f"{__package__}.{task}.probes")


class Behaviour:
    """The results of the probes on one module. Each probe runs once, when first needed."""

    def __init__(self, module: ModuleType, probes: Sequence[Probe]) -> None:
        self._module = module
        self._probes = probes
        self._results: dict[Probe, _Result] = {}

    def matches(self, expected: "Behaviour") -> bool:
        return all(_same(self._result(probe), expected._result(probe)) for probe in self._probes)

    def is_informative(self) -> bool:
        """False if an error or a NaN may be hiding other faults."""
        results = map(self._result, self._probes)
        return all(isinstance(result, Tensor) and result.isfinite().all() for result in results)

    def _result(self, probe: Probe) -> _Result:
        if probe not in self._results:
            time_limit.renew()
            torch.default_generator.manual_seed(0)  # for weights that a bug hides from the probe
            try:
                with contextlib.redirect_stdout(io.StringIO()):  # the learner's debugging prints
                    self._results[probe] = probe(self._module).detach().double()
            except (Exception, SystemExit) as error:
                self._results[probe] = error_text(error)
        return self._results[probe]


def module_from(source: str) -> ModuleType:
    module = ModuleType("handout")
    run_source(source, "<handout>", vars(module))
    return module


def _same(got: _Result, want: _Result) -> bool:
    if isinstance(got, str) or isinstance(want, str):
        return isinstance(got, str) and isinstance(want, str) and got == want
    tolerance = _TOLERANCE * want.nan_to_num(0, 0, 0).abs().max().item()
    return got.shape == want.shape and torch.allclose(got, want, 0, tolerance, equal_nan=True)


@cache
def noise(name: str, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))


def with_fixed_weights(model: nn.Module, salt: str = "") -> nn.Module:
    """Each weight's values follow from its name."""
    for name, weight in model.named_parameters(remove_duplicate=False):
        values = noise(name + salt, *weight.shape) / 4
        weight.data.copy_(1 + values if weight.dim() == 1 else values)
    return model
