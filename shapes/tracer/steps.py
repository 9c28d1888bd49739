"""From torch's kernels back to the operations that the user wrote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import merge
from itertools import groupby
from operator import attrgetter

from shapes.tracer.backward.grouping import backward_groups
from shapes.tracer.backward.optimizers import Update
from shapes.tracer.backward.passes import BackwardOp
from shapes.tracer.copies import bytes_written, copied_inside, may_copy_uncounted
from shapes.tracer.described import Described, written_at
from shapes.tracer.flops import count_flops
from shapes.tracer.graph import Op, Site, Value
from shapes.tracer.results import Kind, Step
from shapes.tracer.rules.table import rule_for

_RANK: dict[Kind, int] = {"view": 0, "copy": 1, "math": 2}
_SCALARS = ("lift_fresh", "scalar_tensor")  # such as the 0 of `x[mask] = 0`
_ROOM_FOR_A_GRADIENT = ("new_empty_strided", "new_zeros", "zeros", "zeros_like")
_PADDED_WITH_ZEROS = ("slice_backward", "select_backward", "diagonal_backward")


def build_steps(
    ops: Sequence[Op],
    backward: Sequence[BackwardOp],
    updates: Mapping[Site, Update],
    described: Described,
    by_products: set[Value],
) -> tuple[Step, ...]:
    """In the order that they ran."""
    groups = _forward_groups(ops, updates)
    group_of = {op.index: i for i, group in enumerate(groups) for op in group} if backward else {}
    later: Iterator[Sequence[Op]] = backward_groups(backward, lambda op: group_of.get(op.index))
    steps: list[Step] = []
    places: list[int] = []  # of each forward group among the steps
    for group in merge(later, groups, key=lambda group: group[0].index) if backward else groups:
        step, first = _step(group, described, by_products), group[0]
        if isinstance(first, BackwardOp):
            under = group_of.get(anchor.index) if (anchor := first.anchor) else None
            step = replace(step, forward=None if under is None else places[under], role=first.role)
        else:
            places.append(len(steps))
            if updates and first.site in updates:
                step = _as_update(step, updates[first.site], described)
        steps.append(step)
    return tuple(steps)


def _forward_groups(ops: Sequence[Op], updates: Mapping[Site, Update]) -> list[Sequence[Op]]:
    groups: list[Sequence[Op]] = []
    for site, run in groupby(ops, attrgetter("site")):
        kernels = list(run)
        if site in updates:  # a fused optimiser's kernel has no result
            if updates[site].parameters and any(op.inputs for op in kernels):
                groups.append(kernels)
        elif len(kernels) > 1:
            groups += _each_time_round([op for op in kernels if op.outputs])
        elif kernels[0].outputs:
            groups.append(kernels)
    return groups


def _as_update(step: Step, update: Update, described: Described) -> Step:
    """An optimiser's step is one piece of math, whose results are the parameters."""
    outputs = tuple(map(described.output, update.parameters))
    step = replace(step, op=update.title, kind="math", outputs=outputs, phase="optimizer")
    return replace(step, sums_over=(), batched_over=(), may_copy_more=False)


def _each_time_round(ops: list[Op]) -> list[list[Op]]:
    """A loop of one instruction looks like one long operation, but repeats its kernels."""
    count, period = len(ops), _period(tuple([op.name for op in ops]))
    if period == count or not (ops[0].site.in_loop or any(_kind_of(op) != "view" for op in ops)):
        return [ops] if ops else []
    return [ops[start : start + period] for start in range(0, count, period)]


@lru_cache(maxsize=256)
def _period(kernels: tuple[str, ...]) -> int:
    repeats = (n for n in range(1, len(kernels) // 2 + 1) if len(kernels) % n == 0)
    return next((n for n in repeats if kernels[n:] == kernels[:-n]), len(kernels))


def _kind_of(op: Op) -> Kind:
    if op.phase == "backward" and (op.name in _PADDED_WITH_ZEROS or op.arg("accumulate")):
        return "math" if op.arg("accumulate") else "copy"
    rule = rule_for(op.signature)
    return rule.kind if rule else "view" if op.signature.is_view else "math"


def _step(ops: Sequence[Op], described: Described, by_products: set[Value]) -> Step:
    main, best = ops[0], -1
    kind: Kind = "view"
    copied = flops = 0
    may_copy_more = False
    summed: tuple[str, ...] = ()
    batched: tuple[str, ...] = ()
    for op in ops:
        own: Kind = "view"
        for part in op.parts or (op,):
            part_kind = _kind_of(part)
            if part_kind != "view" and part.outputs:
                own = "math" if own == "math" else part_kind
                if part_kind == "copy":
                    copied += bytes_written(part)
                elif not part.signature.is_pointwise:
                    copied += copied_inside(part)
                    may_copy_more = may_copy_more or may_copy_uncounted(part)
                    flops += count_flops(part)
        rank = _RANK[own]
        if op.summed:
            rank += 1
            summed = tuple(dict.fromkeys([*summed, *map(described.label, op.summed)]))
            if op.batched:
                batched = tuple(dict.fromkeys([*batched, *_one_by_one(op, described)]))
        if op.name in _SCALARS or (op.phase == "backward" and op.name in _ROOM_FOR_A_GRADIENT):
            rank = -1
        if rank >= best:
            main, kind, best = op, own, rank
    operands, results = _ends(ops, by_products)
    ids, dtype, changes_dtype = [], results[0].dtype if results else None, False
    for value in operands:
        ids.append(value.id)
        changes_dtype = changes_dtype or value.dtype is not dtype
    site, output = main.site, described.output
    span, written_as = written_at(site.code, site.offset)
    return Step(
        site.call.file,
        site.line,
        main.signature.title,
        kind,
        (output(results[0]),) if len(results) == 1 else tuple(map(output, results)),
        copied,
        flops,
        summed,
        batched,
        site.call.index,
        site.module,
        tuple(ids),
        span,
        written_as,
        main.phase,
        may_copy_more,
        changes_dtype and bool(results) and _changes_dtype(operands, results[0]),
    )


def _changes_dtype(operands: Iterable[Value], result: Value) -> bool:
    """Masks and indices beside floats change nothing, and nor does a scalar beside a tensor."""
    dtypes = {value.dtype for value in operands if value.shape or not result.shape}
    floats = {dtype for dtype in dtypes if dtype.is_floating_point}
    return bool(dtypes) and (result.dtype not in dtypes or len(floats) > 1)


def _one_by_one(op: Op, described: Described) -> list[str]:
    """A matmul folds its batch axes into one; the reader wants them as they were."""
    factors = [(factor,) for axis in op.batched for factor in axis]
    texts = [described.legend.label(axis, described.names.text(axis)) for axis in factors]
    return [text for text in texts if text != "1"]


def _ends(ops: Sequence[Op], by_products: set[Value]) -> tuple[Iterable[Value], list[Value]]:
    """What the user put in and got back: the values that the step did not both make and use."""
    last = ops[-1]
    if len(ops) == 1:
        if len(last.inputs) < 2 and len(last.outputs) == 1:
            return last.inputs, last.outputs
        operands, results = dict.fromkeys(last.inputs), last.outputs
    else:
        operands, made = {}, []
        for op in ops:
            for value in op.inputs:
                operands[value] = None
            made += op.outputs
        # Composite ops leave scraps, such as the bounds that one_hot checks.
        results = [v for v in made if v not in operands and (v.shape or v.op is last)]
        for value in made:
            operands.pop(value, None)
    if by_products:
        results = [value for value in results if value not in by_products]
    return operands, results or last.outputs
