"""A view: the same factors in the same order, grouped into other axes."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from operator import mul

from shapes.tracer.algebra.axes import (
    DATA,
    WIDTH,
    Axis,
    Factor,
    Layout,
    dims_of,
    factors_of,
    is_blank,
    is_data,
)
from shapes.tracer.algebra.space import Cut, Equation, Space, blocks
from shapes.tracer.algebra.vocabulary import role_of


def regroup(space: Space, layout: Layout, shape: Sequence[int], inferred: int = -1) -> Layout:
    """`layout` seen as `shape`. `inferred` is the axis that was given as -1, if any."""
    wide = tuple([factor for axis in layout for factor in axis if factor.dim.size != 1])
    ones = sum(map(len, layout)) - len(wide)
    targets, sizes = _without_ones(tuple(shape))
    result: list[Axis] = [()] * len(shape)
    for here, there in blocks(tuple([factor.dim.size for factor in wide]), sizes):
        factors, places = wide[here], targets[there]
        if len(places) == 1:
            result[places[0]] = factors
            continue
        if len(factors) == 1:
            axes: Sequence[Axis] = [(part,) for part in space.split(factors[0], sizes[there])]
        else:
            axes = _straddle(space, factors, sizes[there])
        for place, axis in zip(places, axes, strict=True):
            result[place] = axis
            if place == inferred:
                space.inferred.update(dims_of(axis))
    if ones == 1 and _is_batch_of_one(layout[0][0]) and shape and 1 not in shape[1:]:
        result[0] = (layout[0][0], *result[0])  # as `_place_ones` would, and far more quickly
    elif ones or 1 in shape:
        _place_ones(space, layout, shape, result)
    return tuple(result)


@lru_cache(maxsize=1024)
def _without_ones(shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The positions and the sizes of the other axes."""
    places = tuple(i for i, size in enumerate(shape) if size != 1)
    return places, tuple(shape[i] for i in places)


def _is_batch_of_one(factor: Factor) -> bool:
    return factor.dim.size == 1 and factor.dim.role == "batch" and factor.dim.declared


