"""Testing the promises made about a function, on one set of inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from shapes.common.source import place_title
from shapes.common.units import first_few
from shapes.experiments.fixes import Progress
from shapes.experiments.probes.bench import Trial, Untestable
from shapes.experiments.probes.diagnosis import FailedTrial, examined, leaks_of, reads_a_class_token
from shapes.experiments.probes.opening import Opening
from shapes.experiments.probes.promises import PLANNERS, Plan
from shapes.experiments.probes.results import (
    FUTURE,
    PADDING,
    PROMISES,
    SAMPLES,
    SEGMENTS,
    Leak,
    Outcome,
    Probing,
    Witness,
)
from shapes.experiments.probes.setting import Promises, Setting
from shapes.experiments.probes.witness import narrowed
from shapes.experiments.probes.wording import finding_of, witness_sentence
from shapes.experiments.runs import undisturbed
from shapes.tracer.findings import checks_named
from shapes.tracer.results import Recording

FIX_SECONDS = 15.0
# A slow model gets about this many runs in all. A quick one gets as many as fit in a few seconds,
# reckoned from its ops and FLOPs, so that the same code is always tested alike.
_LEAST_RUNS, _LEAST_CUTS, _SECONDS = 19, 4, 4.0
_SECONDS_AN_OP, _FLOPS_A_SECOND = 2e-5, 3e10


def probe(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    axes: Mapping[int, str],
    promises: Promises = Promises(),  # noqa: B008 (frozen)
    *,
    sizes: Any = None,
    ignore: str | Iterable[str] = (),
    fix_seconds: float = FIX_SECONDS,
    progress: Callable[[Progress], None] | None = None,
) -> Probing:
    """Probe `function(*arguments)`. `axes` names the axes of tensor arguments, by position.

    The arguments, the function's state and the random state stay as they were. If the function
    raises, that is a finding. With `fix_seconds=0` no edited code is run.
    """
    ignored = checks_named(ignore, others=PROMISES)
    checks = [check for check in _asked(promises) if check not in ignored]
    outcomes: dict[str, Outcome] = {}
    leaks: list[Leak] = []
    with undisturbed():
        quiet = sorted(ignored - PROMISES.keys())
        opening = Opening(function, arguments, axes, promises, sizes, quiet)
        recording, notes = opening.recording(), opening.notes
        try:
            setting = opening.setting() if checks else None
        except Untestable as why:
            setting, outcomes = None, {c: Outcome(c, "untested", str(why)) for c in checks}
        if setting:
            session = _Session(setting, _runs_allowed(recording), notes)
            outcomes = {check: session.test(check) for check in checks}
            failures = sorted(session.failures, key=_root_first)
            leaks = leaks_of(
                setting, failures, session.plans, recording.findings, fix_seconds, progress
            )
    if lost := opening.subject.snapshot.lost:
        notes.append(f"Too large to copy, and left changed: {first_few(lost)}.")
    notes += [f"Ignored, and so not tested: {c}." for c in _asked(promises) if c in ignored]
    return Probing(
        tuple(outcomes[check] for check in PROMISES if check in outcomes),
        tuple(leaks),
        (*map(finding_of, leaks), *recording.findings),
        tuple(notes),
        recording,
        opening.subject.runs,
        recording.ignored,
    )


def first_leak(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    axes: Mapping[int, str],
    promises: Promises,
    sizes: Any = None,
) -> tuple[str, Witness] | None:
    """The check and the witness of one leak, in few runs: for code with no dropout or BatchNorm."""
    with undisturbed(), suppress(Untestable):
        setting = Opening(function, arguments, axes, promises, sizes, ()).setting()
        for check in (check for check in PROMISES if check in _asked(promises)):
            with suppress(Untestable):
                for trial in PLANNERS[check](setting, _LEAST_CUTS if check == FUTURE else 1).trials:
                    if moved := setting.bench.moved(trial):
                        return check, narrowed(setting.bench, trial, moved).witness
    return None


def _asked(promises: Promises) -> list[str]:
    """In the order to test them. Causality comes last, and takes the runs that are left."""
    is_asked = {
        SAMPLES: promises.independent,
        PADDING: promises.padding is not None,
        SEGMENTS: promises.segments is not None,
        FUTURE: promises.causal,
    }
    return [check for check in is_asked if is_asked[check]]


class _Session:
    def __init__(self, setting: Setting, runs: int, notes: list[str]) -> None:
        self._setting, self._bench, self._runs, self._notes = setting, setting.bench, runs, notes
        self.plans: list[Plan] = []
        self.failures: list[FailedTrial] = []

    def test(self, check: str) -> Outcome:
        left = self._runs - self._bench.subject.runs
        runs = max(left, _LEAST_CUTS) if check == FUTURE else self._runs // 8
        self._bench.within_rounding = 0.0
        try:
            plan = PLANNERS[check](self._setting, runs)
            self._refuse_if_blind(plan.trials[0])
            plan, failure = self._run(plan)
        except Untestable as why:
            return Outcome(check, "untested", str(why))
        self.plans.append(plan)
        if failure:
            self.failures.append(failure)
            return Outcome(check, "broken", witness_sentence(check, failure.found.witness))
        self._setting.samples_held |= check == SAMPLES
        detail = plan.tried + "".join(map(self._other_side, plan.extras))
        if self._bench.within_rounding:
            detail += f"; changes up to {self._bench.within_rounding:.1g} were within rounding"
        return Outcome(check, "held", detail)

    def _run(self, plan: Plan) -> tuple[Plan, FailedTrial | None]:
        for trial in plan.trials:
            if not (moved := self._bench.moved(trial)):
                continue
            failure, key = examined(self._setting, plan, trial, moved), next(iter(moved))
            if not reads_a_class_token(failure, is_extra=key != trial.keys[0]):
                return plan, failure
            assert failure.spread.gate is not None
            file, line = failure.spread.gate.site.location
            self._notes.append(
                f"The {key} is read from position 0 ({place_title(file, line)}), as from a class "
                "token. With padding on the left that is padding, so pad on the right to use it."
            )
            others = tuple(each for each in trial.keys if each != key)
            trials = [replace(t, keys=others) if t.scene is trial.scene else t for t in plan.trials]
            tried = f"{plan.tried} (but see below for the {key})"
            return self._run(replace(plan, trials=trials, tried=tried))
        return plan, None

    def _refuse_if_blind(self, trial: Trial) -> None:
        """A trial that cannot fail shows nothing."""
        if not all(self._bench.is_finite(trial.scene, key) for key in trial.keys):
            raise Untestable("the output holds NaN, which no change can move")
        changed = self._bench.arguments(trial)
        if all(torch.equal(changed[p], trial.scene.arguments[p]) for p in self._bench.inputs):
            raise Untestable("no input has values there that could be changed")

    def _other_side(self, trial: Trial) -> str:
        side = trial.scene.side
        try:
            if not self._bench.moved(trial):
                return f", and the same moved to the {side}"
        except Untestable:
            return ""
        self._notes.append(
            f"With the padding moved to the {side}, it does reach real tokens. If you ever pad on "
            f"the {side}, probe with such a mask to see where."
        )
        return f", but not on the {side}"


def _root_first(failure: FailedTrial) -> tuple[bool, bool, float]:
    """One leak brings others with it. Mixed samples break every promise, seeing the future brings
    padding on the right into view, and a leak at second hand is fainter.
    """
    check, found = failure.plan.check, failure.found
    is_from_later = check != FUTURE and found.source[1] > found.output[1]
    return check != SAMPLES, is_from_later, -found.witness.change


def _runs_allowed(recording: Recording) -> int:
    flops = sum(step.flops for step in recording.steps)
    seconds = (len(recording.steps) + 10) * _SECONDS_AN_OP + flops / _FLOPS_A_SECOND
    return max(_LEAST_RUNS, int(_SECONDS / seconds))
