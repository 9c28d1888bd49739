"""An axis that happens to have size one, such as a decode step's query, stretched by another."""

from collections.abc import Iterator

from shapes.tracer.algebra.axes import Axis, has_role, pair_in
from shapes.tracer.checks.table import Complaint, NamedRun, check
from shapes.tracer.flow import downstream, is_elementwise, is_light, last_move
from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.reductions import SOFTMAXES


@check("size-one-stretched", about_layout=True, priority=2, causes=("mask-on-queries",))
def find(run: NamedRun) -> Iterator[Complaint]:
    for op in run.ops:
        if len(op.inputs) > 1 and op.outputs and is_elementwise(op):
            for value in op.inputs:
                if 1 in value.shape and value.shape != op.shape:
                    yield from _complaints(run, op, value)


def _complaints(run: NamedRun, op: Op, stretched: Value) -> Iterator[Complaint]:
    for other in op.inputs:
        if other is not stretched:
            for place in range(-min(len(stretched.shape), len(other.shape)), 0):
                if stretched.shape[place] == 1 < other.shape[place]:
                    if advice := _advice(op, stretched, other, place):
                        one, many = stretched.axes[place], other.axes[place]
                        yield Complaint(
                            op,
                            (op, last_move(other)),
                            f"Broadcasting stretches {_called(run, one)} to the "
                            f"{other.shape[place]} entries of {run.name(many)}. It runs only "
                            "because that axis has size 1 here, and the result has too many rows.",
                            advice,
                            (("operand", run.shape(stretched)), ("operand", run.shape(other))),
                        )


def _advice(op: Op, stretched: Value, other: Value, place: int) -> str | None:
    """None where the stretching may be meant."""
    one, many = stretched.axes[place], other.axes[place]
    scores = pair_in(stretched.axes)
    is_query = scores is not None and bool(scores.summed) and one[-1].pair is scores
    is_meant = one[0].dim.born in ("inserted", "kept") and not is_query
    if not is_meant and has_role(many, "batch"):
        if many[0].dim.root in {factor.dim.root for axis in stretched.axes for factor in axis}:
            return "Operands line up from the right. Insert axes with None: mask[:, None, None, :]."
    if is_query and any(use.name in SOFTMAXES for use in downstream(op.outputs[0], is_light)):
        return "Give the mask or bias one row, that of this query, and put its axes in place."
    return None


def _called(run: NamedRun, one: Axis) -> str:
    name = run.name(one)
    return "an axis of size 1" if name == "1" else f"{name} = 1"
