"""Choosing by its results among the layouts that a class's parameters may have."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from shapes.experiments.runs import attempt
from shapes.experiments.values import LENIENT, Tolerance, is_ordinary, tensors_in
from shapes.practice.grader.modules.answer import ModuleAnswer, float32_copies
from shapes.practice.grader.modules.casting import Layout, layouts, renamings
from shapes.practice.grader.modules.loading import split_like

# A less plain layout is believed only if its result is this much nearer, or right in more places.
_CLEARLY_NEARER = 0.7


def fit(
    answer: ModuleAnswer, values: Sequence[Any], known: Sequence[Any], tolerance: Tolerance
) -> bool:
    """Take the layout that gives one of the `known` results, or else most nearly the first.

    False if the class raises, and so gives nothing to choose by.
    """
    sizes, inputs, _ = answer.split(values)
    cast, module = answer.cast(values), answer.loaded(values)
    parameters: list[Tensor] = list(module.parameters())
    results = _Results(known, tolerance)

    @torch.no_grad()
    def result() -> Any:
        if answer.observe:  # it may keep state
            return answer.briefly(values)
        torch._foreach_copy_(parameters, split_like(answer.entries(values), parameters))
        return module(*float32_copies(inputs))

    best: tuple[int, float, Layout | None, bool] = (-1, 0.0, None, False)
    forms = [True, False] if answer.gains_from_zero(values) else [False]
    ways = itertools.product(layouts(answer.layers(*sizes), by_head=cast.by_head), forms)
    for layout, adds_one in ways:
        answer.layout, answer.adds_one = layout, adds_one
        have, error = attempt(result)
        if error is not None:
            break
        if results.include(have):
            answer.is_certain = True
            return True
        right, gap = _nearness(have, known[0])
        if right > best[0] or (right == best[0] and gap < _CLEARLY_NEARER * best[1]):
            best = (right, gap, layout, adds_one)
    *_, nearest, answer.adds_one = best
    # Wrong results may not tell queries from keys at all, so the learner's words break the tie.
    answer.layout = nearest and max(renamings(nearest), key=cast.roles_as_named)
    return nearest is not None


class _Results:
    """Known results. Comparing is slow, so only the first and the nearest are compared with."""

    def __init__(self, known: Sequence[Any], tolerance: Tolerance) -> None:
        self._known, self._tolerance = known, tolerance
        self._numbers = [_numbers(each) for each in known]

    def include(self, have: Any) -> bool:
        numbers = _numbers(have)
        gaps = {
            index: numbers.dist(each).item()
            for index, each in enumerate(self._numbers)
            if each.shape == numbers.shape
        }
        nearest = min(gaps, key=gaps.__getitem__, default=0)
        return any(_is_same(have, self._known[i], self._tolerance) for i in {0, nearest})


def _numbers(result: Any) -> Tensor:
    floats = (t for t in tensors_in(result) if is_ordinary(t) and t.is_floating_point())
    return torch.cat([torch.zeros(1), *(t.detach().flatten() for t in floats)]).nan_to_num(0, 0, 0)


def _is_same(have: Any, want: Any, tolerance: Tolerance) -> bool:
    mine, theirs = list(tensors_in(have)), list(tensors_in(want))
    return len(mine) == len(theirs) and all(
        is_ordinary(a) and tolerance.close(a, b) and b.isfinite().any()  # NaN alone shows nothing
        for a, b in zip(mine, theirs, strict=True)
    )


def _nearness(have: Any, want: Any) -> tuple[int, float]:
    """How many rows are right, and how far off the entries are on average."""
    pairs = [
        (mine, theirs)
        for mine, theirs in zip(tensors_in(have), tensors_in(want), strict=False)
        if is_ordinary(mine) and mine.shape == theirs.shape and mine.is_floating_point()
    ]
    right = sum(int((~LENIENT.differing(*pair).any(-1)).sum()) for pair in pairs)
    return right, sum((a - b).abs().nan_to_num(1e9, 1e9).double().mean().item() for a, b in pairs)
