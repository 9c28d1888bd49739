"""What is left to practise, fitted to the days that are left. It is made afresh each day."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from shapes.practice.catalogue import Kata
from shapes.practice.interview.tasks import PLACEMENT, ROTATION, Task
from shapes.practice.progress import Progress, RoundRecord

DAYS = 14  # with no date set
HOURS = 2.0
DAYS_AHEAD = 7  # once those days are over
GAP = timedelta(days=2)  # before a failed kata comes back
LAST_DAYS = 3  # which have a round each; the others have one after each day without
DRILL_MINUTES = 10
MOST_TRAPS = 5

# When time is short these come first, in this order, since the rounds lean on them.
ESSENTIAL = (
    *("split_heads", "merge_heads", "causal_mask", "multi_head_attention", "repeat_kv"),
    *("kv_cache_step", "next_token_loss"),
)


@dataclass(frozen=True)
class Step:
    kind: Literal["kata", "again", "round", "drill"]
    name: str  # of the kata, or of the round's task
    minutes: int
    done: bool = False


@dataclass(frozen=True)
class Day:
    number: int
    date: date
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class WeakTrap:
    kata: str
    topic: str
    met: int
    cleared: bool  # the kata was passed after the trap was last met


@dataclass(frozen=True)
class Plan:
    days: tuple[Day, ...]  # from today on
    length: int  # in days, from the first; today may be past it
    interview: date | None
    hours: float
    left_out: tuple[str, ...]  # starred kata that do not fit
    known: tuple[str, ...]  # kata that the placement lets the learner skip
    weak_traps: tuple[WeakTrap, ...]
    rounds: tuple[RoundRecord, ...]


def make_plan(course: list[Kata], progress: Progress, today: date) -> Plan:
    goal, hours = progress.goal, progress.hours or HOURS
    start = min(goal.set_on if goal else _day_of(progress.started_at) or today, today)
    length = max((goal.interview - start).days, 1) if goal else DAYS
    first = (today - start).days + 1
    numbers = range(first, length + 1 if first <= length else first + DAYS_AHEAD)
    dates = [start + timedelta(days=number - 1) for number in numbers]
    budget = round(60 * hours)

    days = [_done_on(today, course, progress), *([] for _ in dates[1:])]
    if first == 1 and not any(record.task == PLACEMENT.name for record in progress.rounds):
        days[0] += [_round(PLACEMENT, budget)] if length > 1 else []
    _add_rounds(days, numbers, length, progress, today, budget)
    for steps in days:
        _add_drill(steps, budget)
    _add_failed_kata(days, dates, course, progress, budget)
    days, left_out = _with_kata(days, course, progress, budget)
    return Plan(
        days=tuple(map(Day, numbers, dates, (tuple(sorted(steps, key=_order)) for steps in days))),
        length=length,
        interview=goal.interview if goal else None,
        hours=hours,
        left_out=tuple(kata.name for kata in course if kata.core and kata in left_out),
        known=tuple(kata.name for kata in course if kata.name in _skipped(progress)),
        weak_traps=_weak_traps(course, progress)[:MOST_TRAPS],
        rounds=progress.rounds,
    )


def minutes_for(kata: Kata) -> int:
    """A guess, from the length of the solution."""
    lines = sum(
        line.startswith("    ") and "[Tensor" not in line for line in kata.solution.split("\n")
    )
    return 5 * min(3 + lines // 6, 9)


def _done_on(today: date, course: list[Kata], progress: Progress) -> list[Step]:
    """It stays in the day, and uses its time, so that the day's list does not grow."""
    kata = (kata for kata in course if _day_of(progress.of(kata.name).passed_at) == today)
    rounds = (record for record in progress.rounds if _day_of(record.finished_at) == today)
    has_drilled = any(_day_of(record.last_asked) == today for record in progress.drills.values())
    return [
        *(Step("kata", each.name, minutes_for(each), done=True) for each in kata),
        *(Step("round", record.task, round(record.seconds / 60), done=True) for record in rounds),
        *[Step("drill", "", DRILL_MINUTES, done=True)] * has_drilled,
    ]


