"""Deciding whether an answer passes. Nothing here guesses at causes."""

from dataclasses import dataclass

from shapes.experiments.cases import Case
from shapes.experiments.mismatch import Mismatch
from shapes.experiments.runs import Function, Run
from shapes.practice.grader.rules import Breach, Watcher
from shapes.practice.grader.running import compare, is_brief, run, run_own
from shapes.practice.grader.spec import Spec

SMALL_SIZE = 2


@dataclass(frozen=True)
class Trial:
    """How an answer did on one case."""

    case: Case
    backward: bool
    run: Run
    mismatch: Mismatch | None

    @property
    def gave_a_wrong_result(self) -> bool:
        return self.mismatch is not None and self.run.error is None

    def fails_like(self, other: "Trial") -> bool:
        if self.mismatch is None or other.mismatch is None:
            return False
        same_error = _origin(self.run.error) == _origin(other.run.error)
        return self.mismatch.failure == other.mismatch.failure and same_error


def _origin(error: BaseException | None) -> list[object]:
    """An error's type, and each instruction that it passed: one line may hold two errors."""
    origin: list[object] = [type(error)]
    passed = error.__traceback__ if error else None
    while passed:
        origin.append(passed.tb_lasti)
        passed = passed.tb_next
    return origin


def cases_to_study(spec: Spec, function: Function) -> tuple[Case, ...]:
    """The cases for gradients and rules: smaller ones, if the answer loops over many entries."""
    return spec.cases if is_brief(spec, function, spec.cases[0]) else small_cases(spec)


def small_cases(spec: Spec) -> tuple[Case, ...]:
    small = {case: case.at_most(SMALL_SIZE) for case in spec.cases}
    return tuple(less if less.suits(spec.inputs) else case for case, less in small.items())


def try_case(spec: Spec, function: Function, case: Case, *, backward: bool = False) -> Trial:
    want = run_own(spec, spec.solution, case, backward=backward)
    if want.error is not None:
        raise RuntimeError(f"The solution of {spec.name} fails on {case}.") from want.error
    have = run(spec, function, case, backward=backward)
    return Trial(case, backward, have, compare(spec, have, want))


def try_cases(spec: Spec, function: Function, studied: tuple[Case, ...] = ()) -> list[Trial]:
    """A trial of the values on every case; or, where those are all right, of the gradients."""
    # A kata's `observe` may need more of the arguments than the example gives it.
    examples = (each for each in spec.examples if not run_own(spec, spec.solution, each).error)
    trials = [try_case(spec, function, case) for case in (*spec.cases, *examples)]
    if spec.gradients and not any(trial.mismatch for trial in trials):
        return [try_case(spec, function, case, backward=True) for case in studied or spec.cases]
    return trials


def first_breach(spec: Spec, function: Function, studied: tuple[Case, ...] = ()) -> Breach | None:
    watcher = Watcher(function, spec.inputs, spec.cases[0], studied or spec.cases)
    return next(filter(None, (rule.check(watcher) for rule in spec.rules)), None)
