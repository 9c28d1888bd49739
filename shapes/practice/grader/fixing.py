"""Which line an edit can fix, and which is the likelier cause when several can.

A sign that is wrong on one line can be made up for on the next, so an edit that passes need not be
at the fault. But the edit at the fault gives back the program that its author meant, and that
program is the more ordinary one: it reads all its variables, more of them hold what the right
answers hold too, and it is written as such code usually is.
"""

import ast
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from shapes.common.source import Location, source_of
from shapes.experiments.cases import Case
from shapes.experiments.diff.results import Parting
from shapes.experiments.fixes import Budget, Fix, Progress, applied, find_fix
from shapes.experiments.fixes.kinds.numbers import ANY_CONSTANT
from shapes.experiments.fixes.unread import count_never_read, never_read
from shapes.experiments.runs import Function, attempt
from shapes.practice.grader.adapting import fitted, parameter_flaw
from shapes.practice.grader.idioms import usualness
from shapes.practice.grader.judging import Trial, first_breach, try_case, try_cases
from shapes.practice.grader.likeness import known_values
from shapes.practice.grader.lines import Lead, bindings_at, function_around, function_in
from shapes.practice.grader.matching import fresh_case, is_ordinary_case
from shapes.practice.grader.modules.answer import ModuleAnswer, built_anew
from shapes.practice.grader.running import run
from shapes.practice.grader.spec import Spec, as_function
from shapes.practice.grader.walking import Walk, walk

_FIXED = "a change to this line alone makes the answer pass"
_ALSO_FIXED = "so does a change to this one"
_NEARLY_FIXED = "a change to this line makes the answer right on plain inputs, though not on all"
_OTHER_NUMBER = "with another number here, the answer is right on one input that it fails"
_MOST_COMPARED = 8
_TERM = re.compile(r"-?\d+|\w+|[-+*/@%<>&|]+|\(")
_TRY_SECONDS = 0.2


@dataclass(frozen=True)
class Tried:
    lines: Sequence[Lead] = ()  # on which an edit helped, the likeliest cause first
    fix: Fix | None = None


def try_edits(
    spec: Spec,
    function: Function,
    trial: Trial,
    parting: Parting,
    suspects: Sequence[Location],
    budget: Budget,
) -> Tried:
    tests = _Tests(spec, function, trial)
    search = find_fix(
        suspects,
        tests.is_right_on_plain_inputs,
        confirm=tests.passes,
        budget=_for_loops(budget, suspects),
        symptom=parting.pattern,
        progress=tests.prepare,
        constants=parting.numbers,
        every_line=True,
    )
    edits = list(search.fixes or search.near_misses[:_MOST_COMPARED])
    if len({edit.line for edit in edits}) > 1:
        edits.sort(key=tests.ordinariness, reverse=True)
    else:
        edits.reverse()  # a later one was sought only as a plainer one
    lines = dict.fromkeys(Location(edit.file, edit.line) for edit in edits)
    if not search.fixes:
        return Tried([(at, _NEARLY_FIXED) for at in lines])
    best, *others = lines
    parts_at = [each.location for each in parting.suspects[:1]]
    others.sort(key=lambda at: at not in parts_at)  # that one has evidence of two kinds
    leads = [*_bypassed(edits[0]), (best, _FIXED), *((at, _ALSO_FIXED) for at in others)]
    return Tried(leads, edits[0])


def _bypassed(fix: Fix) -> list[Lead]:
    """An edit that does without a variable has only gone round the line that sets it wrongly."""
    at, tree = Location(fix.file, fix.line), _edited_tree(fix)
    unread = never_read(tree, function_in(tree, fix.line))
    return [
        (binding.location, f"the answer passes if line {fix.line} does without {binding.name}")
        for binding in bindings_at(at)
        if binding.name in unread and not (binding.through or binding.is_argument)
    ][:1]


def _edited_tree(fix: Fix) -> ast.Module:
    return ast.parse(fix.edit.apply(source_of(fix.file).text))


def try_numbers(
    spec: Spec,
    function: Function,
    trial: Trial,
    parting: Parting,
    lines: Sequence[Location],
    budget: Budget,
) -> Tried:
    """Whether a line that sets a plain number is wrong, though no edit works out the right one."""
    own = walk(lambda: run(spec, spec.solution, trial.case)).settings
    numbers = [*parting.numbers, *(float(each.entries[0]) for each in own if each.is_plain)]
    tests = _Tests(spec, function, trial)
    fix = find_fix(
        lines,
        tests.passes_the_trial,
        progress=tests.prepare,
        budget=_for_loops(replace(budget, for_better=0), lines),
        constants=list(dict.fromkeys(numbers)),
        kinds=[ANY_CONSTANT],
    ).fix
    return Tried([(Location(fix.file, fix.line), _OTHER_NUMBER)] if fix else [])


