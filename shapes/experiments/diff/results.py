"""What a comparison found, as plain data."""

from dataclasses import dataclass
from typing import Literal

from shapes.common.source import Location
from shapes.experiments.fixes import Fix, Symptom

Verdict = Literal[
    "agree",
    "differ",
    "raises",  # mine does
    "gradients",  # the outputs agree
    "weights",  # from here on, the comparison says nothing about the code
    "random",
    "reference-raises",
]


@dataclass(frozen=True)
class Suspect:
    location: Location
    note: str
    # Shown: a run found this very step wrong. Near: it only lies close to the difference.
    evidence: Literal["shown", "ranked", "near"] = "ranked"


@dataclass(frozen=True)
class Picture:
    """The wrong entries of a tensor, over two of its axes."""

    rows: str  # the axis's name; empty if there is only one axis
    columns: str
    shares: tuple[tuple[float, ...], ...]  # of the entries in each cell, those that are wrong
    steps: tuple[int, int] = (1, 1)  # how many positions a cell covers, down and across


@dataclass(frozen=True)
class Order:
    """Which slice is at each position along an axis. None is one that the reference lacks."""

    axis: str
    mine: tuple[int | None, ...]
    reference: tuple[int, ...]


@dataclass(frozen=True)
class Checkpoint:
    """A step just past the fault, by which an edit can be judged without running to the end."""

    ops: int  # how many run before it
    size: int
    numbers: tuple[float, ...]  # the largest that it should hold


@dataclass(frozen=True)
class Parting:
    """Where two runs part. `suspects` is a ranking, so a guess; runs showed all the rest."""

    suspects: tuple[Suspect, ...] = ()
    how: tuple[str, ...] = ()
    agreed: Location | None = None  # the last step before `at` whose numbers the reference has
    at: Location | None = None  # the step that `how` is about
    reference_at: Location | None = None
    picture: Picture | None = None
    error: str | None = None
    order: Order | None = None
    pattern: Symptom | None = None  # how the two differ, for the kinds of edit that cure it
    numbers: tuple[float, ...] = ()  # worth trying in place of a literal
    module: str = ""  # where `at` ran, such as layers.3.self_attn
    agreed_module: str = ""
    is_at_result: bool = False  # `how` is about the result, since no graft came nearer
    is_inside_line: bool = False  # `how` is about a step that later ones on its line go on from
    may_be_earlier: bool = False  # other lines lead to `at` that were shown neither right nor wrong
    is_made_earlier: bool = False  # `at` makes a mask or a table, and ran before `agreed`
    subject: str = ""  # the tensor that `how` is about, with its axes
    other_weights: tuple[str, ...] = ()  # mine that the reference lacks; then no line is to blame
    checkpoint: Checkpoint | None = None
    cause: str | None = None  # where what was seen can have only one


@dataclass(frozen=True)
class FixSearch:
    fix: Fix | None
    tries: int
    is_complete: bool  # False if time ran out
    inputs: int  # how many a fix had to hold on; 0 if the reference took no fresh ones


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    parting: Parting
    gap: float  # between the results: the largest, as a share of the right entry plus a typical one
    notes: tuple[str, ...] = ()
    search: FixSearch | None = None  # None if no fix was sought
    is_widened: bool = False  # all of this is about runs in float32, of code in half precision

    @property
    def fix(self) -> Fix | None:
        return self.search.fix if self.search else None

    @property
    def locations(self) -> tuple[Location, ...]:
        """The likeliest cause first, which a line that has been fixed is."""
        fixed = [Location(self.fix.file, self.fix.line)] if self.fix else []
        return tuple(dict.fromkeys([*fixed, *(each.location for each in self.parting.suspects)]))
