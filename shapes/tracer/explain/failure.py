"""What failed: the user's line, and the tensors that it was working on.

torch raises some errors before any op is dispatched, so the operands are found from the source of
the failing expression. Nothing in that source is run again.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType, TracebackType
from typing import Any, NamedTuple

from torch import Tensor

from shapes.common.bindings import reads_a_size
from shapes.common.errors import error_text
from shapes.common.frames import look_up, raised_at
from shapes.common.source import Location, Span, called_name, expression_at, line_title, source_of
from shapes.tracer.algebra.axes import Axis
from shapes.tracer.graph import Op, Value
from shapes.tracer.stack import WRAPPER, describe_code

_RECENT = 200  # ops to search for the parts of one expression


@dataclass(frozen=True)
class Failure:
    location: Location
    name: str  # the function called or the op that raised; "" for an arithmetic operator
    operands: tuple[tuple[str, Value], ...]  # with their source text
    op: Op | None  # the op that raised, if one was reached
    literals: tuple[Any, ...]  # the call's constant arguments
    error: str
    kind: type[BaseException]
    node: ast.AST | None  # the expression that raised, or the assignment that could not unpack
    stack: tuple[Location, ...]  # its line, then its callers'

    @property
    def values(self) -> list[Value]:
        return [value for _, value in self.operands]

    def line_of(self, location: Location) -> str:
        return line_title(location, self.location)

    def text_of(self, value: Value) -> str:
        return next((text for text, own in self.operands if own is value), "the operand")


class Cause(NamedTuple):
    check: str
    what: str
    advice: str = ""
    earlier: tuple[Location, ...] = ()  # lines that prepared the error
    axes: tuple[Axis, ...] = ()  # those refused, to be followed back


@dataclass(frozen=True)
class Explanation:
    check: str
    what: str
    advice: str
    locations: tuple[Location, ...]
    shown: tuple[tuple[str, str], ...]
    operands: tuple[Value, ...]
    is_about_shape: bool


def find_failure(
    error: BaseException, ops: Sequence[Op], failed: Op | None, value_of: Callable[[Tensor], Value]
) -> Failure | None:
    """None if the error has nothing to do with tensors."""
    last = _last_user_entry(error.__traceback__)
    if last is None:
        return None
    frame = last.tb_frame
    node = expression_at(frame.f_code, last.tb_lasti)
    statement = source_of(frame.f_code.co_filename).statement(last.tb_lineno)
    is_unpacking = isinstance(node, ast.Tuple | ast.List) and isinstance(node.ctx, ast.Store)
    if is_unpacking or (isinstance(statement, ast.Assert) and isinstance(error, AssertionError)):
        node = statement
    operands: list[tuple[str, Value]] = []
    for part in _operands(node):
        result = _result_of(part, frame, ops)
        found = [result] if result else map(value_of, _tensors(look_up(part, frame)))
        operands += [(ast.unparse(part), value) for value in found]
    if failed is not None:
        own = [op for op in ops[-_RECENT:] if op.site is failed.site]
        known = {value for op in own for part in op.parts or [op] for value in part.outputs}
        known |= {value for _, value in operands}
        for value in dict.fromkeys(value for op in (*own, failed) for value in op.inputs):
            if value not in known and value.shape and len(operands) < 5:
                operands.append(("parameter" if value.kind == "weight" else "operand", value))
    if not operands:
        return None
    arguments = node.args if isinstance(node, ast.Call) else []
    return Failure(
        Location(frame.f_code.co_filename, last.tb_lineno),
        _called(node),
        tuple(operands),
        failed,
        tuple(a.value for a in arguments if isinstance(a, ast.Constant)),
        error_text(error),
        type(error),
        node,
        raised_at(error),
    )


def op_that_made(value: Value, has_trait: Callable[[Value], bool]) -> Op | None:
    """The op that gave `value` a trait which its operands lack; None if an input brought it."""
    while (op := value.op) is not None:
        if (earlier := next(filter(has_trait, op.inputs), None)) is None:
            return op
        value = earlier
    return None


def _last_user_entry(entry: TracebackType | None) -> TracebackType | None:
    last = None
    while entry is not None:
        if describe_code(entry.tb_frame.f_code).kind <= WRAPPER:
            last = entry
        entry = entry.tb_next
    return last


def _called(node: ast.AST | None) -> str:
    match node:
        case ast.BinOp(op=operator) | ast.AugAssign(op=operator):
            return "matmul" if isinstance(operator, ast.MatMult) else ""
        case ast.Compare():
            return ""
    return called_name(node) or "?"


def _operands(node: ast.AST | None) -> Iterator[ast.expr]:
    match node:
        case ast.Assign(_, value) if reads_a_size(value):
            yield from _measured(value)
        case ast.Assign(_, value):
            yield from (value, *_operands(value))
        case ast.Assert(value):
            yield from _measured(value)
        case ast.Subscript(value) if reads_a_size(value):
            yield from _measured(value)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            yield from (left, right)
        case ast.Compare(left, _, others):
            yield from (left, *others)
        case ast.Subscript(value, index):
            yield from (value, *getattr(index, "elts", [index]))
        case ast.Call(function, arguments, keywords):
            if isinstance(function, ast.Attribute):
                yield function.value
            for argument in (*arguments, *(keyword.value for keyword in keywords)):
                yield from getattr(argument, "elts", [argument])


def _measured(node: ast.expr) -> Iterator[ast.expr]:
    """The tensors whose sizes `node` reads."""
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute) and part.attr in ("shape", "size", "ndim", "dim"):
            yield part.value


def _result_of(node: ast.expr, frame: FrameType, ops: Sequence[Op]) -> Value | None:
    """The tensor that a part of the failing expression has just produced."""
    if isinstance(node, ast.Name | ast.Constant):
        return None
    for op in reversed(ops[-_RECENT:]):
        if op.site.code is frame.f_code and len(op.outputs) == 1:
            if op.site.span == Span.of(node):
                return op.outputs[0]
    return None


def _tensors(thing: Any) -> list[Tensor]:
    items = thing[:5] if isinstance(thing, list | tuple) else [thing]
    return [item for item in items if isinstance(item, Tensor)]
