"""Wrong answers that every kata has: its solution, with the arguments mixed up."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from torch import Tensor

from shapes.experiments.cases import Arguments
from shapes.experiments.fixes import Fix
from shapes.experiments.runs import Function
from shapes.practice.grader.spec import Spec

_Change = Callable[[Arguments], Arguments]  # gives the arguments to replace
_AS_IF = "It computes what the solution would with"


class MixUp(NamedTuple):
    diagnosis: str
    is_swap: bool = False

    def agrees_with(self, fix: Fix | None) -> bool:
        """By a symmetry of the formula, one wrong name can compute what a swap would."""
        if fix is None or not self.is_swap:
            return True
        return Counter(re.findall(r"\w+", fix.was)) == Counter(re.findall(r"\w+", fix.text))


@functools.cache
def mix_ups(spec: Spec) -> dict[MixUp, Function]:
    usual = spec.cases[0].build(spec.inputs)
    return {
        mix_up: _changed(spec.solution, list(usual), change) for mix_up, change in _changes(usual)
    }


def _changes(usual: Arguments) -> Iterator[tuple[MixUp, _Change]]:
    ranks = {
        name: value.ndim
        for name, value in usual.items()
        if isinstance(value, Tensor) and value.is_floating_point()
    }
    for a, b in itertools.combinations(ranks, 2):
        if ranks[a] == ranks[b]:
            yield MixUp(f"{_AS_IF} {a} and {b} swapped.", is_swap=True), _taking({a: b, b: a})
            yield MixUp(f"{_AS_IF} {a} in place of {b}."), _taking({b: a})
            yield MixUp(f"{_AS_IF} {b} in place of {a}."), _taking({a: b})
    matrices = tuple(name for name, rank in ranks.items() if rank == 2)
    groups = dict.fromkeys([*((name,) for name in matrices), matrices[:-1], matrices])
    for names in filter(None, groups):
        verb = "is" if len(names) == 1 else "are"
        diagnosis = f"{', '.join(names)} {verb} used transposed, which fits only a square matrix."
        yield MixUp(diagnosis), _transposing(names)


def _taking(sources: dict[str, str]) -> _Change:
    return lambda arguments: {name: arguments[source] for name, source in sources.items()}


def _transposing(names: tuple[str, ...]) -> _Change:
    return lambda arguments: {name: arguments[name].mT for name in names}


def _changed(solution: Function, names: list[str], change: _Change) -> Function:
    def mixed_up(*values: Any) -> Any:
        arguments = dict(zip(names, values, strict=True))
        return solution(*(arguments | change(arguments)).values())

    return mixed_up