def _straddle(space: Space, factors: Axis, sizes: Sequence[int]) -> tuple[Axis, ...]:
    """Several factors into several axes, with no boundary in common."""
    old = [1, *accumulate((factor.dim.size for factor in factors), mul)]
    new = [1, *accumulate(sizes, mul)]
    marks = sorted({*old, *new})
    uneven = any(after % before for before, after in pairwise(marks))
    # An axis made of the tail of one factor and the head of another.
    bridges = any(start < mark < stop for start, stop in pairwise(new[1:-1]) for mark in old)
    if (uneven or bridges) and all(f.dim.born == "part" and f.dim.flags & WIDTH for f in factors):
        # A width may be divided up afresh: its parts meant only what the last view said.
        whole = space.dim(old[-1], "part", factors[0].dim.flags)
        space.equations.append(Equation((whole,), (dims_of(factors),)))
        return tuple((part,) for part in space.split(Factor(whole), sizes))
    if uneven or bridges:
        axes = tuple(space.axis(size, "cut") for size in sizes)
    else:
        pieces: dict[int, Factor] = {}  # by the mark that each ends at
        for factor, (start, stop) in zip(factors, pairwise(old), strict=True):
            own = [mark for mark in marks if start <= mark <= stop]
            parts = [after // before for before, after in pairwise(own)]
            split = space.split(factor, parts) if len(parts) > 1 else (factor,)
            pieces.update(zip(own[1:], split, strict=True))
        axes = tuple(
            tuple(pieces[mark] for mark in marks if start < mark <= stop)
            for start, stop in pairwise(new)
        )
    space.cuts.append(Cut(space.op, factors, axes, uneven or bridges))
    return axes


def _place_ones(space: Space, layout: Layout, shape: Sequence[int], result: list[Axis]) -> None:
    """Sizes cannot place a factor of size one, so its position among the others does.

    A position is the product of the sizes before it.
    """
    ones: dict[int, list[Factor]] = {}
    leads: set[Factor] = set()  # outer factors of an axis that goes on
    position = 1
    for axis in layout:
        for i, factor in enumerate(axis):
            if factor.dim.size == 1:
                ones.setdefault(position, []).append(factor)
                if any(inner.dim.size != 1 for inner in axis[i + 1 :]):
                    leads.add(factor)
            position *= factor.dim.size
    for one, following in pairwise(factors_of(layout)):
        if following.dim.born == "repeat" and one.dim.size == 1 and not is_data((one,)):
            leads.add(one)  # a single key head, and its copies
    starts = [1, *accumulate(shape, mul)]
    homeless: list[tuple[int, Factor]] = []
    for position, factors in ones.items():
        slots = [i for i, size in enumerate(shape) if size == 1 and starts[i] == position]
        if len(factors) > len(slots):
            factors = [factor for factor in factors if not is_blank(factor)]
        leaving: list[Factor] = []
        while factors and len(factors) > len(slots) and (not slots or factors[-1] in leads):
            leaving.insert(0, factors.pop())
        homeless += [(position, factor) for factor in leaving]
        extra = max(len(factors) - len(slots), 0)
        # With too many for the places, the first ones share; so do features in the last axis.
        if extra and slots[-1] == len(shape) - 1:
            features = takewhile(lambda factor: not is_data((factor,)), reversed(factors[:-1]))
            extra = max(extra - len(list(features)), 0)
        for i, factor in enumerate(factors):
            result[slots[min(max(i - extra, 0), len(slots) - 1)]] += (factor,)
    for position, factor in homeless:
        free = [i for i, axis in enumerate(result[:-1]) if not axis]
        if len(free) == 1 and factor.dim.root.role == "length":
            result[free[0]] = (factor,)  # one token may be moved by a view, and decoders do
        else:
            _attach(factor, position, factor in leads, starts, result)
    if len(shape) > 2 and not result[-2]:
        _name_single_head(space, result)
    for i, axis in enumerate(result):
        result[i] = axis or space.axis(1, "inserted")


def _attach(one: Factor, position: int, leads: bool, starts: list[int], result: list[Axis]) -> None:
    """Join a factor of size one to the neighbour that it most plausibly belongs with."""
    wide = [i for i in range(len(result)) if starts[i] != starts[i + 1]]
    before = next((i for i in reversed(wide) if starts[i] < position), None)
    after = next((i for i in wide if starts[i + 1] > position), None)
    if before is not None and after is not None:
        neighbour, is_last = result[after][0].dim.root, after == len(result) - 1
        if one.dim.root.role == "batch" and not neighbour.flags & DATA:
            leads = not is_last  # it is folded with heads, but never with features
        elif not (one.dim.root.flags | neighbour.flags) & DATA:
            leads = leads or is_last or neighbour.role != "head"
    place = after if after is not None and (leads or before is None) else before
    if place is not None:
        axis = result[place]
        ends = accumulate((factor.dim.size for factor in axis), mul)
        index = sum(starts[place] * end <= position for end in ends)
        result[place] = (*axis[:index], one, *axis[index:])


def _name_single_head(space: Space, result: list[Axis]) -> None:
    """A projection viewed as `1 width` is one head, if the caller's sizes have just one."""
    last = result[-1]
    if len(last) != 1 or last[0].dim.born != "weight" or last[0].dim.root.name is not None:
        return
    for role in ("heads", "kv_heads"):
        for name, size in space.sizes.items():
            if size == 1 and role_of(name) == role:
                head = space.named_dim(name, 0)
                width = space.dim(last[0].dim.size, "part", last[0].dim.root.flags)
                space.equations.append(Equation((last[0].dim,), ((head, width),)))
                result[-2:] = [(Factor(head),), (Factor(width),)]
                return
