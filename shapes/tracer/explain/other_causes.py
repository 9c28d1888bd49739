"""Errors that are no clash of two axes: of dtypes, of indices, and Python's own about shapes."""

import ast
import re
from collections.abc import Callable

from shapes.common.bindings import bindings_of
from shapes.common.source import Location, called_name
from shapes.common.units import plural
from shapes.tracer.checks.table import NamedRun
from shapes.tracer.explain.failure import Cause, Failure, op_that_made
from shapes.tracer.flow import origin
from shapes.tracer.graph import Op, Value

_ABOUT_DTYPES = re.compile(
    r"dtype|scalar ?type|result type|same type|not implemented for '|must be (long|bool)"
    r"|boolean (mask|tensor)|Boolean-type|bool tensor|Input type",
    re.IGNORECASE,
)


def _shape_unpacked(run: NamedRun, failure: Failure) -> Cause | None:
    """`batch, seq = mask.shape`, and `x.shape[3]`."""
    value = failure.values[0]
    has = f"{failure.text_of(value)} has {plural(len(value.shape), 'axis', 'axes')}"
    match failure.node:
        case ast.Assign([ast.Tuple(names) | ast.List(names)], given) if _is_whole_shape(given):
            starred = sum(isinstance(name, ast.Starred) for name in names)
            count = f"{'at least ' * starred}{len(names) - starred}"
            what = f"{has}, but this line unpacks its shape into {count}."
        case ast.Subscript(given, index) if _is_whole_shape(given) and failure.kind is IndexError:
            what = f"{has}, so its shape has no entry {ast.unparse(index)}."
        case _:
            return None
    rank_set = origin(
        value, lambda op: any(len(v.shape) == len(op.shape) for v in op.inputs[:1])
    ).op
    earlier = (*_passed_at(failure), *([rank_set.site.location] if rank_set else []))
    return Cause("shape-unpack-error", what, "Check which tensor reaches this line.", earlier)


def _is_whole_shape(node: ast.expr) -> bool:
    is_size = isinstance(node, ast.Call) and called_name(node) == "size" and not node.args
    return is_size or (isinstance(node, ast.Attribute) and node.attr == "shape")


def _passed_at(failure: Failure) -> list[Location]:
    """The call that handed the operand to the function that raised."""
    operand = ast.parse(failure.operands[0][0], mode="eval").body
    nearest = bindings_of(operand, failure.stack)[:1]
    return [binding.location for binding in nearest if binding.is_argument]


def _index(run: NamedRun, failure: Failure) -> Cause | None:
    op = failure.op
    is_beyond = re.search(r"index (-?\d+ is )?out of (bounds|range)", failure.error)
    if op is None or not is_beyond or len(op.inputs) < 2 or not op.source:
        return None
    said = re.search(r"for dimension (\d+) with size (\d+)", failure.error)
    place = op.arg("dim", 0)
    if op.name.startswith(("index", "_index")) and "dim" not in op.signature.parameters:
        indexed = [i for i, index in enumerate(op.args[1]) if index is not None]
        fitting = [i for i in indexed if said and op.inputs[0].shape[i] == int(said[2])]
        if len(fitting) != 1:
            return None
        (place,) = fitting
    axis, indices = op.source[place], op.inputs[1]
    maker = origin(indices).op
    return Cause(
        "index-error",
        f"An index is beyond the entries of the axis that it picks from ({run.sized(axis)}).",
        "Check that the indices were made for this tensor, and not for a longer one.",
        (maker.site.location,) if maker else (),
        (axis,),
    )


def _dtype(run: NamedRun, failure: Failure) -> Cause | None:
    if not _ABOUT_DTYPES.search(failure.error.splitlines()[0]):
        return None
    dtypes = list(dict.fromkeys(value.dtype_name for value in failure.values))
    setters = [(op, value) for value in failure.values if (op := _dtype_set_by(value))]
    setters = [(op, value) for op, value in setters if op.site.location != failure.location]
    setters.sort(key=lambda setter: -setter[0].index)
    facts = [
        f" Line {failure.line_of(op.site.location)} made {failure.text_of(v)} {v.dtype_name}."
        for op, v in setters
    ]
    return Cause(
        "dtype-error",
        f"This line refuses the dtypes of its operands ({', '.join(dtypes)}).{''.join(facts[:2])}",
        f"torch says: {failure.error.splitlines()[0].partition(': ')[2]}",
        tuple(op.site.location for op, _ in setters[:2]),
    )


def _dtype_set_by(value: Value) -> Op | None:
    """The cast or the constructor that the dtype comes from; None if it came in with an input."""
    return op_that_made(value, lambda each: each.dtype == value.dtype)


OTHER_CAUSES: tuple[Callable[[NamedRun, Failure], Cause | None], ...] = (
    _shape_unpacked,
    _index,
    _dtype,
)