def _add_rounds(
    days: list[list[Step]],
    numbers: range,
    length: int,
    progress: Progress,
    today: date,
    budget: int,
) -> None:
    """From the second day on, and each time the task that has been sat least."""
    sat = [record for record in progress.rounds if record.task != PLACEMENT.name]
    times = Counter(record.task for record in sat)
    days_ago = {(today - date.fromtimestamp(record.finished_at)).days for record in sat}
    taken = {numbers[0] - ago for ago in days_ago}
    for number, steps in zip(numbers, days, strict=True):
        is_due = number - 1 not in taken or length - LAST_DAYS < number <= length
        if is_due and number not in taken and number >= min(2, length):
            task = min(ROTATION, key=lambda task: times[task.name])
            steps.append(_round(task, budget))
            times[task.name] += 1
            taken.add(number)


def _add_drill(steps: list[Step], budget: int) -> None:
    """Unless it would take the place of the day's only kata."""
    room = _room([step for step in steps if step.kind == "round"], budget)
    if room >= 3 * DRILL_MINUTES and not any(step.kind == "drill" for step in steps):
        steps.append(Step("drill", "", DRILL_MINUTES))


def _add_failed_kata(
    days: list[list[Step]], dates: list[date], course: list[Kata], progress: Progress, budget: int
) -> None:
    """A kata comes back until it is passed a gap after the last mistake or look at the solution."""
    otherwise, _ = _with_kata(days, course, progress, budget)
    planned = {s.name: day for day, own in zip(dates, otherwise, strict=True) for s in own}
    for kata in course:
        record, trap = progress.of(kata.name), progress.traps.get(kata.name)
        if not (failed := _day_of(max(trap.last_met if trap else 0, record.solution_seen_at or 0))):
            continue
        due, passed = failed + GAP, _day_of(record.passed_at) or planned.get(kata.name)
        if passed and passed < due:
            step = Step("again", kata.name, minutes_for(kata))
            free = (
                s
                for day, s in zip(dates, days, strict=True)
                if day >= due and _fits(step, s, budget)
            )
            next(free, []).append(step)


def _with_kata(
    days: list[list[Step]], course: list[Kata], progress: Progress, budget: int
) -> tuple[list[list[Step]], list[Kata]]:
    """The days with as many of the most wanted kata as fit, and the kata that do not."""
    failed, skipped = set(progress.traps), _skipped(progress)
    left = [kata for kata in course if not (progress.of(kata.name).passed or kata.name in skipped)]
    steps = {kata.name: Step("kata", kata.name, minutes_for(kata)) for kata in left}
    rank = {name: place for place, name in enumerate(ESSENTIAL)}
    wanted = sorted(
        left, key=lambda k: (k.name not in failed, rank.get(k.name, len(rank)), not k.core)
    )
    for count in range(len(wanted), 0, -1):
        chosen = {kata.name for kata in wanted[:count]}
        in_turn = sorted(left, key=lambda kata: (kata.name not in failed, not kata.core))
        if filled := _filled(days, [steps[k.name] for k in in_turn if k.name in chosen], budget):
            return filled, wanted[count:]
    return days, wanted


def _skipped(progress: Progress) -> set[str]:
    return progress.known - progress.traps.keys()


def _filled(days: list[list[Step]], queue: list[Step], budget: int) -> list[list[Step]] | None:
    """None if the queue does not fit, in its order."""
    filled = [list(steps) for steps in days]
    for steps in filled:
        while queue and _fits(queue[0], steps, budget):
            steps.append(queue.pop(0))
    return None if queue else filled


def _fits(step: Step, steps: list[Step], budget: int) -> bool:
    """A kata that is longer than a whole day gets an empty one."""
    return min(step.minutes, budget) <= _room(steps, budget)


def _room(steps: list[Step], budget: int) -> int:
    return budget - sum(step.minutes for step in steps)


def _round(task: Task, budget: int) -> Step:
    return Step("round", task.name, min(task.minutes, budget))


def _order(step: Step) -> int:
    kinds = ("again", "kata", "drill", "round")
    return -1 if (step.kind, step.name) == ("round", PLACEMENT.name) else kinds.index(step.kind)


def _day_of(seconds: float | None) -> date | None:
    return date.fromtimestamp(seconds) if seconds else None


def _weak_traps(course: list[Kata], progress: Progress) -> tuple[WeakTrap, ...]:
    """Those not cleared first, and the most often met first among them."""
    traps = [
        WeakTrap(
            kata.name, kata.trap, trap.met, (progress.of(kata.name).passed_at or 0) > trap.last_met
        )
        for kata in course
        if (trap := progress.traps.get(kata.name))
    ]
    return tuple(sorted(traps, key=lambda trap: (trap.cleared, -trap.met)))
