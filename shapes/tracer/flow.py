"""Short walks over the record, shared by the checks and the explanations of errors."""

from collections.abc import Callable, Iterator
from itertools import islice

from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.attention import FUSED_ATTENTION, fused_mask
from shapes.tracer.rules.elementwise import copy, elementwise
from shapes.tracer.rules.reductions import reduce
from shapes.tracer.rules.table import rule_for
from shapes.tracer.symptoms import BLOCKED

_REACH = 48  # ops in one walk, so that checking stays linear in the length of a run


def is_view(op: Op) -> bool:
    rule = rule_for(op.signature)
    return rule is not None and rule.kind == "view"


def only_moves(op: Op) -> bool:
    """The same numbers, perhaps in another place or dtype."""
    return op.name in ("clone", "_to_copy", "repeat") or is_view(op)


def is_elementwise(op: Op) -> bool:
    rule = rule_for(op.signature)
    return op.signature.is_pointwise or (rule is not None and rule.axes in (elementwise, copy))


def keeps_axes(op: Op) -> bool:
    return is_elementwise(op) or op.name == "_to_copy"


def is_light(op: Op) -> bool:
    """It mixes nothing along an axis."""
    return only_moves(op) or is_elementwise(op)


def is_reduction(op: Op) -> bool:
    rule = rule_for(op.signature)
    return rule is not None and rule.axes is reduce and op.signature.overload != "other"


def upstream(value: Value, through: Callable[[Op], bool]) -> Iterator[Op]:
    """The ops that led to `value`, nearest first, going on past those that `through` accepts."""
    found = [value.op] if value.op else []
    for op in islice(found, _REACH):
        yield op
        if through(op):
            found += [v.op for v in op.inputs if v.op is not None and v.op not in found]


def downstream(value: Value, through: Callable[[Op], bool]) -> Iterator[Op]:
    found = value.uses[:_REACH]
    for op in islice(found, _REACH):
        yield op
        if through(op):
            found += [use for v in op.outputs for use in v.uses[:_REACH] if use not in found]


def origin(value: Value, through: Callable[[Op], bool] = only_moves) -> Value:
    """`value` before the run of ops that `through` accepts."""
    for _ in range(_REACH):
        if value.op is None or not value.op.inputs or not through(value.op):
            break
        value = value.op.inputs[0]
    return value


def as_written(op: Op, value: Value) -> Value:
    """An operand of `op` as the user passed it, before torch expanded or folded it."""
    return origin(value, lambda earlier: earlier.site is op.site and only_moves(earlier))


def last_move(value: Value) -> Op | None:
    """The view with which the user put the axes of `value` where they are."""
    op = origin(value, keeps_axes).op
    if op is None or not is_view(op):
        return None
    before = as_written(op, op.inputs[0]).op
    return None if before is not None and before.site is op.site else op  # a matmul's own


def dropping_reduction(value: Value) -> Op | None:
    """The reduction without keepdim that gave `value` its axes."""
    op = origin(value, keeps_axes).op
    return op if op and is_reduction(op) and len(op.shape) < len(op.source) else None


def blocks(op: Op) -> bool:
    """Whether `op` writes the very negative number that masks a score."""
    for arg in op.args:
        if isinstance(arg, Value) and (not arg.shape or (arg.op and arg.op.name == "full_like")):
            maker = origin(arg).op
            is_literal = maker is not None and maker.name == "lift_fresh"  # its value is unseen
            if maker and (blocks(maker) or (is_literal and op.name in ("where", "masked_fill"))):
                return True
        elif type(arg) in (int, float) and arg <= BLOCKED:
            return True
    return False


def scores_or_mask(softmax: Op) -> Value | None:
    """The tensor that holds the masking of a softmax or a fused attention."""
    return fused_mask(softmax) if softmax.name in FUSED_ATTENTION else softmax.inputs[0]


def _on_the_way_to(softmax: Op) -> Iterator[Op]:
    if start := scores_or_mask(softmax):
        yield from upstream(start, lambda op: is_light(op) or op.name == "baddbmm")


def masking_op(softmax: Op) -> Op | None:
    """The op that masked the scores of `softmax`."""
    return next(filter(blocks, _on_the_way_to(softmax)), None)


def mask_maker(softmax: Op) -> Op | None:
    """The op that gave the mask its pattern: a triangle, a comparison, or a cut from a table."""
    for op in _on_the_way_to(softmax):
        is_comparison = op.name in ("lt", "le", "gt", "ge") and len(op.inputs) == 2
        is_cut = op.name == "slice" and op.shape != op.inputs[0].shape
        if op.name in ("tril", "triu") or is_comparison or is_cut:
            return op
    return None
