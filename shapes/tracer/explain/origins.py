"""From an axis that an op refused back to the step that gave it to the operand.

That a step made or moved the axis is a fact. Which of several such steps is at fault is not known,
so they are only put in the order in which a reader would do best to look.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shapes.common.bindings import Binding, bindings_of
from shapes.common.source import Location, expression_at, source_of
from shapes.tracer.algebra.axes import Axis, dims_of, size_of
from shapes.tracer.checks.table import NamedRun
from shapes.tracer.explain.failure import Failure
from shapes.tracer.flow import is_view
from shapes.tracer.graph import Op, Value

# In the order of looking: a move that took the wanted size away, a size that somebody wrote down,
# a size worked out from others, a layer's width, and any other move.
_WRONG_MOVE, _WRITTEN, _DERIVED, _LAYER, _MOVE = range(5)
_WRITTEN_DOWN = ("made", "range")
_SIZED_BY_AN_OP = (*_WRITTEN_DOWN, "repeat", "slice", "sum", "part")


class Origin(NamedTuple):
    rank: tuple[int, int]  # and among equals, the latest first
    sentence: str
    locations: tuple[Location, ...]


def origins_of(run: NamedRun, failure: Failure, axes: Sequence[Axis]) -> list[Origin]:
    operands = [*failure.values, *(failure.op.inputs if failure.op else ())]
    found: list[Origin] = []
    for axis in axes:
        holder = next((value for value in operands if axis in value.axes), None)
        if holder is not None:
            # With one axis refused, any other axis of its tensor may be the one that was wanted.
            others = {size_of(other) for other in axes if other is not axis}
            others = others or {
                size for value in operands if value is not holder for size in value.shape
            }
            has_wanted = any(size in others and size != size_of(axis) for size in holder.shape)
            found += _origins(run, failure, holder, axis, has_wanted)
    return sorted(dict.fromkeys(found), key=lambda origin: origin.rank)


def _origins(
    run: NamedRun, failure: Failure, value: Value, axis: Axis, has_wanted: bool
) -> Iterator[Origin]:
    name = run.names.text(axis)
    name = f"the axis of {size_of(axis)}" if name.startswith("?") or name.isdigit() else name
    move, maker = _history(run, failure, value, axis)
    if move is not None:
        sentence = f"Line {failure.line_of(move.site.location)} put {name} in that place."
        rank = _WRONG_MOVE if has_wanted else _MOVE
        yield Origin((rank, -move.index), sentence, (move.site.location,))
    # Joining axes, or copies of one, only passes their sizes on.
    pieces = [dim for dim in dims_of(axis) if dim.op >= 0 and dim.born in _SIZED_BY_AN_OP]
    piece = max(pieces, key=lambda dim: (dim.born in _WRITTEN_DOWN, dim.op), default=None)
    maker = run.ops[piece.op] if piece else maker
    if maker is not None:
        numbers = _lines_that_set_numbers(run, maker)[:1]
        sentence = f"Line {failure.line_of(maker.site.location)} gave {name} its size"
        sentence += f", from what line {failure.line_of(numbers[0])} set." if numbers else "."
        is_written = piece is not None and piece.born in _WRITTEN_DOWN
        rank = _WRITTEN if is_written else _LAYER if maker.summed else _DERIVED
        yield Origin((rank, -maker.index), sentence, (*numbers, maker.site.location))


def _history(
    run: NamedRun, failure: Failure, value: Value, axis: Axis
) -> tuple[Op | None, Op | None]:
    """The last op that moved the axis to where it is, and the op that made it."""
    dims, move, is_in_place = dims_of(axis), None, True
    place = value.axes.index(axis)
    while (op := value.op) is not None:
        # A matmul folds and unfolds its operands, so what counts is what went into the whole call.
        call = _ops_of_call(run, op)
        made = {output for part in call for output in part.outputs}
        holders = [
            (operand, i)
            for part in call
            for operand in part.inputs
            for i, other in enumerate(operand.axes)
            if operand not in made and dims_of(other) == dims and operand.kind != "weight"
        ]
        if not holders:
            return move, op
        from_right = place - len(value.shape)
        earlier, i = min(holders, key=lambda held: held[1] - len(held[0].shape) != from_right)
        is_moved = i - len(earlier.shape) != from_right
        is_own_line = op.site.location == failure.location
        if is_moved and is_in_place and all(map(is_view, call)) and not is_own_line:
            move = op
        is_in_place = is_in_place and not is_moved and not any(part.summed for part in call)
        value, place = earlier, i
    return move, None


def _ops_of_call(run: NamedRun, last: Op) -> Sequence[Op]:
    first = last.index
    while first and run.ops[first - 1].site is last.site:
        first -= 1
    return run.ops[first : last.index + 1]


def _lines_that_set_numbers(run: NamedRun, op: Op) -> list[Location]:
    """Lines such as `past = keys.size(1)`, which run no op and so have no step of their own."""
    expression = expression_at(op.site.code, op.site.offset)
    if expression is None:
        return []
    with_ops = {other.site.location for other in run.ops}
    bindings = bindings_of(expression, op.site.stack, lambda place: place not in with_ops)
    return [
        binding.location
        for binding in bindings
        if binding.location not in with_ops and _is_a_choice(binding)
    ]


def _is_a_choice(binding: Binding) -> bool:
    """`batch, seq, _ = x.shape` only names sizes, and an argument only passes one on."""
    statement = source_of(binding.location.file).statement(binding.location.line)
    is_unpacked = isinstance(binding.value, ast.Attribute) and binding.value.attr == "shape"
    return isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign) and not (
        is_unpacked or binding.is_argument
    )
