"""Ops that show the same storage another way."""

from shapes.tracer.algebra.axes import Axis, Birth, Factor, Layout, is_data, size_of
from shapes.tracer.algebra.regroup import regroup
from shapes.tracer.algebra.slicing import equal_piece, take
from shapes.tracer.algebra.space import Space
from shapes.tracer.graph import Op
from shapes.tracer.rules.table import inserted, replaced, rule


@rule("view", "alias detach _conj _neg_view")
def same(space: Space, op: Op) -> Layout:
    return op.source


@rule("view", "view _unsafe_view _reshape_alias")
def view(space: Space, op: Op) -> Layout:
    source, shape, asked = op.inputs[0], op.shape, op.args[1]
    if shape == source.shape:
        return source.axes
    if 0 in shape:
        return tuple(space.axis(size, "unknown") for size in shape)
    if op.signature.overload == "dtype":
        return replaced(source.axes, -1, space.axis(shape[-1], "unknown"))
    return regroup(space, source.axes, shape, asked.index(-1) if -1 in asked else -1)


@rule("view", "permute")
def permute(space: Space, op: Op) -> Layout:
    source = op.source
    return tuple([source[i] for i in op.args[1]])


@rule("view", "t")
def reverse(space: Space, op: Op) -> Layout:
    return op.source[::-1]


@rule("view", "transpose")
def transpose(space: Space, op: Op) -> Layout:
    axes, (_, one, other) = list(op.source), op.args
    if axes:
        axes[one], axes[other] = axes[other], axes[one]
    return tuple(axes)


@rule("view", "unsqueeze")
def unsqueeze(space: Space, op: Op) -> Layout:
    return inserted(op.source, op.args[1], space.axis(1, "inserted"))


@rule("view", "squeeze")
def squeeze(space: Space, op: Op) -> Layout:
    rank = len(op.source)
    asked = op.arg("dim", range(rank))
    chosen = {i % max(rank, 1) for i in ([asked] if isinstance(asked, int) else asked)}
    return tuple(axis for i, axis in enumerate(op.source) if i not in chosen or size_of(axis) != 1)


@rule("view", "expand")
def expand(space: Space, op: Op) -> Layout:
    before, shape = op.inputs[0].shape, op.shape
    if before == shape:
        return op.source
    added = len(shape) - len(before)
    return tuple(
        op.source[i - added]
        if i >= added and before[i - added] == size
        else space.axis(size, "repeat")
        for i, size in enumerate(shape)
    )


@rule("view", "select")
def select(space: Space, op: Op) -> Layout:
    return replaced(op.source, op.args[1])


@rule("view", "unbind")
def unbind(space: Space, op: Op) -> Layout:
    return replaced(op.source, op.arg("dim"))


@rule("view", "slice")
def slice_(space: Space, op: Op) -> Layout:
    piece = take(space, op.source_axis(), op.arg("start"), op.arg("end"), op.arg("step"))
    return replaced(op.source, op.arg("dim"), piece)


@rule("view", "split unsafe_split split_with_sizes unsafe_split_with_sizes")
def split(space: Space, op: Op) -> Layout | list[Layout]:
    dim, axis = op.arg("dim"), op.source_axis()
    sizes = [output.shape[dim] for output in op.outputs]
    # Sizes that were listed one by one may be equal by chance.
    are_counts = "sizes" in op.name and len(axis) > 1 and is_data(axis[:1])
    may_be_chance = "sizes" in op.name and (len(axis) == 1 or are_counts)
    if len(sizes) > 1 and len(set(sizes)) == 1 and not may_be_chance:
        return replaced(op.source, dim, equal_piece(space, axis, len(sizes)))
    layouts, start = [], 0
    for size in sizes:
        piece = take(space, axis, start, start + size, is_count=are_counts)
        layouts.append(replaced(op.source, dim, piece))
        start += size
    return layouts


@rule("view", "diagonal")
def diagonal(space: Space, op: Op) -> Layout:
    source = op.source
    pair = [op.arg(name) % len(source) for name in ("dim1", "dim2")]
    whole = [source[i] for i in pair if size_of(source[i]) == op.shape[-1]]
    axis = whole[0] if whole else space.axis(op.shape[-1], "unknown")
    return (*(other for i, other in enumerate(source) if i not in pair), axis)


@rule("view", "unfold")
def unfold(space: Space, op: Op) -> Layout:
    _, dim, size, step = op.args
    axis, count = op.source[dim], op.shape[dim % len(op.source)]
    if step == size and count * size == size_of(axis):
        windows, window = regroup(space, (axis,), (count, size), inferred=0)
    else:
        window = space.axis(size, "made")
        windows = (
            space.total([axis], 1 - size, count) if step == 1 else space.axis(count, "unknown")
        )
    return (*replaced(op.source, dim, windows), window)


@rule("view", "view_as_real")
def view_as_real(space: Space, op: Op) -> Layout:
    return (*op.source, space.axis(2, "count"))


@rule("view", "view_as_complex")
def view_as_complex(space: Space, op: Op) -> Layout:
    for factor in op.source[-1]:
        space.unite(factor.dim, space.dim(factor.dim.size, "count"))
    return op.source[:-1]


@rule("view", "as_strided")
def as_strided(space: Space, op: Op) -> Layout:
    """Strides say which factors each new axis steps through."""
    wanted = list(zip(op.shape, op.outputs[0].strides, strict=True))
    before = zip(op.inputs[0].shape, op.inputs[0].strides, strict=True)
    if op.shape == op.inputs[0].shape and all(
        old == new or old[0] == 1 for old, new in zip(before, wanted, strict=True)
    ):
        return op.source
    at: dict[int, Factor] = {}  # by stride
    ones: list[tuple[int, Axis]] = []
    for axis, stride in zip(op.source, op.inputs[0].strides, strict=True):
        if size_of(axis) == 1:
            ones.append((stride, axis))
        for factor in reversed(axis):
            if factor.dim.size > 1 and stride:
                at.update(_divided(space, factor, stride, wanted))
            stride *= factor.dim.size
    layout: list[Axis] = []
    for size, stride in wanted:
        if size == 1:
            # Their strides may agree, and then only an unchanged count tells which is which.
            alike = [one for one in ones if one[0] == stride]
            is_sure = bool(alike) and len(alike) == wanted[len(layout) :].count((1, stride))
            if is_sure:
                ones.remove(alike[0])
            layout.append(alike[0][1] if is_sure else space.axis(1, "inserted"))
            continue
        found: Axis = ()
        while size_of(found) < size and (step := stride * size_of(found)) in at:
            found = (at[step], *found)
        born: Birth = "made" if stride else "repeat"
        layout.append(found if size_of(found) == size else space.axis(size, born))
    return tuple(layout)


def _divided(
    space: Space, factor: Factor, stride: int, wanted: list[tuple[int, int]]
) -> dict[int, Factor]:
    """`factor` by stride, in parts if the wanted axes tile it."""
    sizes = {step: size for size, step in wanted if size > 1}
    parts: dict[int, int] = {}
    step, end = stride, stride * factor.dim.size
    while step < end and step in sizes:
        parts[step] = sizes[step]
        step *= sizes[step]
    if step != end or len(parts) < 2:
        return {stride: factor}
    return dict(zip(reversed(parts), space.split(factor, [*reversed(parts.values())]), strict=True))
