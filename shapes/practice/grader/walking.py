"""Which lines of an answer ran, and what each set: tensors, arrays or plain numbers."""

import ast
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

import numpy as np
from torch import Tensor

from shapes.common.source import Location, Source, source_of
from shapes.experiments.diff.numbers import MASKED, Array
from shapes.experiments.values import is_ordinary
from shapes.practice.grader.lines import Lead, bindings_at, is_answers, loop_around

_MAX_VALUES, _MAX_ENTRIES = 400, 2**15
_PLAIN = int | float | slice


@dataclass(frozen=True, eq=False)
class Setting:
    """One value that a statement gave to a variable, or returned."""

    at: Location
    name: str
    entries: Array
    is_plain: bool  # numbers of Python's own, of which no recorded step shows anything
    is_old: bool  # the very tensor that an earlier line set, so that this one did nothing

    @property
    def has_fractions(self) -> bool:
        return bool((self.entries != self.entries.round()).any())


@dataclass(frozen=True)
class Walk:
    lines: tuple[Location, ...]  # of every function of the answer's that was called
    returned_at: Location | None  # by the last of them to return
    settings: tuple[Setting, ...]

    @property
    def lacks_return(self) -> bool:
        at = self.returned_at
        statement = source_of(at.file).statement(at.line) if at else None
        code = source_of(at.file).code(at.line) if at else ""
        return not (isinstance(statement, ast.Return | None) or "lambda" in code)

    @property
    def ending(self) -> list[Lead]:
        """The return, and the last `if` above it."""
        if (at := self.returned_at) is None:
            return []
        earlier = (each for each in self.lines if each.file == at.file and each <= at)
        tests = [e for e in earlier if isinstance(source_of(e.file).statement(e.line), ast.If)]
        branch = [(max(tests), "this test leads there")] if tests else []
        return [(at, "the result is returned here"), *branch]

    def leading_to(self, at: Location) -> set[Location]:
        """The lines that set or write into the variables that a line reads, and theirs in turn."""
        bindings = bindings_at(at)
        names, loop = {binding.name for binding in bindings}, loop_around(at)
        writers = {each.at for each in self.settings if each.name in names}
        earlier = {each for each in writers if each < at or (loop and loop_around(each) == loop)}
        return {*earlier, *(binding.location for binding in bindings)} - {at}


def walk(action: Callable[[], Any]) -> Walk:
    codes: dict[CodeType, None] = {}
    settings: list[Setting] = []
    running: dict[FrameType, ast.stmt | None] = {}
    tensors: dict[int, Tensor] = {}  # kept, so that no id is used twice
    returned_at = None

    def note(frame: FrameType, event: str, returned: Any) -> Any:
        nonlocal returned_at
        code, file = frame.f_code, frame.f_code.co_filename
        if file == "<string>" or not is_answers(file):  # the former is a dataclass's code
            return None
        if event == "return":
            codes[code], returned_at = None, Location(file, frame.f_lineno)
        if len(settings) > _MAX_VALUES or code.co_name.startswith("<"):
            frame.f_trace_lines = False
            return note
        now = _statement(source_of(file), frame.f_lineno) if event == "line" else None
        if (done := running.get(frame)) and done is not now and event != "exception":
            settings.extend(_settings(done, frame, returned, tensors))
        running[frame] = now
        return note

    before = sys.gettrace()
    sys.settrace(note)
    try:
        action()
    finally:
        sys.settrace(before)
    lines = (
        Location(code.co_filename, line)
        for code in codes
        for *_, line in code.co_lines()
        if line and (line > code.co_firstlineno or code.co_name == "<lambda>")
    )
    return Walk(tuple(dict.fromkeys(lines)), returned_at, tuple(settings))


def _settings(
    statement: ast.stmt, frame: FrameType, returned: Any, tensors: dict[int, Tensor]
) -> Iterator[Setting]:
    at = Location(frame.f_code.co_filename, statement.lineno)
    named = {name: _read(name, frame) for name in _names_set(statement)}
    if isinstance(statement, ast.Return):
        named["return"] = returned
    for name, value in named.items():
        is_old = id(value) in tensors and _is_plain_assignment(statement)
        if isinstance(value, Tensor):
            tensors[id(value)] = value
        for entries in entries_of(value):
            yield Setting(at, name, entries, isinstance(value, _PLAIN), is_old)


def _is_plain_assignment(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)


@functools.lru_cache(maxsize=1024)
def _statement(source: Source, line: int) -> ast.stmt | None:
    return source.statement(line)


@functools.lru_cache(maxsize=1024)
def _names_set(statement: ast.stmt) -> list[str]:
    """A bare call is taken to change what it is a method of, or else its first argument."""
    match statement:
        case ast.Assign(targets):
            parts = list(targets)
        case ast.AugAssign(target) | ast.AnnAssign(target):
            parts = [target]
        case ast.Expr(ast.Call(ast.Attribute(_, "register_buffer"), [ast.Constant(name), *_])):
            return [f"self.{name!s}"]
        case ast.Expr(ast.Call(ast.Attribute(owner), arguments)):
            parts = [owner, *arguments[:1]]
        case _:
            return []
    names = []
    for part in parts:
        if isinstance(part, ast.Tuple | ast.List):
            parts += part.elts
        elif isinstance(part, ast.Subscript | ast.Starred):
            parts.append(part.value)
        elif isinstance(part, ast.Name | ast.Attribute):
            names.append(ast.unparse(part))
    return names


def _read(name: str, frame: FrameType) -> Any:
    owner, _, attribute = name.partition(".")
    value = frame.f_locals.get(owner)
    return getattr(value, attribute, None) if attribute and owner == "self" else value


def entries_of(value: Any) -> Iterator[Array]:
    """Flat, and with one spelling of "masked". Of a long list, only the latest items."""
    if isinstance(value, slice):
        value = np.array([end or 0 for end in (value.start, value.stop)], dtype=float)
    if isinstance(value, Tensor):
        if not is_ordinary(value) or value.is_complex() or value.numel() > _MAX_ENTRIES:
            return
        value = value.detach().double().numpy(force=True)
    if isinstance(value, list | tuple):
        for item in value[-1:] if isinstance(value, list) else value[:8]:
            yield from entries_of(item)
    elif isinstance(value, int | float | np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and 0 < array.size <= _MAX_ENTRIES:
            yield np.maximum(array.astype(float).ravel(), MASKED)
