"""Taking part of an axis, and putting axes end to end."""

from collections.abc import Iterator, Sequence
from math import prod

from shapes.tracer.algebra.axes import DATA, Axis, Birth, dims_of, has_role, is_blank, size_of
from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.naming import Names, Proposal
from shapes.tracer.algebra.space import Dims, Equation, Slice, Space


def take(
    space: Space,
    axis: Axis,
    start: int | None,
    stop: int | None,
    step: int = 1,
    is_count: bool = False,
) -> Axis:
    """`axis[start:stop:step]`. A count, as of an expert's tokens, fits a factor only by chance."""
    size = size_of(axis)
    kept = range(size)[start:stop:step]
    if len(kept) == size:
        return axis
    if len(axis) > 1 and kept and not is_count:
        inner = size_of(axis[1:])
        if step == 1 and inner > 1 and not (kept.start % inner or kept.stop % inner):
            outer = take(space, axis[:1], kept.start // inner, kept.stop // inner)
            return axis[1:] if size_of(outer) == 1 else outer + axis[1:]
        if step == axis[-1].dim.size and kept.start < step and len(kept) * step == size:
            return axis[:-1]
    whole = dims_of(axis)
    piece = space.dim(len(kept), "slice", axis[0].dim.root.flags & DATA)
    if len(axis) == 1 and has_role(axis, "length"):
        piece.role = "length"
    space.slices[piece] = Slice(whole, kept.start, kept.stop, step)
    # `x[1:]` and `x[:-1]` are a fixed number shorter. torch may hand over the latter's stop as a
    # positive number, and the first rows of a table could be any number, so tables are left out.
    is_table = not axis[0].dim.root.flags & DATA and axis[0].dim.born != "part"
    is_trimmed = size - len(kept) <= 2 < len(kept) + 1 and 2 * len(kept) != size and not is_table
    if step == 1 and (is_trimmed or (stop is not None and stop < 0 <= (start or 0))):
        space.equations.append(Equation(whole, ((piece,),), size - len(kept)))
    return (axis[-1].becomes(piece),)


def equal_piece(space: Space, axis: Axis, count: int) -> Axis:
    """One of `count` equal pieces of `axis`."""
    size = size_of(axis) // count
    if len(axis) > 1 or size < 2:
        return take(space, axis, 0, size)
    pieces, piece = space.split(axis[0], (count, size))
    pieces.dim.born = "count"
    return (piece,)


def join(space: Space, pieces: Sequence[Axis], count_born: Birth) -> Axis:
    """`pieces` end to end. Pieces that are all alike make a product, with their count outermost."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if whole := _reassembled(space, pieces):
        return tuple([first[-1].becomes(dim) for dim in whole])
    roots = [factor.dim.root for factor in first]
    if all(size_of(piece) == 1 and is_blank(piece[0]) for piece in pieces):
        return space.axis(len(pieces), count_born)
    if all([factor.dim.root for factor in piece] == roots for piece in pieces):
        return space.axis(len(pieces), count_born) + first
    return space.total(pieces, 0, sum(map(size_of, pieces)))


def _reassembled(space: Space, pieces: Sequence[Axis]) -> Dims:
    """The axis that `pieces` were all cut from, if together they make it up."""
    dims = [piece[0].dim for piece in pieces if len(piece) == 1]
    if len(dims) < len(pieces):
        return ()
    if dims[0] in space.siblings and len(set(dims)) == 1:
        whole, (count, *_) = space.siblings[dims[0]]
        return (whole,) if count.born == "count" and count.size == len(dims) else ()
    cuts = [space.slices[dim] for dim in dims if dim in space.slices]
    wholes = {tuple([dim.root for dim in cut.whole]) for cut in cuts}
    if len(cuts) < len(dims) or len(wholes) > 1 or any(cut.step != 1 for cut in cuts):
        return ()
    starts, stops = sorted(cut.start for cut in cuts), sorted(cut.stop for cut in cuts)
    is_tiled = [*starts, prod(dim.size for dim in cuts[0].whole)] == [0, *stops]
    return cuts[0].whole if is_tiled else ()


def tilings(names: Names) -> Iterator[Equation]:
    """Slices that cover an axis end to end add up to it."""
    for whole, pieces in names.slices_of.items():
        following = {start: (stop, piece) for (start, stop), piece in sorted(pieces.items())}
        position, chain = 0, []
        while position in following:
            position, piece = following[position]
            chain.append((piece,))
        # One token at a time says nothing about a length.
        if position == prod(dim.size for dim in whole) and all(p.size > 1 for (p,) in chain):
            yield Equation(whole, tuple(chain))


def by_offset(names: Names) -> Iterator[Proposal]:
    """An axis that was trimmed or padded by a few entries is `seq-1` or `seq+2`."""
    names.trust_offsets()
    return iter(())


def as_count_of_pieces(names: Names) -> Iterator[Proposal]:
    """`cat([a, b])` has two pieces whatever the sizes are."""
    for dim in names.unnamed():
        if dim.born == "count" and dim not in names.space.siblings:
            yield Proposal(dim, Expr.of(dim.size), "the code joins this many pieces")
