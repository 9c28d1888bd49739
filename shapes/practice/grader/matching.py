"""Recognising a known wrong answer by what it does.

A match lends its diagnosis to the verdict, so it needs evidence that coincidence cannot supply.
"""

import functools
from collections import Counter
from typing import Literal, TypeVar

from torch import Tensor

from shapes.experiments.cases import Case
from shapes.experiments.fixes import Fix
from shapes.experiments.runs import Function
from shapes.practice.catalogue import WrongAnswer
from shapes.practice.grader.adapting import parameter_flaw
from shapes.practice.grader.judging import Trial, first_breach, try_case, try_cases
from shapes.practice.grader.likeness import breaks_alike
from shapes.practice.grader.mix_ups import mix_ups
from shapes.practice.grader.rules import Breach
from shapes.practice.grader.running import compare, run_own
from shapes.practice.grader.spec import Spec

Likeness = Literal["same", "both-raise", "one-raises", "different"]
_Known = TypeVar("_Known")

_ENOUGH_WRONG_RESULTS = 3


def match_trials(spec: Spec, function: Function, trials: list[Trial]) -> WrongAnswer | None:
    """The known wrong answer that explains the trials, or at least those on ordinary inputs.

    An answer that is wrong on ordinary inputs often misses an edge case too, such as NaN in the
    padding. That second mistake must not hide the first.
    """
    ordinary = [trial for trial in trials if is_ordinary_case(spec, trial.case)]
    fresh = _fresh_trials(spec, function, trials)
    known = _match(spec, spec.wrong_answers, trials + fresh)
    if known is None and sum(t.gave_a_wrong_result for t in ordinary) >= _ENOUGH_WRONG_RESULTS:
        known = _match(spec, spec.wrong_answers, ordinary + fresh[:1])
    failed = [trial for trial in trials if trial.mismatch]
    if known is not None and all(map(_is_void, failed)):
        # Many mistakes end in the same NaN, so the results alone do not tell them apart.
        return known if breaks_alike(spec, function, failed[0].case, known) else None
    return known


def _fresh_trials(spec: Spec, function: Function, trials: list[Trial]) -> list[Trial]:
    """The usual case and the first to fail, afresh."""
    first = next(trial for trial in trials if trial.mismatch)
    cases = map(fresh_case, dict.fromkeys([spec.cases[0], first.case]))
    usable = (case for case in cases if case.suits(spec.inputs))
    return [try_case(spec, function, case, backward=first.backward) for case in usable]


def fresh_case(case: Case) -> Case:
    """With new numbers, and no round ones among the settings.

    With theta at 100, code that squares it gives what code that always uses 10000 gives.
    """
    return case.but(seed=99, **{n: 0.8317 * v for n, v in case.settings if isinstance(v, float)})


def match_mix_up(
    spec: Spec, function: Function, trials: list[Trial], fix: Fix | None
) -> str | None:
    """The diagnosis, if the answer computes what the solution does with its arguments mixed up."""
    results = [t for t in trials if t.mismatch and t.mismatch.failure == "values"]
    if all(map(_is_void, results)):
        return None  # an error or NaN alone is no evidence
    found = _match(spec, mix_ups(spec), trials + _fresh_trials(spec, function, trials))
    return found.diagnosis if found and found.agrees_with(fix) else None


def _is_void(trial: Trial) -> bool:
    have = trial.mismatch.have if trial.mismatch and trial.mismatch.failure == "values" else None
    return isinstance(have, Tensor) and not have.isfinite().any()


def is_ordinary_case(spec: Spec, case: Case) -> bool:
    """Whether it has none of the kata's special values, such as ties or large scores."""
    return _knobs(case) == _knobs(spec.cases[0])


def _knobs(case: Case) -> list[object]:
    return [case.coarse, *(value for name, value in case.settings if name not in case.sizes)]


def _match(spec: Spec, known: dict[_Known, Function], trials: list[Trial]) -> _Known | None:
    """The one known wrong answer that behaves as the answer did, or else nearly so."""
    failures_first = sorted(trials, key=lambda trial: trial.mismatch is None)
    most_wrong_results = sum(trial.gave_a_wrong_result for trial in trials)
    exact, near = [], []
    for wrong, function in known.items():
        seen: Counter[Likeness] = Counter()
        wrong_results = 0
        for trial in failures_first:
            likeness = _likeness(spec, function, trial)
            seen[likeness] += 1
            cannot_be_near = most_wrong_results < 1 + 2 * seen["one-raises"]
            if likeness == "different" or (likeness != "same" and cannot_be_near):
                break
            wrong_results += likeness == "same" and trial.gave_a_wrong_result
        else:
            if seen["same"] == len(trials):
                exact.append(wrong)
            # An error on a few other cases is a second mistake, such as a view of strided input.
            elif wrong_results >= 1 + 2 * seen["one-raises"]:
                near.append(wrong)
    return _only(exact or near)


def match_breach(spec: Spec, breach: Breach) -> WrongAnswer | None:
    """The one known wrong answer that has the right values and breaks a rule in the same way."""
    alike = [each for each in spec.wrong_answers if culprit_of(spec.whole, each) == breach.culprit]
    return _only(alike)


@functools.cache
def culprit_of(spec: Spec, wrong: WrongAnswer) -> str | None:
    breach = _breach_of(spec, spec.wrong_answers[wrong])
    return breach.culprit if breach else None


def _breach_of(spec: Spec, function: Function) -> Breach | None:
    if flaw := parameter_flaw(spec, function):
        return flaw
    if try_case(spec, function, spec.cases[0]).mismatch:  # as most are, which spares the rest
        return None
    is_right = not any(trial.mismatch for trial in try_cases(spec, function))
    return first_breach(spec, function) if is_right else None


def _likeness(spec: Spec, function: Function, trial: Trial) -> Likeness:
    have, known = trial.run, run_own(spec, function, trial.case, backward=trial.backward)
    if have.error is None and known.error is None:
        return "different" if compare(spec, have, known) else "same"
    if have.error is None or known.error is None:
        return "one-raises"
    return "same" if repr(have.error) == repr(known.error) else "both-raise"


def _only(matches: list[_Known]) -> _Known | None:
    return matches[0] if len(matches) == 1 else None
