"""How a tensor differs from the one that belongs in its place, in the names of its axes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor

from shapes.experiments.diff.numbers import MASKED, numbers_of
from shapes.experiments.diff.results import Order, Picture
from shapes.experiments.diff.stand_ins import differing
from shapes.experiments.fixes import Symptom

_MAX_ROWS, _MAX_COLUMNS = 16, 32
_MAX_ORDERED = 256


@dataclass(frozen=True)
class Description:
    sentence: str
    pattern: Symptom | None = None
    order: Order | None = None
    picture: Picture | None = None
    numbers: tuple[float, ...] = ()
    is_scaled: bool = False
    is_vague: bool = False  # it only says where the values differ


@dataclass(frozen=True)
class _Pair:
    have: Tensor
    want: Tensor
    wrong: Tensor
    axes: tuple[str, ...]
    tolerance: float

    def are_equal(self, have: Tensor, want: Tensor) -> bool:
        return not differing(have, want, self.tolerance).any()


def describe(
    have: Tensor,
    want: Tensor,
    labels: Sequence[str],
    tolerance: float,
    relevant: Tensor | None = None,
) -> Description | None:
    """`labels` are the names of the axes of `have`, empty where unknown. None if they are equal."""
    if have.shape != want.shape:
        return Description(
            f"Its shape is {shape_text(have.shape, labels)}, not {tuple(want.shape)}.", "shape"
        )
    have, want = have.detach().cpu(), want.detach().cpu()
    if have.is_complex() != want.is_complex():
        return None
    wrong = differing(have, want, tolerance)
    if not wrong.any():
        return None
    axes = tuple(
        label if _is_name(label) and labels.count(label) == 1 else f"axis {number}"
        for number, label in enumerate(labels)
    )
    pair = _Pair(have, want, wrong, axes, tolerance)
    if relevant is not None and _is_junk(wrong, relevant):
        if scaled := _scaled(pair):  # it changes all entries too, but for those near zero
            return scaled
        have = torch.where(relevant, have, want.to(have.dtype))
        pair = _Pair(have, want, differing(have, want, tolerance), axes, tolerance)
    return next(filter(None, (way(pair) for way in _WAYS)))


def shape_text(shape: Sequence[int], labels: Sequence[str]) -> str:
    sized = [
        f"{name}={n}" if _is_name(name) else str(n) for name, n in zip(labels, shape, strict=True)
    ]
    return f"({', '.join(sized)})"


def _is_name(label: str) -> bool:
    return any(map(str.isalpha, label))  # and not just numbers, as in 3*3


def _is_junk(wrong: Tensor, relevant: Tensor) -> bool:
    """Whether all that bears on nothing differs, as at padding, and the rest only in part."""
    if relevant.shape != wrong.shape or not wrong[relevant].any():
        return False
    return bool(wrong[~relevant].all()) and not wrong[relevant].all()


def _not_finite(pair: _Pair) -> Description | None:
    broken = pair.wrong & (pair.have.isnan() | (pair.have == torch.inf))
    if not broken.any():
        return None
    word = "NaN" if pair.have[broken].isnan().all() else "infinite or NaN"
    if broken.numel() == 1:
        return Description(f"It is {word}.")
    return Description(
        f"It is {word} {_where(broken, pair.axes)}.",
        "positions",
        picture=picture(broken, pair.axes),
    )


def _inverted(pair: _Pair) -> Description | None:
    if pair.have.dtype is torch.bool and pair.wrong.all():
        return Description("The next steps need the opposite of this mask.")
    return None


def _scaled(pair: _Pair) -> Description | None:
    if (
        not (pair.have.is_floating_point() or pair.have.dtype is torch.long)
        or pair.have.numel() < 3
    ):
        return None
    have, want = pair.have.double(), pair.want.double()
    usable = (want > MASKED) & (have > MASKED) & want.isfinite()
    if want[usable].unique().numel() < 3:
        return None
    largest = want.abs().masked_fill(~usable, 0).argmax()
    factor = (have.flatten()[largest] / want.flatten()[largest]).item()
    scaled = torch.where(usable, want * factor, want)
    if abs(factor - 1) > 0.01:  # the reference's may be masked already, and mine only later
        scaled = torch.where(want <= MASKED, have, scaled)
    if factor and pair.are_equal(have, scaled):
        if abs(factor + 1) < 1e-4:
            return Description("Every entry has the opposite sign.", "factor")
        inverse = f" (1/{1 / factor:.4g})" if abs(factor) < 0.9 else ""
        sentence = f"It is the right tensor times a constant factor, {factor:.6g}{inverse}."
        return Description(sentence, "factor", numbers=(factor, 1 / factor), is_scaled=True)
    offset = (have - want)[usable].mean().item()
    if pair.are_equal(have, torch.where(usable, want + offset, want)):
        return Description(
            f"It is the right tensor plus a constant, {offset:.4g}.", numbers=(offset,)
        )
    return None


def _swapped(pair: _Pair) -> Description | None:
    for a, b in combinations(range(pair.have.dim()), 2):
        if pair.have.shape[a] == pair.have.shape[b]:
            if pair.are_equal(pair.have.transpose(a, b), pair.want):
                sentence = (
                    f"It has the right numbers, with {pair.axes[a]} and {pair.axes[b]} swapped."
                )
                return Description(sentence, "order")
    return None


def _reordered(pair: _Pair) -> Description | None:
    if pair.have.dtype is torch.bool and pair.have.dim() < 3:
        return None  # the rows of any triangle are those of another, which says nothing
    for axis, size in enumerate(pair.have.shape):
        if not 1 < size <= _MAX_ORDERED or pair.have.numel() < 2 * size:
            continue
        mine, theirs = _slices(pair, axis)
        found = [number for number in mine if number is not None]
        if len(found) < max(size - 2, 2) or len(set(theirs)) < 2:
            continue
        order, name = Order(pair.axes[axis], mine, theirs), pair.axes[axis]
        if len(found) == size and sorted(found) == sorted(theirs):
            return Description(
                f"It has the right numbers, in another order along {name}:", "order", order
            )
        is_moved = any(own not in (None, right) for own, right in zip(mine, theirs, strict=True))
        if is_moved and pair.have.is_floating_point() and (pair.have > MASKED).all():
            return Description(
                f"It takes its entries from other positions along {name}:", "order", order
            )
    return None


def _slices(pair: _Pair, axis: int) -> tuple[tuple[int | None, ...], tuple[int, ...]]:
    """The slices of each along an axis, numbered by their first appearance in the right tensor."""
    have, want = (t.movedim(axis, 0).flatten(1) for t in (pair.have, pair.want))
    step = max(1, have.shape[1] // 512) | 1
    have, want = have[:, ::step], want[:, ::step]

    def first_equal(rows: Tensor) -> list[int | None]:
        found = []
        for row in rows:
            equal = (~differing(row.expand_as(want), want, pair.tolerance).any(1)).nonzero()
            found.append(int(equal[0]) if len(equal) else None)
            if found.count(None) > 2:
                break
        return found

    mine = first_equal(have)
    if mine.count(None) > 2:
        return (), ()
    theirs = [index or 0 for index in first_equal(want)]
    numbers = {index: number for number, index in enumerate(dict.fromkeys(theirs))}
    rebuilt = pair.want.index_select(axis, torch.tensor([index or 0 for index in mine]))
    known = torch.tensor([i for i, index in enumerate(mine) if index is not None], dtype=torch.long)
    if not pair.are_equal(pair.have.index_select(axis, known), rebuilt.index_select(axis, known)):
        return (), ()
    return tuple(None if i is None else numbers[i] for i in mine), tuple(numbers[i] for i in theirs)


def _scrambled(pair: _Pair) -> Description | None:
    if not pair.have.is_floating_point() or len(numbers_of(pair.want)) < 4:
        return None
    if pair.are_equal(pair.have.flatten().sort().values, pair.want.flatten().sort().values):
        return Description(
            "It has the right numbers in the wrong places, mixed across its axes.", "order"
        )
    return None


def _masked_otherwise(pair: _Pair) -> Description | None:
    if not pair.have.is_floating_point():
        return None
    mine, theirs = pair.have <= MASKED, pair.want <= MASKED
    if not torch.equal(mine != theirs, pair.wrong):
        return None
    parts = [
        f"{verb} {_where(where, pair.axes)}"
        for where, verb in (
            (theirs & ~mine, "is not masked, but should be,"),
            (mine & ~theirs, "is as low as if masked, but should not be,"),
        )
        if where.any()
    ]
    return Description(
        f"It {', and '.join(parts)}.", "positions", picture=picture(pair.wrong, pair.axes)
    )


def _other_values(pair: _Pair) -> Description:
    have, want, wrong = pair.have, pair.want, pair.wrong
    if have.numel() == 1:
        return Description(f"It is {have.item():.6g}, not {want.item():.6g}.")
    size = ""
    if have.is_floating_point() and (have[wrong] > MASKED).all() and (want[wrong] > MASKED).all():
        most = (have - want)[wrong].abs().max().item()
        size = f", by up to {most:,.0f}" if 100 <= most < 1e6 else f", by up to {most:.2g}"
    if wrong.float().mean() > 0.97 and not _whole_positions(wrong, pair.axes):
        share = "Every entry" if wrong.all() else "Nearly every entry"
        return Description(f"{share} differs{size}.", is_vague=True)
    only = "only " if wrong.float().mean() <= 0.5 else ""
    sentence = f"It differs {only}{_where(wrong, pair.axes)}{size}."
    return Description(sentence, "positions", picture=picture(wrong, pair.axes), is_vague=True)


_WAYS: tuple[Callable[[_Pair], Description | None], ...] = (
    _not_finite,
    _inverted,
    _scaled,
    _swapped,
    _reordered,
    _scrambled,
    _masked_otherwise,
    _other_values,
)


def _where(wrong: Tensor, axes: Sequence[str]) -> str:
    count = f"at {int(wrong.sum()):,} of {wrong.numel():,} entries"
    positions = _whole_positions(wrong, axes)
    return f"{count} ({'; '.join(positions)})" if positions else count


def _whole_positions(wrong: Tensor, axes: Sequence[str]) -> list[str]:
    """`seq 1 to 10`, for each axis along which the wrong entries lie in one stretch, not all."""
    found = []
    for axis, size in enumerate(wrong.shape):
        at = wrong.movedim(axis, 0).reshape(size, -1).any(1).nonzero().flatten().tolist()
        if 0 < len(at) < size and at[-1] - at[0] + 1 == len(at):
            name = f"{axes[axis]}:" if axes[axis][-1].isdigit() else axes[axis]
            found.append(f"{name} {at[0]}" + f" to {at[-1]}" * (len(at) > 1))
    return found


def picture(wrong: Tensor, axes: Sequence[str]) -> Picture | None:
    """Over the two axes that tell most about where the wrong entries are."""
    shares = wrong.float()
    long = [axis for axis, size in enumerate(wrong.shape) if size > 1]

    def over(*kept: int) -> Tensor:
        others = [axis for axis in range(wrong.dim()) if axis not in kept]
        return shares.mean(others) if others else shares

    if not long or wrong.all():
        return None
    if len(long) == 1:
        rows, columns, grid = "", axes[long[0]], shares.reshape(1, -1)
    else:
        # Later axes win a tie: queries and keys show more than batch and heads.
        a, b = max(
            combinations(long, 2),
            key=lambda p: (round(over(*p).var(correction=0).item(), 5), -over(*p).numel()),
        )
        rows, columns, grid = axes[a], axes[b], over(a, b)
    steps = (-(-grid.shape[0] // _MAX_ROWS), -(-grid.shape[1] // _MAX_COLUMNS))
    grid = torch.nn.functional.avg_pool2d(grid[None], steps, ceil_mode=True)[0]
    return Picture(rows, columns, tuple(map(tuple, grid.tolist())), steps)
