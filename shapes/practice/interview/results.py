"""A round, and what became of its parts. Nothing here imports torch."""

import time
from dataclasses import dataclass

from shapes.practice.interview.given import Part
from shapes.practice.stored import Count, Seconds


@dataclass(frozen=True)
class TriedFix:
    """With `text` in place of that line, the code was run and was right."""

    line: int
    text: str


@dataclass(frozen=True)
class Mistake:
    line: int | None
    code: str
    cause: str
    kata: str | None  # the one to do next; None where there is nothing more to learn
    remark: str = ""
    fixed: bool = False
    evidence: tuple[str, ...] = ()  # what runs showed, in sentences
    fix: TriedFix | None = None
    submitted: str = ""  # the whole file, where the debrief is to search it for a fix
    drills: tuple[str, ...] = ()  # the kinds of question that rehearse it


@dataclass(frozen=True)
class Judgement:
    score: Count = 0
    passed: bool = False
    mistakes: tuple[Mistake, ...] = ()
    notice: str = ""  # may be shown while the clock runs, so it gives nothing away
    ran: bool = True  # False when the file could not be judged at all


@dataclass(frozen=True)
class PartResult:
    title: str
    file_name: str
    points: Count
    kata: str | None
    seconds: Seconds = 0.0
    submissions: Count = 0
    score: Count = 0
    attempted: bool = False
    mistakes: tuple[Mistake, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Submission:
    at: Seconds  # seconds into the round
    judgement: Judgement


@dataclass(frozen=True)
class Round:
    kind: str
    task: str
    seed: int
    folder_name: str
    started_at: Seconds
    limit: Seconds
    parts: tuple[Part, ...]
    results: tuple[PartResult, ...] = ()  # of the parts that are over
    submissions: tuple[Submission, ...] = ()  # for the part in hand
    untouched: str = ""  # the fingerprint of that part's file when it began

    def elapsed(self, now: float) -> float:
        return min(max(now - self.started_at, 0.0), self.limit)

    def seconds_left(self) -> float:
        return self.limit - self.elapsed(time.time())

    def is_running(self) -> bool:
        return self.seconds_left() > 0 and self.part_in_hand is not None

    @property
    def part_in_hand(self) -> Part | None:
        """None when the round is over."""
        return next(iter(self.parts[len(self.results) :]), None)

    @property
    def seconds(self) -> float:
        return sum(result.seconds for result in self.results)

    @property
    def score(self) -> int:
        return sum(result.score for result in self.results)

    @property
    def points(self) -> int:
        return sum(result.points for result in self.results)

    @property
    def known(self) -> tuple[str, ...]:
        """The kata that the passed parts stand for."""
        pairs = zip(self.parts, self.results, strict=False)
        passed = (part for part, result in pairs if result.score == result.points)
        return tuple(dict.fromkeys(kata for part in passed for kata in part.shows))

    @property
    def traps(self) -> dict[str, str]:
        """For each kata to do next, the first mistake that calls for it."""
        traps: dict[str, str] = {}
        for result in self.results:
            for mistake in result.mistakes if result.attempted else ():
                if mistake.kata:
                    traps.setdefault(mistake.kata, mistake.cause)
        return traps


@dataclass(frozen=True)
class Curve:
    label: str
    values: tuple[float, ...]  # one a step
    remark: str


@dataclass(frozen=True)
class Chart:
    quantity: str
    curves: tuple[Curve, ...]


def clock(seconds: float) -> str:
    """`07:05`."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes:02}:{rest:02}"
