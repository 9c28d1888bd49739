"""What a file says of its tensors, each claim joined to the values that it may speak of."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from shapes.comments.notation import Shape, annotated_shape, shapes_in
from shapes.comments.observing import CallSeen, Execution, statement_alone_at
from shapes.common.source import Source, named_parameters
from shapes.tracer.graph import Op, Value


class Claim(NamedTuple):
    line: int  # where it is written
    about: int  # the first line of a statement, or that of a `def`
    shape: Shape
    is_annotation: bool = False
    is_above: bool = False  # on a line of its own
    is_inside: bool = False  # of a statement of several lines, so perhaps about a part of it
    position: int | None = None  # in a returned tuple


class Instance(NamedTuple):
    """A claim in one run of its line. It is true if one of the candidates fits."""

    claim: Claim
    candidates: list[Value]
    numbers: dict[str, int]
    is_direct: bool  # the candidates are just what it speaks of, so it can define a name


def claims_in(source: Source, known: Collection[str] = ()) -> list[Claim]:
    return sorted([*_comments(source, known), *_annotations(source)], key=lambda claim: claim.line)


def _comments(source: Source, known: Collection[str]) -> Iterator[Claim]:
    parameters = {
        argument.lineno: (node.lineno, argument.arg)
        for node in ast.walk(source.tree)
        if isinstance(node, ast.FunctionDef)
        for argument in named_parameters(node)
        if source.code(argument.lineno).startswith(argument.arg)
    }
    for line, comment in source.comments.items():
        if not (shapes := shapes_in(comment.text, known)):
            continue
        below = line
        while below in source.comments and not source.code(below):
            below += 1
        first, last = source.statement_lines(below)
        for shape in shapes:
            if line in parameters:
                about, name = parameters[line]
                yield Claim(line, about, shape._replace(subject=name))
            elif below == line or first < line:
                yield Claim(line, first, shape, is_inside=first < line < last or below != line)
            elif shape.is_alone or shape.subject:  # prose above a line may speak of anything
                if not _is_code(comment.text):
                    yield Claim(line, first, shape, is_above=True)


def _is_code(comment: str) -> bool:
    """A line that is commented out, with its own comment."""
    try:
        return isinstance(ast.parse(comment.lstrip("# ")).body[0], ast.Assign | ast.Return)
    except (SyntaxError, ValueError, IndexError):
        return False


def _annotations(source: Source) -> Iterator[Claim]:
    for node in ast.walk(source.tree):
        if isinstance(node, ast.FunctionDef):
            written = {each.arg: each.annotation for each in named_parameters(node)}
            for subject, annotation in (written | {"return": node.returns}).items():
                yield from _annotated(annotation, node.lineno, subject)
        elif isinstance(node, ast.AnnAssign) and node.value is not None:
            yield from _annotated(node.annotation, node.lineno, ast.unparse(node.target))


def _annotated(node: ast.expr | None, about: int, subject: str) -> Iterator[Claim]:
    match node:
        case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple(parts)) if subject == "return":
            for i, part in enumerate(parts):
                yield from (each._replace(position=i) for each in _annotated(part, about, subject))
        case ast.Subscript(_, ast.Tuple([array, ast.Constant(str(text))])):
            if "Tensor" in ast.unparse(array) and "Annotated" not in ast.unparse(node.value):
                shape = annotated_shape(text)._replace(subject=subject)
                yield Claim(node.lineno, about, shape, is_annotation=True)
        case ast.Subscript(ast.Name("Optional"), inner):
            yield from _annotated(inner, about, subject)
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            yield from _annotated(inner, about, subject)


class Instances:
    """Finds the runs of a file's claims."""

    def __init__(self, source: Source, claims: list[Claim], ops: list[Op]) -> None:
        self._source, self._ops = source, ops
        self._claims: dict[int, list[Claim]] = defaultdict(list)
        for claim in claims:
            self._claims[claim.about].append(claim)

    def of(self, call: CallSeen) -> Iterator[Instance]:
        """In the order that they ran, so a function's parameters come first and its result last."""
        on_signature = self._claims.get(call.line, ())
        for claim in on_signature:
            if values := call.arguments.get(claim.shape.subject or ""):
                yield Instance(claim, values, call.numbers, True)
        for previous, execution in zip([None, *call.executions], call.executions, strict=False):
            for claim in self._claims.get(execution.line, ()):
                candidates, is_direct = self._candidates(claim, execution, previous)
                if candidates:
                    yield Instance(claim, candidates, execution.numbers, is_direct)
        for claim in on_signature:
            value: Any = call.returned if claim.shape.subject == "return" else None
            if claim.position is not None:
                is_there = isinstance(value, tuple) and claim.position < len(value)
                value = value[claim.position] if is_there else None
            if value is not None and not isinstance(value, tuple):
                yield Instance(claim, [value], call.numbers, True)

    def _candidates(
        self, claim: Claim, execution: Execution, previous: Execution | None
    ) -> tuple[list[Value], bool]:
        results = [value for values in execution.results.values() for value in values]
        subject = claim.shape.subject
        if subject in execution.results or subject in execution.before:
            after, before = execution.results.get(subject, []), execution.before.get(subject, [])
            if claim.shape.is_operand or claim.is_above:
                return before + after + results * (not claim.shape.is_operand and not after), False
            return (after, True) if after else (before + results, False)
        if not results or (claim.is_above and subject):
            return [], False  # it may be about a list, a layer or a tensor elsewhere
        if claim.shape.is_operand or claim.is_inside or subject:
            return results + self._touched(execution), False
        if claim.shape.operands > 1 and (products := self._products(execution)):
            # `a @ b -> c` may speak of the product alone, which the line goes on to reshape.
            others = [each for each in products if each.shape not in [r.shape for r in results]]
            return results + others, not others
        if claim.is_above:
            earlier = previous.results.values() if previous else execution.before.values()
            read = self._read(execution) if not claim.shape.operands else []
            others = [] if claim.shape.operands else [v for each in earlier for v in each]
            return results + others + read, not others and not read
        return results, True

    def _read(self, execution: Execution) -> list[Value]:
        statement = statement_alone_at(self._source, execution.line)
        nodes = ast.walk(statement) if statement else ()
        names = [node.id for node in nodes if isinstance(node, ast.Name)]
        return [value for name in names for value in execution.before.get(name, ())]

    def _products(self, execution: Execution) -> list[Value]:
        """The result of each matmul, which is that of the last kernel at its place in the code."""
        ops = self._ops[execution.ops.start : execution.ops.stop]
        last = {op.site: op for op in ops}
        return [v for op in ops if op.name in ("mm", "bmm") for v in last[op.site].outputs]

    def _touched(self, execution: Execution) -> list[Value]:
        ops = self._ops[execution.ops.start : execution.ops.stop]
        return self._read(execution) + [v for op in ops for v in (*op.inputs, *op.outputs)]
