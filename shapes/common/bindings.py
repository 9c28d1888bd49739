"""From an expression back to the lines that set its variables, read from the source alone.

A recorded run has no step for `past = k_cache.size(1)`, which makes no tensor. This finds such
lines: assignments, arguments in the callers, attributes set elsewhere in the class, and globals.
"""

import ast
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from shapes.common.source import Location, Source, called_name, named_parameters, source_of

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Scope = _Function | ast.ClassDef | ast.Module
_Stack = tuple[Location, ...]


@dataclass(frozen=True)
class Binding:
    name: str  # `past`, or `self.scale`
    location: Location
    value: ast.expr  # what was assigned, passed or looped over
    is_argument: bool  # passed by a caller
    through: "Binding | None"  # the binding whose value reads this name


def bindings_of(
    expression: ast.AST,
    stack: Sequence[Location],
    is_plain: Callable[[Location], bool] = lambda location: True,
) -> list[Binding]:
    """Where the variables of `expression` were set, and theirs in turn; the nearest first.

    `stack` is the expression's line, then its callers' lines. An assignment for which `is_plain`
    is false, such as one that made a tensor, is left out and not followed.
    """
    found: dict[tuple[str, Location], Binding] = {}
    waiting: deque[tuple[ast.AST, _Stack, Binding | None]] = deque()
    waiting.append((expression, tuple(stack), None))
    while waiting:
        reader, at, through = waiting.popleft()
        for name in names_read(reader):
            for value, where, is_argument in _sources(name, at):
                if (name, where[0]) not in found and (is_argument or is_plain(where[0])):
                    binding = Binding(name, where[0], value, is_argument, through)
                    found[name, where[0]] = binding
                    waiting.append((value, where, binding))
    return list(found.values())


def names_read(expression: ast.AST) -> list[str]:
    """Variables and attributes of `self`, but not those whose shape alone is read."""
    if variable := _variable(expression):
        return [variable]
    if reads_a_size(expression):
        return []
    parts = ast.iter_child_nodes(expression)
    return list(dict.fromkeys(name for part in parts for name in names_read(part)))


def reads_a_size(expression: ast.AST) -> bool:
    """True of `x.shape`, `x.shape[1]`, `x.size(1)` and `len(x)`."""
    if isinstance(expression, ast.Subscript):
        return reads_a_size(expression.value)
    is_shape = isinstance(expression, ast.Attribute) and expression.attr == "shape"
    return is_shape or called_name(expression) in ("size", "len")


def lines_reading(binding: Binding) -> set[Location]:
    """The lines of its function, or of its class for an attribute, that read the variable."""
    file, line = binding.location
    scopes = _scopes(source_of(file), line)
    is_attribute = binding.name.startswith("self.")
    scope = next((s for s in scopes if not is_attribute or isinstance(s, ast.ClassDef)), scopes[0])
    return {
        Location(file, node.lineno)
        for node in ast.walk(scope)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        if _variable(node) == binding.name
    }


def _sources(name: str, stack: _Stack) -> Iterator[tuple[ast.expr, _Stack, bool]]:
    file, line = stack[0]
    scopes = _scopes(source_of(file), line)
    if name.startswith("self."):
        classes = [scope for scope in scopes if isinstance(scope, ast.ClassDef)]
        for method in classes[0].body if classes else ():
            if isinstance(method, _Function):
                for statement, value in _assignments(method).get(name, ()):
                    yield value, (Location(file, statement.lineno),), False
        return
    for scope in scopes:
        assignments = _assignments(scope).get(name, [])
        reaching, is_covered = _reaching(assignments, scope, line)
        for statement, value in reaching if scope is scopes[0] else assignments:
            yield value, (Location(file, statement.lineno), *stack[1:]), False
        if isinstance(scope, _Function) and any(p.arg == name for p in named_parameters(scope)):
            if not is_covered:
                yield from _passed(name, scope, stack if scope is scopes[0] else stack[:1])
            return
        if assignments:
            return


def _reaching(
    assignments: list[tuple[ast.stmt, ast.expr]], scope: _Scope, line: int
) -> tuple[list[tuple[ast.stmt, ast.expr]], bool]:
    """Those whose value may be read at `line`, and whether one of them always runs before it."""
    loops = (each for each in _statements(scope) if isinstance(each, ast.For | ast.While))
    loop_end = max((loop.end_lineno or 0 for loop in loops if loop.lineno <= line), default=0)
    reaching = [each for each in assignments if line < each[0].lineno <= loop_end]
    for statement, value in reversed(assignments):
        if statement.lineno < line:
            reaching.append((statement, value))
            if statement in scope.body and not isinstance(statement, ast.AugAssign):
                return reaching, True
    return reaching, False


def _passed(
    name: str, function: _Function, stack: _Stack
) -> Iterator[tuple[ast.expr, _Stack, bool]]:
    """The argument that the caller gave for a parameter, or else its default."""
    positional = [p.arg for p in (*function.args.posonlyargs, *function.args.args)]
    statement = source_of(stack[1].file).statement(stack[1].line) if len(stack) > 1 else None
    calls = [n for n in ast.walk(statement) if isinstance(n, ast.Call)] if statement else []
    named = [call for call in calls if called_name(call) == function.name]
    was_passed = False
    # A module's `forward` is called under the module's name.
    for call in named or (calls if function.name in ("forward", "__call__") else []):
        given = dict(zip([p for p in positional if p != "self"], call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if name in given:
            was_passed = True
            yield given[name], stack[1:], True
    defaults = [
        *zip(reversed(positional), reversed(function.args.defaults), strict=False),
        *zip([p.arg for p in function.args.kwonlyargs], function.args.kw_defaults, strict=True),
    ]
    for parameter, default in defaults:
        if parameter == name and default is not None and not was_passed:
            yield default, (Location(stack[0].file, default.lineno),), False


@lru_cache(maxsize=1024)
def _scopes(source: Source, line: int) -> list[_Scope]:
    """The functions and classes around a line, innermost first, and last the module."""
    return [node for node in source.nodes_at(line) if isinstance(node, _Scope)][::-1]


@lru_cache(maxsize=1024)
def _assignments(scope: _Scope) -> dict[str, list[tuple[ast.stmt, ast.expr]]]:
    """By variable, in the order of their lines."""
    found: dict[str, list[tuple[ast.stmt, ast.expr]]] = {}
    for statement in _statements(scope):
        for name, value in _assigned(statement):
            found.setdefault(name, []).append((statement, value))
    return found


@lru_cache(maxsize=1024)
def _statements(scope: _Scope) -> list[ast.stmt]:
    """In the order of their lines, without those of inner functions and classes."""
    nodes: list[ast.AST] = list(scope.body)
    for node in nodes:
        if not isinstance(node, _Scope):
            nodes += [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr)]
    return sorted((node for node in nodes if isinstance(node, ast.stmt)), key=lambda n: n.lineno)


def _assigned(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _unpacked(target, value)
        case ast.AugAssign(target, _, value) | ast.For(target, value):
            yield from _unpacked(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _unpacked(target, value)
        case ast.Expr(
            ast.Call(ast.Attribute(_, "register_buffer"), [ast.Constant(name), value, *_])
        ):
            yield f"self.{name!s}", value


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Tuple | ast.List):
        parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        if len(parts) != len(target.elts):
            parts = [value] * len(target.elts)
        for each, part in zip(target.elts, parts, strict=True):
            yield from _unpacked(each, part)
    elif name := _variable(target):
        yield name, value


def _variable(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name("self"), attribute):
            return f"self.{attribute}"
    return None
