"""What a run costs, as plain data."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal, NamedTuple, get_args

from shapes.common.errors import InputError, unknown_name
from shapes.tracer.cost.formula import Formula

Measure = Literal["parameters", "forward_flops", "backward_flops", "saved_bytes", "cache_bytes"]
MEASURES: tuple[Measure, ...] = get_args(Measure)

LARGEST_SIZE = 2**40


class Row(NamedTuple):
    """A module in all its repeats, with the modules inside it; or a line, where there are none."""

    name: str  # such as layers.{0..29}.mlp
    depth: int
    formulas: Mapping[Measure, Formula]
    is_part: bool  # the parts add up to the total


class Share(NamedTuple):
    name: str
    formula: Formula
    is_attention: bool = False


@dataclass(frozen=True)
class Costs:
    sizes: Mapping[str, int]  # of the names in the formulas
    traced_sizes: Mapping[str, int]  # the same, as they were in the run
    total: Mapping[Measure, Formula]
    rows: tuple[Row, ...]
    active_parameters: Formula | None  # of a mixture of experts: those that one token meets
    lengths: tuple[str, ...]  # the names of what attention runs along, the keys' first
    unknown: tuple[Measure, ...]  # the run does not show these; the notes say why
    notes: tuple[str, ...]

    def at(self, sizes: Mapping[str, int]) -> "Costs":
        for name, size in sizes.items():
            if name not in self.sizes:
                raise unknown_name("size in these formulas", name, self.sizes)
            is_whole = isinstance(size, Integral) and not isinstance(size, bool)
            if not (is_whole and 1 <= size <= LARGEST_SIZE):
                raise InputError(f"{name} must be a whole number from 1 to 2**40, not {size!r}.")
        return replace(self, sizes={**self.sizes, **{n: int(size) for n, size in sizes.items()}})

    def attention(self, formula: Formula) -> Formula:
        """The part of a cost that every query has with every key."""
        return formula.where(self.lengths, 2)

    def shares(self, measure: Measure) -> list[Share]:
        """The parts that have this cost, with attention's scores apart from its projections."""
        return [share for share in self._shares(measure) if share.formula.expr.terms]

    def _shares(self, measure: Measure) -> Iterator[Share]:
        for row in self.rows:
            if row.is_part:
                formula = row.formulas[measure]
                scores = self.attention(formula)
                yield Share(row.name, formula - scores)
                yield Share(row.name, scores, is_attention=True)

    def crossover(self, measure: Measure) -> int | None:
        """The least length from which attention's scores cost at least as much as all else."""
        total = self.total[measure]
        scores = self.attention(total)

        def dominates(length: int) -> bool:
            sizes = {**self.sizes, self.lengths[0]: length}
            return 2 * scores.value(sizes) >= total.value(sizes)

        if not scores.expr.terms or not dominates(LARGEST_SIZE):
            return None
        return bisect_left(range(LARGEST_SIZE), True, lo=1, key=dominates)
