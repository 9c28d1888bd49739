"""Ops that keep or broadcast their operands' axes."""

from collections.abc import Sequence
from math import prod

from shapes.tracer.algebra.axes import Axis, Factor, Layout, Pair, pair_in, size_of
from shapes.tracer.algebra.space import Space
from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.buffers import follow_write
from shapes.tracer.rules.table import rule


@rule(
    "copy",
    "clone _to_copy _copy_from _pin_memory flip roll lift_fresh_copy _nested_tensor_from_mask",
)
@rule(
    "math",
    """tril triu cumsum cumprod cummax cummin logcumsumexp sort native_dropout renorm
    zero fill bernoulli uniform normal random exponential geometric cauchy log_normal poisson
    zeros_like ones_like empty_like full_like rand_like randn_like randint_like
    hardswish hardsigmoid hardtanh log_sigmoid_forward rrelu_with_noise isin bucketize""",
)
def like_first(space: Space, op: Op) -> Layout | list[Layout]:
    has_by_product = op.name in ("native_dropout", "log_sigmoid_forward")
    return [op.source] if has_by_product else op.source


@rule(
    "math",
    """<pointwise> where masked_fill floor_divide rsub complex polar _prelu_kernel gelu softplus
    elu leaky_relu mish threshold __and__ __or__ __xor__ __iand__ __ior__ __ixor__ __lshift__
    __rshift__ eq ne lt le gt ge""",
)
def elementwise(space: Space, op: Op) -> Layout:
    if len(op.inputs) == 1:
        return op.source
    return broadcast(space, op.inputs, op.shape)


@rule("copy", "copy")
def copy(space: Space, op: Op) -> Layout:
    result = broadcast(space, op.inputs, op.shape)
    follow_write(space, op, op.inputs[-1])
    return result


def broadcast(space: Space, operands: Sequence[Value], shape: tuple[int, ...]) -> Layout:
    """Line operands up from the right. The fullest one lends the result its identity."""
    main = operands[0]
    if main.shape != shape or main.kind == "bool" or operands[-1].shape == shape:
        full = [value for value in operands if value.shape == shape]
        main = full[0] if len(full) == 1 else max(full or operands, key=_fullness)
    result = [()] * (len(shape) - len(main.shape)) + list(main.axes)
    for operand in operands:
        if operand is not main and operand.axes is not main.axes:
            line_up(space, result, operand.axes)
    return tuple(result) if main.shape == shape else _tell_twins_apart(space, result)


def line_up(space: Space, result: list[Axis], layout: Layout) -> None:
    """Broadcast `layout` into `result`, in which `()` stands for an axis not yet seen."""
    for i, axis in enumerate(layout, len(result) - len(layout)):
        ours = result[i]
        if ours == axis:
            continue
        size, our_size = size_of(axis), size_of(ours)
        if not ours or (our_size == 1 and size != 1):
            result[i] = axis
        elif size == our_size:
            result[i] = space.meet(ours, axis)
            _follow(axis[-1], result[i][-1])


def _follow(factor: Factor, leader: Factor) -> None:
    """A mask's axis is the query's or the key's according to where it lands on the scores."""
    is_older = factor.pair is None or (leader.pair is not None and not factor.pair.summed)
    if factor.follows is None and leader.follows is None and factor is not leader and is_older:
        factor.follows = leader


def _fullness(value: Value) -> tuple[bool, bool, bool, int]:
    """Scores before masks, and then the larger before the smaller."""
    pair = pair_in(value.axes)
    return bool(pair and pair.summed), value.kind != "bool", pair is not None, prod(value.shape)


def _tell_twins_apart(space: Space, axes: list[Axis]) -> Layout:
    """`x[:, None] - x` has one dim twice: as its rows, and as its columns."""
    seen: dict[object, int] = {}
    for i, axis in enumerate(axes):
        if len(axis) == 1 and axis[0].dim.size > 1:
            first = seen.setdefault(axis[0].dim.root, i)
            row = axes[first][0]
            is_paired = (
                row.pair is not None and row.pair is axis[0].pair and row.side != axis[0].side
            )
            if first != i and not is_paired:
                pair = Pair(space.op, (axes[first], axis))
                space.pairs.append(pair)
                axes[first], axes[i] = (Factor(row.dim, pair, 0),), (Factor(axis[0].dim, pair, 1),)
    return tuple(axes)
