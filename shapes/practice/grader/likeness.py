"""What an answer shares with the kata's own answers, right and wrong, step by step."""

import ast
import functools
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from shapes.common.source import Location, Source, source_of
from shapes.experiments.cases import Case
from shapes.experiments.diff.numbers import Array
from shapes.experiments.runs import Function, attempt
from shapes.experiments.values import LENIENT, is_ordinary, tensors_in
from shapes.practice.catalogue import WrongAnswer
from shapes.practice.grader.judging import Trial
from shapes.practice.grader.lines import Lead, is_answers, variables_of
from shapes.practice.grader.running import run, traceable
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.walking import Setting, Walk, entries_of, walk
from shapes.tracer.graph import Op
from shapes.tracer.recorder import Recorder

_SHOWS = "the mistake shows by this line"
_SAME_VALUE = "this sets what the faulty line of the listed mistake sets"


class Step(NamedTuple):
    name: str
    lines: tuple[Location, ...]  # innermost first
    operand: Tensor | None  # the first
    result: Tensor


@functools.cache
def own_steps(spec: Spec, function: Function, case: Case) -> list[Step]:
    """Like `steps_of`, but remembered: the kata's own answers never change."""
    return steps_of(spec, function, case)


def steps_of(spec: Spec, function: Function, case: Case) -> list[Step]:
    steps: list[Step] = []

    def note(op: Op, args: Any, kwargs: Any, result: Any) -> None:
        made, operand = (next(filter(is_ordinary, tensors_in(x)), None) for x in (result, args))
        lines = tuple(at for at in op.site.stack if is_answers(at.file))
        if lines and made is not None:
            steps.append(Step(op.name, lines, operand, made.detach().clone()))

    def recorded() -> None:
        (call,), arguments = traceable(spec, case, function)
        with Recorder(observer=note):
            call(*arguments.values())

    attempt(recorded)
    return steps


def lines_like_the_fault(
    spec: Spec,
    function: Function,
    trial: Trial,
    known: WrongAnswer,
    walked: Walk,
) -> list[Lead]:
    """The answer's line that makes the very tensor which the listed one's faulty line makes."""
    case, has_raised = trial.case, trial.run.error is not None
    theirs, mine = own_steps(spec, spec.wrong_answers[known], case), steps_of(spec, function, case)

    def is_wrong(index: int) -> bool:
        right = own_steps(spec, spec.solution, case)
        return not any(_same(theirs[index].result, step.result) for step in right)

    if faulty := [i for i, step in enumerate(theirs) if step.lines[0].line in known.faulty_lines]:
        # In a loop, the line may be right the first time round.
        at = _counterpart(mine, theirs, next(filter(is_wrong, faulty), faulty[0]))
        return [(at, _SHOWS)] if at else []
    # The faulty line makes no tensor. It returns one, chooses a branch, or sets a variable.
    source = Source.from_text(known.source)
    kinds = {type(source.statement(line)) for line in known.faulty_lines}
    if kinds <= {ast.Return, ast.If}:
        return walked.ending
    if kinds == {ast.Expr}:  # a call for its effect, such as zero_grad()
        codes = {source.code(line) for line in known.faulty_lines}
        return [(at, _SHOWS) for at in walked.lines if source_of(at.file).code(at.line) in codes]
    wrong = walk(lambda: run(spec, spec.wrong_answers[known], case)).settings
    numbers = [each.entries for each in wrong if each.at.line in known.faulty_lines]
    alike = {
        each.at for each in walked.settings if any(_are_close(each.entries, n) for n in numbers)
    }

    def with_its_variables(at: Location, note: str) -> list[Lead]:
        """Of the lines that it reads, one with no step may set a number, or do nothing at all."""
        stepless = {each.at for each in walked.settings} - {step.lines[0] for step in mine}
        variables = variables_of([at], stepless)
        same = [(each, _SAME_VALUE) for each, _ in variables if each in alike]
        return [*same[:1], (at, note), *variables]

    for index, step in enumerate(theirs):
        is_later = step.lines[0].line > min(known.faulty_lines, default=0)
        if is_later and is_wrong(index):
            at = _counterpart(mine, theirs, index)
            return with_its_variables(at, _SHOWS) if at else []
    return with_its_variables(*walked.ending[0]) if walked.ending and not has_raised else []


def _counterpart(mine: list[Step], theirs: list[Step], index: int) -> Location | None:
    """My line that makes what their line makes in the end, from their step at `index` on."""
    while index + 1 < len(theirs) and theirs[index + 1].lines[0] == theirs[index].lines[0]:
        index += 1
    model = theirs[index]
    alike = [step for step in mine if _same(step.result, model.result)]
    namesakes = [step for step in alike if step.name == model.name]
    earlier = sum(s.name == model.name and _same(s.result, model.result) for s in theirs[:index])
    found = namesakes[earlier : earlier + 1] or namesakes[-1:] or alike[:1]
    return found[0].lines[0] if found else None


def _same(one: Tensor, other: Tensor) -> bool:
    return one.dtype == other.dtype and LENIENT.close(one, other)


def breaks_alike(spec: Spec, function: Function, case: Case, known: WrongAnswer) -> bool:
    """Whether both give the same finite numbers to their first step that makes NaN or +inf."""

    def numbers(each: Function) -> Tensor:
        for step in steps_of(spec, each, case):
            if step.operand is not None and not (step.result.real < torch.inf).all():
                return step.operand[step.operand.isfinite()].double().unique()
        return torch.zeros(0)

    return LENIENT.close(numbers(function), numbers(spec.wrong_answers[known]))


class KnownValues:
    """Values that right answers have, whatever their shapes."""

    def __init__(self) -> None:
        self._by_size: dict[int, list[tuple[Array, Array]]] = defaultdict(list)

    def add(self, values: Iterable[Array]) -> None:
        for entries in values:
            self._by_size[entries.size].append((entries, np.sort(entries)))

    def has(self, entries: Array, in_order: bool = False) -> bool:
        return self._mark(entries) > in_order

    def agreement(self, settings: Iterable[Setting]) -> int:
        """-2 for each variable with an unknown value or no new one, and -1 for an unknown order."""
        marks = defaultdict(list)
        for each in (each for each in settings if not each.is_plain):  # a number is too common
            marks[each.at, each.name].append(-2 if each.is_old else self._mark(each.entries) - 2)
        return round(sum(map(statistics.fmean, marks.values())))  # a loop's rounds count as one

    def _mark(self, entries: Array) -> int:
        ordered = np.sort(entries)
        alike = [own for own, other in self._by_size[entries.size] if _are_close(ordered, other)]
        return bool(alike) + any(_are_close(entries, own) for own in alike)


def _are_close(one: Array, other: Array) -> bool:
    return one.size == other.size and bool((abs(one - other) <= 1e-3 * abs(other) + 1e-5).all())


@functools.cache
def known_values(spec: Spec, case: Case) -> KnownValues:
    """All that the right answers set or compute on a case."""
    known = KnownValues()
    for route in spec.routes:
        walked = walk(functools.partial(run, spec, route, case))
        known.add(each.entries for each in walked.settings)
        for step in own_steps(spec, route, case):
            known.add(entries_of(step.result))
    return known
