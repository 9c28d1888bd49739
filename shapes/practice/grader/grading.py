"""From an answer to its verdict."""

import contextlib
import inspect
import io
import sys
from typing import TextIO

from jaxtyping import TypeCheckError

from shapes.common.frames import code_of
from shapes.common.source import Location, refresh
from shapes.experiments.runs import Function, neutral_state
from shapes.practice.catalogue import Kata
from shapes.practice.grader.adapting import fitted, parameter_flaw, was_miscast, why_uncallable
from shapes.practice.grader.explaining import explain_breach, explain_trials
from shapes.practice.grader.judging import Trial, cases_to_study, first_breach, try_cases
from shapes.practice.grader.lines import cite
from shapes.practice.grader.locating import THOROUGH, Effort
from shapes.practice.grader.modules.answer import built_anew
from shapes.practice.grader.spec import Spec, as_function, load_spec
from shapes.practice.grader.verdict import Announce, Citation, Verdict


def grade(
    kata: Kata, answer: Function, effort: Effort = THOROUGH, announce: Announce | None = None
) -> Verdict:
    """Judge a function or a class in this process. What it raises becomes part of the verdict."""
    if code := code_of(answer):
        refresh(code.co_filename)
    with neutral_state():
        spec = load_spec(kata)
        if reason := why_uncallable(spec, answer):
            return Verdict(spec.name, "uncallable", reason, citations=_definition(answer))
        prints = sys.stdout
        with silenced():
            return _judge(spec, as_function(spec.checks, answer), effort, announce, prints)


def _definition(answer: Function) -> tuple[Citation, ...]:
    code = None if isinstance(answer, type) else code_of(answer)
    at = [Location(code.co_filename, code.co_firstlineno)] if code else []
    return cite((each, "it is defined here") for each in at)


def silenced() -> contextlib.AbstractContextManager[object]:
    return contextlib.redirect_stdout(io.StringIO())


def _judge(
    spec: Spec, function: Function, effort: Effort, announce: Announce | None, prints: TextIO
) -> Verdict:
    spec = fitted(spec, function)
    if flaw := parameter_flaw(spec, function):
        return explain_breach(spec, flaw)
    with contextlib.redirect_stdout(prints), built_anew(function):
        studied = cases_to_study(spec, function)  # the one run, of dozens, whose prints are shown
    trials = try_cases(spec, function, studied)
    if _fails_its_own_annotations(trials) and (bare := inspect.unwrap(function)) is not function:
        # The result that jaxtyping refused says more than its refusal does.
        bare_trials = try_cases(spec, bare, studied)
        if any(trial.mismatch for trial in bare_trials):
            function, trials = bare, bare_trials
    if failed := next((trial for trial in trials if trial.mismatch), None):
        if was_miscast(spec, function, failed.case):
            return _judge(spec.whole, function, effort, announce, io.StringIO())
        return explain_trials(spec, function, trials, effort, announce)
    if breach := first_breach(spec, function, studied):
        return explain_breach(spec, breach)
    return Verdict(spec.name, cases=len(trials))


def _fails_its_own_annotations(trials: list[Trial]) -> bool:
    return any(isinstance(trial.run.error, TypeCheckError) for trial in trials)
