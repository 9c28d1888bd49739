"""Which lines are an answer's, and what their source alone says."""

import ast
import functools
from collections.abc import Container, Iterable

from shapes.common.bindings import Binding, bindings_of
from shapes.common.frames import owner_of
from shapes.common.source import Location, called_name, line_at, source_of
from shapes.practice.catalogue import LESSONS
from shapes.practice.grader.verdict import Citation

Lead = tuple[Location, str]  # a line to cite, with its note


@functools.lru_cache(maxsize=4096)
def is_answers(file: str) -> bool:
    """A kata's own checks and given helpers are never at fault."""
    return owner_of(file) == "user" and not file.startswith(str(LESSONS))


def cite(leads: Iterable[Lead]) -> tuple[Citation, ...]:
    return tuple(Citation(*at, line_at(*at), note) for at, note in distinct(leads))


def distinct(leads: Iterable[Lead]) -> list[Lead]:
    """Each of the answer's lines once, with its first note."""
    found: dict[Location, str] = {}
    for at, note in leads:
        if is_answers(at.file):
            found.setdefault(at, note)
    return list(found.items())


def bindings_at(at: Location) -> list[Binding]:
    """Where the variables that a line reads were set, the nearest first."""
    statement = source_of(at.file).statement(at.line)
    return bindings_of(statement, (at,)) if statement else []


def variables_of(lines: Iterable[Location], among: Container[Location]) -> list[Lead]:
    """The lines `among` those given that set what some lines read, the nearest first."""
    return [
        (binding.location, f"this sets {binding.name}")
        for at in lines
        for binding in bindings_at(at)
        if binding.location in among and not binding.is_argument
    ]


def function_around(at: Location) -> ast.FunctionDef | None:
    return function_in(source_of(at.file).tree, at.line)


def function_in(tree: ast.Module, line: int) -> ast.FunctionDef | None:
    return next((b for b in _blocks_around(tree, line) if isinstance(b, ast.FunctionDef)), None)


def loop_around(at: Location) -> list[Location]:
    """The first line of the innermost loop that holds `at`, if there is one."""
    blocks = _blocks_around(source_of(at.file).tree, at.line)
    return [Location(at.file, b.lineno) for b in blocks if isinstance(b, ast.For | ast.While)][:1]


@functools.lru_cache(maxsize=1024)
def _blocks_around(tree: ast.Module, line: int) -> list[ast.stmt]:
    """The innermost first."""
    statements = (each for each in ast.walk(tree) if isinstance(each, ast.stmt))
    return [each for each in statements if each.lineno < line <= (each.end_lineno or 0)][::-1]


def is_alias(at: Location) -> bool:
    """Whether a line only gives a variable a second name, as one does that has lost its step."""
    statement = source_of(at.file).statement(at.line)
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Name)


def is_routine(at: Location) -> bool:
    """Whether a line only builds a layer or names the sizes of a tensor, which is seldom wrong."""
    statement = source_of(at.file).statement(at.line)
    value = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
    match value:
        case ast.Attribute(_, "shape") | ast.Call(ast.Attribute(_, "size" | "__init__"), []):
            return True
    return called_name(value) in ("Linear", "LayerNorm", "Embedding", "Parameter", "ModuleList")
