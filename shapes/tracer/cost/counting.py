"""From a finished run to its costs, with a note on whatever the run leaves open."""

from collections.abc import Iterator, Sequence

from shapes.common.source import place_title
from shapes.tracer.algebra.axes import is_data
from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.vocabulary import COUNTS_LAYERS, DATA_ROLES, role_of
from shapes.tracer.cost.cache import Cache, attentions_in, cache_of
from shapes.tracer.cost.entries import Entry, WeightSizes, entries_of, parameters_in
from shapes.tracer.cost.experts import Mixture, chosen_share, mixtures_in, size_routed_tokens
from shapes.tracer.cost.formula import Formula
from shapes.tracer.cost.loops import (
    gathered_loops,
    layer_loops,
    loop_counts,
    turns_of,
    with_loops_folded,
)
from shapes.tracer.cost.modules import Table
from shapes.tracer.cost.record import CostRecord, Weight
from shapes.tracer.cost.results import Costs, Measure
from shapes.tracer.cost.sizing import Sizing

_MOST_NUMBERS = 8


def count_costs(record: CostRecord) -> Costs:
    sizing, weights = Sizing(record), parameters_in(record)
    mixtures, cache = mixtures_in(record), cache_of(record)
    routed = {each.listed_in for each in mixtures if size_routed_tokens(each, sizing)}
    sizes = {**record.counts, **record.recording.sizes}
    layers = {count: name for name, count in sizes.items() if COUNTS_LAYERS.fullmatch(name)}
    entries = list(entries_of(record, weights, cache, sizing))
    entries = with_loops_folded(entries, gathered_loops(record, sizing))
    entries = with_loops_folded(entries, layer_loops(record, layers))
    table = Table(_ListLengths(record, layers, mixtures, sizing), set(filter(None, routed)), sizes)
    total, rows = table.rows(entries)
    active = None
    if mixtures:
        active = table.rows(list(_active_entries(weights, mixtures, sizing)))[0]["parameters"]
    formulas = [*total.values(), *filter(None, [active])]
    formulas += [formula for row in rows for formula in row.formulas.values()]
    used = set().union(*(formula.names for formula in formulas))
    sizes = {name: size for name, size in sizes.items() if name in used}
    notes = [
        *_on_names(sizing, sizes),
        *_on_loops(entries, mixtures),
        *_on_the_run(record, total["saved_bytes"]),
        *_on_the_cache(cache),
        *_on_experts(record, mixtures),
    ]
    unknown: tuple[Measure, ...] = () if cache.is_known else ("cache_bytes",)
    return Costs(
        sizes, sizes, total, tuple(rows), active, _lengths(record, sizes), unknown, tuple(notes)
    )


class _ListLengths:
    """A list of modules is as long as a router has scores, a loop turns, or the model layers."""

    def __init__(
        self,
        record: CostRecord,
        layers: dict[int, str],
        mixtures: Sequence[Mixture],
        sizing: Sizing,
    ) -> None:
        self._sizing = sizing
        self._layers = layers
        self._looped = {(op.site.module, d.size): d for d, op in loop_counts(record).items()}
        self._routers = {mixture.listed_in: mixture.router for mixture in mixtures}

    def __call__(self, path: str, length: int) -> Expr | None:
        name = None
        router = self._routers.get(path)
        if router is not None and router.inputs[0].shape[router.arg("dim")] == length:
            name = self._sizing.of(router.source_axis())
        elif dim := self._looped.get((path.rpartition(".")[0], length)):
            name = self._sizing.dim(dim)
        elif length in self._layers and not any(part.isdigit() for part in path.split(".")):
            name = Expr.of(self._layers[length])
        return name if name is not None and name.names else None


def _active_entries(
    weights: Sequence[Weight], mixtures: Sequence[Mixture], sizing: Sizing
) -> Iterator[Entry]:
    size_of = WeightSizes(weights, sizing)
    shares = {id(w): chosen_share(each, sizing) for each in mixtures for w in each.weights}
    for weight in weights:
        amount = size_of(weight) * shares.get(id(weight), Expr.of(1))
        yield Entry("parameters", amount, weight.module, None)