class _Tests:
    """What is asked of an answer while an edit is live."""

    def __init__(self, spec: Spec, function: Function, trial: Trial) -> None:
        self._spec, self._function, self._trial = spec, function, trial
        self._plain = [case for case in spec.cases if _is_plain(spec, case) and case != trial.case]
        self._plain += [case for case in [fresh_case(spec.cases[0])] if case.suits(spec.inputs)]
        self._uncast: ModuleAnswer | None = None
        if isinstance(function, ModuleAnswer):
            function.copies = False  # the search first watches every line run
            sizes = function.split(self._values())[0]
            self._constructor = walk(lambda: attempt(lambda: function.build(sizes))).lines
            if trial.run.error is not None and not trial.backward:
                self._uncast = function  # it never showed which of its parameters does what

    def prepare(self, progress: Progress) -> None:
        """A class is built anew, which takes as long as a run, only if the edit bears on that."""
        if isinstance(self._function, ModuleAnswer):
            at = Location(progress.fix.file, progress.fix.line)
            self._function.copies = at not in self._constructor

    def passes_the_trial(self) -> bool:
        return self._adapt() and self._is_right_on(self._trial.case, self._trial.backward)

    def is_right_on_plain_inputs(self) -> bool:
        """An answer may have a second flaw that only an edge case shows."""
        if not self.passes_the_trial():
            return False
        failed = next((case for case in self._plain if not self._is_right_on(case)), None)
        self._plain.sort(key=lambda case: case is not failed)  # the next lucky edit fails there too
        return failed is None

    def passes(self) -> bool:
        if isinstance(self._function, ModuleAnswer) and self._has_idle_weights(self._function):
            self._fit_anew(self._function)  # the edit may have put them to use
        is_right = not any(each.mismatch for each in try_cases(self._spec, self._function))
        return is_right and first_breach(self._spec, self._function) is None

    def ordinariness(self, edit: Fix) -> tuple[float, ...]:
        """Of the edited answer. Among equals: a caller, a line upstream, the later of twins."""

        def edited() -> Walk:
            with applied(edit), built_anew(self._function):
                self._adapt()
                return walk(lambda: run(self._spec, self._function, self._trial.case))

        walked = attempt(edited)[0] or Walk((), None, ())
        agreement = known_values(self._spec, self._trial.case).agreement(walked.settings)
        unread = count_never_read(_edited_tree(edit)) + bool(self._lines - set(walked.lines))
        at = Location(edit.file, edit.line)
        style = round(usualness(edit.text) - usualness(edit.was), 3)
        function = function_around(at)
        place = function.lineno if function else 0, -len(walked.leading_to(at)), at.line
        return -unread, agreement, _is_in_its_place(edit, walked), style, *place

    @functools.cached_property
    def _lines(self) -> set[Location]:
        """Those of the unedited run. An edit that calls another helper leaves some unused."""
        with built_anew(self._function):
            return set(walk(lambda: run(self._spec, self._function, self._trial.case)).lines)

    def _is_right_on(self, case: Case, backward: bool = False) -> bool:
        return try_case(self._spec, self._function, case, backward=backward).mismatch is None

    def _adapt(self) -> bool:
        """Deal the roles anew, which is slow, once an edit has stopped the error."""
        if self._uncast is None:
            return True
        sizes, inputs, _ = self._uncast.split(self._values())
        module = self._uncast.build(sizes).to(self._trial.case.dtype)
        self._uncast.use(module, inputs)
        self._fit_anew(self._uncast)
        return parameter_flaw(self._spec, self._function) is None

    def _fit_anew(self, answer: ModuleAnswer) -> None:
        fresh = as_function(self._spec.checks, answer.answer)
        assert isinstance(fresh, ModuleAnswer)
        fresh.copies = False  # a later edit may be in the constructor
        self._function, self._spec = fresh, fitted(self._spec.whole, fresh)

    def _has_idle_weights(self, answer: ModuleAnswer) -> bool:
        return not answer.cast(self._values()).is_whole

    def _values(self) -> list[Any]:
        return list(self._trial.case.build(self._spec.inputs).values())


def _is_in_its_place(edit: Fix, walked: Walk) -> bool:
    """A variable keeps its name, and a mask, an index or a number is made right where it is set."""
    was, now = (re.match(r"\s*(\w+) = ", text) for text in (edit.was, edit.text))
    if was and now and was[1] != now[1]:
        return False
    own = [each for each in walked.settings if each.at == (edit.file, edit.line)]
    is_auxiliary = bool(own) and not any(each.has_fractions and not each.is_plain for each in own)
    return is_auxiliary or len(_TERM.findall(edit.text)) <= len(_TERM.findall(edit.was))


def _for_loops(budget: Budget, lines: Sequence[Location]) -> Budget:
    """Many edits make a while loop endless, and waiting long for each would use up the budget."""
    trees = (source_of(file).tree for file in {at.file for at in lines})
    may_hang = any(isinstance(node, ast.While) for tree in trees for node in ast.walk(tree))
    return replace(budget, per_try=_TRY_SECONDS) if may_hang else budget


def _is_plain(spec: Spec, case: Case) -> bool:
    return is_ordinary_case(spec, case) and case.dtype == torch.float32 and not case.strided
