"""Matrix products and einsum."""

from shapes.tracer.algebra.axes import (
    DATA,
    PARAMETER,
    WIDTH,
    Axis,
    Factor,
    Layout,
    Pair,
    factors_of,
    is_data,
    pair_in,
)
from shapes.tracer.algebra.space import Space
from shapes.tracer.graph import Op
from shapes.tracer.rules.elementwise import line_up
from shapes.tracer.rules.table import rule

_WITH_BIAS = ("addmm", "baddbmm", "addmv", "_addmm_activation")


@rule("math", f"mm bmm mv dot vdot _int_mm _scaled_mm {' '.join(_WITH_BIAS)}")
def matmul(space: Space, op: Op) -> Layout:
    has_bias = op.name in _WITH_BIAS
    left, right = op.inputs[has_bias].axes, op.inputs[has_bias + 1].axes
    inner = right[-2] if len(right) > 1 else right[0]
    op.summed = (space.meet(left[-1], inner),)
    if len(left) == 3:
        op.batched = (space.meet(left[0], right[0]),)
    rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else ()
    rows, columns = contract(
        space, (left, right), (left[-1], inner), (rows, columns), (left[:-2], right[:-2])
    )
    result = [*op.batched, *rows, *columns]
    if has_bias:
        line_up(space, result, op.source)
    return tuple(result)


def contract(
    space: Space,
    operands: tuple[Layout, Layout],
    summed: tuple[Axis, Axis],
    free: tuple[Layout, Layout],
    batched: tuple[Layout, Layout],
) -> tuple[Layout, Layout]:
    """Note what a product of two operands means, and return its rows and columns.

    Each argument has an entry for the left operand and one for the right.
    """
    for side in (1, 0):
        if _is_weight(operands[side], free[side]):
            if summed[1 - side] and len(free[side]) == 1 and len(free[side][0]) == 1:
                produced = free[side][0][0].dim
                produced.root.flags |= WIDTH
                space.projections.append((summed[1 - side], produced))
            return free
    for side in (0, 1):
        scores = pair_in(operands[side])
        keys = [factor for factor in summed[side] if factor.pair is scores]
        if scores is not None and keys and (scores.softmax is not None or is_data(keys)):
            scores.key_side, scores.values = keys[-1].side, factors_of(free[1 - side])
            return free
    if not (free[0] and free[1]):
        return free
    pair = Pair(
        space.op,
        (factors_of(free[0]), factors_of(free[1])),
        (factors_of(batched[0]), factors_of(batched[1])),
        summed[0],
    )
    space.pairs.append(pair)
    rows, columns = (
        tuple(tuple([Factor(factor.dim, pair, side) for factor in axis]) for axis in free[side])
        for side in (0, 1)
    )
    return rows, columns


def _is_weight(operand: Layout, free: Layout) -> bool:
    """Whether nothing in `operand` varies with the input."""
    has_weight_axis = False
    for axis in operand:
        for factor in axis:
            dim = factor.dim
            if dim.born != "repeat" and dim.root.flags & DATA and not dim.flags & PARAMETER:
                return False
            has_weight_axis = has_weight_axis or dim.born in ("weight", "outside", "declared")
    return has_weight_axis and not [factor for axis in free for factor in axis if factor.pair]


@rule("math", "_grouped_mm")
def grouped_matmul(space: Space, op: Op) -> Layout:
    left, right = op.inputs[0].axes, op.inputs[1].axes
    op.summed = (space.meet(left[-1], right[-2]),)
    if len(right) == 3 and len(op.inputs) > 2:
        space.meet(right[0], op.inputs[2].axes[0])
    space.projections.append((left[-1], right[-1][0].dim))
    return (*left[:-1], right[-1])


@rule("math", "_cdist_forward _euclidean_dist")
def distances(space: Space, op: Op) -> Layout:
    left, right = op.inputs[0].axes, op.inputs[1].axes
    op.summed = (space.meet(left[-1], right[-1]),)
    batch: list[Axis] = [()] * (len(op.shape) - 2)
    for operand in (left, right):
        line_up(space, batch, operand[:-2])
    return (*batch, left[-2], tuple(Factor(factor.dim) for factor in right[-2]))


@rule("math", "einsum")
def einsum(space: Space, op: Op) -> Layout:
    """From the equation: the kernels that einsum runs lose track of axes of size one."""
    terms, result = einsum_indices(op.args[0], [len(value.shape) for value in op.inputs])
    operands = [dict(zip(t, v.axes, strict=True)) for t, v in zip(terms, op.inputs, strict=True)]
    axes: dict[str, Axis] = {}
    for term, value in zip(terms, op.inputs, strict=True):
        for index, axis in zip(term, value.axes, strict=True):
            merged = [axes.get(index, ())]
            line_up(space, merged, (axis,))
            axes[index] = merged[0]
    summed = [index for index in axes if index not in result]
    shared = [i for i in result if len(terms) > 1 and all(i in term for term in terms)]
    op.summed = tuple(axes[index] for index in summed)
    op.batched = tuple(axes[index] for index in shared)
    if len(operands) == 2:
        left, right = operands
        own = [[i for i in result if i in operand and i not in shared] for operand in operands]
        free = contract(
            space,
            (op.inputs[0].axes, op.inputs[1].axes),
            (factors_of(_pick(left, summed)), factors_of(_pick(right, summed))),
            (_pick(left, own[0]), _pick(right, own[1])),
            (_pick(left, shared), _pick(right, shared)),
        )
        axes.update(zip(own[0] + own[1], free[0] + free[1], strict=True))
    return tuple(axes[index] for index in result)


def _pick(axes: dict[str, Axis], indices: list[str]) -> Layout:
    return tuple(axes[index] for index in indices if index in axes)


def einsum_indices(equation: str, ranks: list[int]) -> tuple[list[list[str]], list[str]]:
    """The index of each axis of each operand, and of the result. `...` becomes `.2`, `.1`."""
    inputs, arrow, output = equation.replace(" ", "").replace("...", ".").partition("->")
    terms = inputs.split(",")
    widths = [rank - len(term) + 1 for term, rank in zip(terms, ranks, strict=True)]
    if not arrow:
        once = sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1)
        output = "." * ("." in inputs) + "".join(once)
    widest = max((w for w, term in zip(widths, terms, strict=True) if "." in term), default=0)

    def spell(term: str, width: int) -> list[str]:
        before, dots, after = term.partition(".")
        return [*before, *(f".{i}" for i in range(width if dots else 0, 0, -1)), *after]

    return list(map(spell, terms, widths)), spell(output, widest)