def _lengths(record: CostRecord, sizes: dict[str, int]) -> tuple[str, ...]:
    """The names along the last attention's keys come first, and among them the largest."""
    found: list[str] = []
    for pair in attentions_in(record):
        factors = [factor for side in pair.sides for factor in side if is_data((factor,))]
        for factor in factors:
            names = {name for e in record.names.of((factor.dim,)) or () for name in e.names}
            is_length = factor.dim.root.role == "length" and len(names) == 1
            found += [n for n in names if n in sizes and (is_length or role_of(n) == "length")]
    return tuple(sorted(set(found), key=lambda name: (name != "past", -found.count(name), name)))


def _on_names(sizing: Sizing, sizes: dict[str, int]) -> Iterator[str]:
    if numbers := sorted(sizing.numbers):
        listed = ", ".join(map(str, numbers[-_MOST_NUMBERS:]))
        others = " and others" * (len(numbers) > _MOST_NUMBERS)
        yield (
            f"Some sizes have no name, and go into the formulas as numbers: {listed}{others}. "
            "They do not follow when you change other sizes."
        )
    if guesses := [f"{size} as {name}" for name, size in sizing.guesses.items()]:
        others = " and others" * (len(guesses) > _MOST_NUMBERS)
        yield (
            f"Some axes are named from their size alone, which is a guess: "
            f"{', '.join(guesses[:_MOST_NUMBERS])}{others}."
        )
    if ones := [name for name, size in sizes.items() if size == 1 and role_of(name) in DATA_ROLES]:
        yield (
            f"The run had {' and '.join(f'{name}=1' for name in ones)}. An axis of one can be "
            "lost on the way, and torch copies less for it, so other sizes may be off."
        )


def _on_loops(entries: Sequence[Entry], mixtures: Sequence[Mixture]) -> Iterator[str]:
    """Those that no named axis counts. Experts take turns too, but share out a known total."""
    experts = {weight.module for mixture in mixtures for weight in mixture.weights}
    costly = [e for e in entries if e.measure == "forward_flops" and e.module not in experts]
    most = max(turns_of(entry.site for entry in costly if entry.site), key=len, default=())
    if len(most) > 1:
        yield (
            f"{place_title(*most[0].location)} ran {len(most):,} times. No size names that count, "
            "so it is part of the numbers in the formulas."
        )


def _on_the_run(record: CostRecord, saved: Formula) -> Iterator[str]:
    coverage = record.recording.coverage
    if coverage.stopped_at_limit:
        yield "The limit on ops was reached, and the rest of the run is not counted."
    forward = {op.name for op in record.ops if op.phase == "forward"}
    if unknown := [name for name in coverage.ops_without_rule if name in forward]:
        yield f"No FLOPs are counted for {', '.join(unknown)}: there is no rule."
    if not record.backward:
        yield "There was no backward pass" + (
            "." if saved.expr.terms else ", and autograd saved nothing."
        )
    if any(op.original for op in record.backward):
        yield "The backward FLOPs include what checkpoints run again."
    if any(op.name == "convolution_backward" and op.arg("groups") > 1 for op in record.backward):
        yield (
            "As in torch's flop_counter, the gradient of a grouped convolution's weight is "
            "counted as if there were no groups, which is too much."
        )


def _on_the_cache(cache: Cache) -> Iterator[str]:
    if not cache.is_known:
        yield "The cache is unknown: the run does not show the keys along a named sequence."
    elif cache.tensors and not cache.was_filled:
        yield "The run filled no cache. The figure is for the keys and values that attention reads."
    if cache.has_source:
        yield "The cache leaves out the keys and values of the other sequence, the source."


def _on_experts(record: CostRecord, mixtures: Sequence[Mixture]) -> Iterator[str]:
    has_experts = any("expert" in name for name in record.recording.sizes)
    picks = any(op.name == "topk" and op.site.module for op in record.ops)
    if mixtures:
        yield (
            "Active parameters are all but the experts that a token is not sent to. FLOPs are "
            "those of the code as it ran, which may run every expert."
        )
    elif has_experts or picks:
        yield "If this is a mixture of experts, its active parameters are unknown."
