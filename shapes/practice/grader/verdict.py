"""What the grader decided, as plain data that can be pickled. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from shapes.common.source import Location
from shapes.experiments.diff.results import Order, Picture
from shapes.experiments.failures import Failure
from shapes.experiments.fixes import Fix
from shapes.tracer.results import Finding


@dataclass(frozen=True)
class Citation:
    """A line of the answer, and why it is cited."""

    file: str
    line: int
    source: str  # empty where Python kept none, as at the plain prompt
    note: str


@dataclass(frozen=True)
class Difference:
    """How a step of the answer differs from the solution's, in axis names."""

    at: Location | None  # None for the result
    text: str
    order: Order | None
    picture: Picture | None
    is_inside_line: bool  # the line goes on from that step


@dataclass(frozen=True)
class Value:
    """An argument or a result, described for reading."""

    name: str
    axes: tuple[str, ...]  # one for each size in `shape`, or none when they are not known
    shape: tuple[int, ...] | None  # None for anything but a tensor
    remark: str  # such as "float64, not contiguous"
    text: str  # the value itself; empty for a tensor too large to read


@dataclass(frozen=True)
class Example:
    """An input on which the answer fails: the smallest found, unless that hides every axis."""

    sizes: dict[str, int]
    arguments: tuple[Value, ...]
    have: Value | None
    want: Value | None
    is_stated: bool = False  # it is the worked example of the statement
    fails_at_size_one: bool = False  # with every size 1, which is then not the input shown


def sizes_text(sizes: dict[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def with_order(text: str, order: Order | None) -> str:
    """A sentence that ends in a colon, completed where the order cannot be drawn."""
    if order is None:
        return text
    mine = " ".join("?" if place is None else str(place) for place in order.mine)
    return f"{text} yours is {mine}, and the reference's {' '.join(map(str, order.reference))}."


@dataclass(frozen=True)
class Verdict:
    kata: str
    failure: Failure | Literal["rule", "uncallable"] | None = None  # None for a pass
    symptom: str = ""  # what was seen to be wrong
    cause: str | None = None  # None when it is not known
    trap: str | None = None  # "KATA/ID" of the known wrong answer that this one behaves like
    citations: tuple[Citation, ...] = ()  # the likeliest line first
    leak: str | None = None  # what a change to the input showed, such as a view of the future
    difference: Difference | None = None
    fix: Fix | None = None  # tried, and the learner's last hint: no verdict shows it
    guess: str | None = None  # at the roles of a class's parameters
    example: Example | None = None
    findings: tuple[Finding, ...] = ()  # what the tracer saw in a failing run
    cases: int = 0  # how many inputs a passing answer was tried on

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def lacks_a_cause(self) -> bool:
        """For the other failures, such as a wrong dtype, what was seen is already the cause."""
        return self.cause is None and self.failure in ("values", "shape", "gradients")

    @property
    def locations(self) -> tuple[Location, ...]:
        return tuple(Location(citation.file, citation.line) for citation in self.citations)


# Is told of a failure as soon as it is certain, by a verdict that has no more than its symptom.
Announce = Callable[[Verdict], None]
