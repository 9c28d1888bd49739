"""From a failed trial to a leak: its witness, picture, lines and fix."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from shapes.common.source import Location, place_title, source_of
from shapes.experiments.fixes import Budget, Fix, Progress, Search, find_fix
from shapes.experiments.lineage import is_batch_statistic
from shapes.experiments.probes.bench import Trial, Untestable
from shapes.experiments.probes.fixing import Closure
from shapes.experiments.probes.footprints import Spread, follow
from shapes.experiments.probes.locating import MOST_SUSPECTS, Surroundings
from shapes.experiments.probes.promises import Plan
from shapes.experiments.probes.results import PADDING, Citation, Leak
from shapes.experiments.probes.setting import Setting
from shapes.experiments.probes.witness import Narrowed, narrowed, picture
from shapes.tracer.results import Finding

_CITED = 3


@dataclass(frozen=True, eq=False)
class FailedTrial:
    plan: Plan
    trial: Trial
    found: Narrowed
    spread: Spread


def examined(setting: Setting, plan: Plan, trial: Trial, moved: dict[str, Tensor]) -> FailedTrial:
    """Raises Untestable if what moved is no leak of the code's making."""
    spread = follow(setting.bench, replace(trial, keys=(next(iter(moved)),)))
    if not spread.draws_alike:
        raise Untestable(
            "how many random numbers the code draws depends on its inputs, so dropout falls "
            "elsewhere in each run. Probe it in eval mode"
        )
    if spread.gate and is_batch_statistic(spread.gate):
        place = place_title(*spread.gate.site.location)
        raise Untestable(
            f"the output moved, through the batch norm at {place}, which takes "
            "its statistics over the whole batch by design and would hide any other leak"
        )
    return FailedTrial(plan, trial, narrowed(setting.bench, trial, moved), spread)


def reads_a_class_token(failure: FailedTrial, is_extra: bool) -> bool:
    """BERT's pooler reads position 0. That is the caller's bug only if they chose to pad on the
    left and it is their main result.
    """
    gate = failure.spread.gate
    is_first = gate is not None and gate.name == "select" and gate.arg("index") == 0
    is_chosen = not is_extra and not failure.trial.scene.side
    return failure.plan.check == PADDING and is_first and not is_chosen


def leaks_of(
    setting: Setting,
    failures: list[FailedTrial],
    plans: list[Plan],
    findings: Sequence[Finding],
    seconds: float,
    progress: Callable[[Progress], None] | None,
) -> list[Leak]:
    """`seconds` is the time for all the searches for a fix."""
    arounds = {
        failure: Surroundings(setting, failure.spread, failure.trial, failure.plan.check)
        for failure in failures
        if failure.spread.gate
    }
    ranked = {failure: around.citations(findings) for failure, around in arounds.items()}
    runs = setting.bench.subject.runs
    searches = _searches(setting, ranked, failures, plans, seconds, progress) if seconds else {}
    setting.bench.subject.runs = runs
    leaks = []
    for failure in failures:
        check, gate, search = failure.plan.check, failure.spread.gate, searches.get(failure)
        drawn = picture(setting.bench, plans, check, failure.found)
        leak = Leak(check, failure.found.witness, drawn, (), gate.site.location if gate else None)
        if search:
            leak = replace(leak, fix=search.fix, fix_tries=search.tries)
        if gate:
            remarks = _remarks(setting, failure, arounds[failure], leak)
            citations = _cited(ranked[failure], leak, arounds[failure])
            leak = replace(leak, citations=citations, remarks=remarks)
        leaks.append(leak)
    return leaks


def _searches(
    setting: Setting,
    ranked: dict[FailedTrial, list[Citation]],
    failures: list[FailedTrial],
    plans: list[Plan],
    seconds: float,
    progress: Callable[[Progress], None] | None,
) -> dict[FailedTrial, Search]:
    """One bug often breaks several promises, so one edit that keeps them all is sought first."""
    end = time.monotonic() + seconds

    def search(
        lead: FailedTrial, closed: list[FailedTrial], suspects: list[Location], share: float
    ) -> Search:
        assert lead.spread.gate is not None
        open_plans = [failure.plan for failure in failures if failure not in closed]
        kept = [plan for plan in plans if all(plan is not each for each in open_plans)]
        trials = [failure.trial for failure in closed]
        closure = Closure(setting.bench, plans, kept, trials, lead.found, lead.spread.gate)
        budget = Budget(seconds=(end - time.monotonic()) * share)
        confirm = closure.keeps_the_rest
        return find_fix(suspects, closure.closes, confirm=confirm, budget=budget, progress=progress)

    lines = {failure: [c.location for c in citations] for failure, citations in ranked.items()}
    found = {}
    if len(lines) > 1:
        by_rank = itertools.chain.from_iterable(itertools.zip_longest(*lines.values()))
        suspects = list(dict.fromkeys(filter(None, by_rank)))[:MOST_SUSPECTS]
        joint = search(next(iter(lines)), failures, suspects, 2 / 3)
        if joint.fix:
            return dict.fromkeys(lines, joint)
    for index, (failure, suspects) in enumerate(lines.items()):
        if time.monotonic() < end:
            found[failure] = search(failure, [failure], suspects, 1 / (len(lines) - index))
    return found


def _cited(ranked: list[Citation], leak: Leak, around: Surroundings) -> tuple[Citation, ...]:
    """The fix's line, the likeliest others, and always the gate."""
    cited = ranked[:_CITED]
    if leak.fix:
        # An edit can also cancel a bug in what its line reads, or the ranking can know better.
        line = _line_of(leak.fix)
        others = around.feeding(line) if ranked and ranked[0].location == line else []
        others = [each for each in (*others, *ranked) if each.location != line]
        cited = [Citation(line, _role(ranked, leak.fix)), *others[:1]]
    gate = [each for each in ranked if each.location == leak.gate]
    return tuple({each.location: each for each in (*cited, *gate)}.values())


def _line_of(fix: Fix) -> Location:
    return Location(fix.file, fix.line)


def _role(ranked: list[Citation], fix: Fix) -> str:
    first, last = source_of(fix.file).statement_lines(fix.line)
    same = (c for c in ranked if c.location.file == fix.file and first <= c.location.line <= last)
    return next((each.role for each in same), "an edit here closes it")


def _remarks(
    setting: Setting, failure: FailedTrial, around: Surroundings, leak: Leak
) -> tuple[str, ...]:
    remarks = []
    if side := failure.trial.scene.side:
        real = failure.trial.scene.real
        assert real is not None
        lengths = ", ".join(map(str, real.sum(1).tolist()[:8])) + ", ..." * (len(real) > 8)
        remarks.append(f"This is with made-up padding on the {side}, and lengths {lengths}.")
    if around.lacks_its_mask:
        what = "padding mask" if leak.check == PADDING else "documents' numbers"
        remarks.append(f"Nothing made from the {what} is applied where it gets through.")
    elif around.hides_nothing:
        remarks.append("A mask is applied, but no score is low enough to get no weight.")
    return tuple(remarks)
