"""Making an edit live: swap the code of the functions that hold the line, then swap it back.

That reaches functions, methods, closures and lambdas wherever they were defined, as long as
`linecache` has their text. It does not redo what has already run: a line of `__init__` changes
only objects built afterwards, and a line outside any function changes nothing.
"""

import __future__

import ast
import gc
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

from shapes.experiments.fixes.passages import Fix, Listing, Passage

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_RUN_ONCE = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")  # a traceback may keep one
_Key = tuple[str, int]


class Unpatchable(Exception):
    """The edit cannot be made in memory. The message says why."""


def read_listing(file: str) -> Listing:
    listing = Listing(file)
    if not listing.tree.body:
        raise Unpatchable("its source cannot be read")
    return listing


@contextmanager
def applied(fix: Fix) -> Iterator[None]:
    """Run the block as if the line read `fix.text`."""
    passages = read_listing(fix.file).passages(fix.line)
    if not passages:
        raise Unpatchable("there is no statement to edit on that line")
    with LiveCode([fix.file]) as live:
        definition = live.definition(passages[0])
        with live.running(definition, definition.edited(fix)):
            yield


class Definition:
    """The outermost function around a passage, which is what an edit must compile again."""

    def __init__(self, passage: Passage, functions: list[FunctionType]) -> None:
        self.listing = passage.listing
        outer = next((node for node in passage.around if isinstance(node, _FUNCTIONS)), None)
        self.node = outer or passage.root
        enclosing = passage.around[: passage.around.index(outer)] if outer else passage.around
        self._classes = [node.name for node in enclosing if isinstance(node, ast.ClassDef)]
        decorators = getattr(self.node, "decorator_list", [])
        self._first = min(node.lineno for node in [self.node, *decorators])
        self._last = self.node.end_lineno or self._first
        self.functions = [
            function
            for function in functions
            if self._first <= function.__code__.co_firstlineno <= self._last
        ]
        if not outer and not self.functions:
            raise Unpatchable("it is outside any function, so it ran only when the file was loaded")
        if not self.functions or not isinstance(self.node, ast.stmt):
            raise Unpatchable("its function no longer exists, or the file has changed since it ran")
        self._flags = self.functions[0].__code__.co_flags & __future__.annotations.compiler_flag
        self._is_indented = self.listing.lines[self._first - 1][:1].isspace()
        self._closures = {
            function.__code__.co_firstlineno: function.__code__
            for function in self.functions
            if function.__closure__
        }
        self.unedited = self.compiled(self.parsed())

    def parsed(self, fix: Fix | None = None) -> ast.stmt:
        """A fresh tree, with the file's own line numbers and columns."""
        statement = self._compile(self._text(fix), ast.PyCF_ONLY_AST).body[0]
        return statement.body[0] if self._is_indented else statement

    def edited(self, fix: Fix) -> CodeType:
        if self._classes or self._closures or self._is_indented:
            return self.compiled(self.parsed(fix))
        code: CodeType = self._compile(self._text(fix))  # twice as fast as through a tree
        return code

    def compiled(self, statement: ast.stmt) -> CodeType:
        self._keep_free_variables(statement)
        for name in reversed(self._classes):  # for `super()`, private names and qualified names
            wrapper = ast.parse(f"class {name}: pass").body[0]
            assert isinstance(wrapper, ast.ClassDef)
            wrapper.body, statement = [statement], wrapper
        code: CodeType = self._compile(ast.Module([statement], []))
        return code

    def _text(self, fix: Fix | None) -> str:
        lines = self.listing.lines[self._first - 1 : self._last]
        if fix:
            lines[fix.line - self._first] = fix.text
        head = "\n" * (self._first - 1)
        return (head[1:] + "if 1:\n" if self._is_indented else head) + "\n".join(lines)

    def _compile(self, source: str | ast.Module, flags: int = 0) -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return compile(source, self.listing.file, "exec", self._flags | flags, True)
        except SyntaxError as error:
            raise Unpatchable("it does not compile by itself") from error

    def _keep_free_variables(self, statement: ast.stmt) -> None:
        """A closure's cells are fixed, so its new code must still mention each, in dead code."""
        for node in ast.walk(statement) if self._closures else ():
            if not isinstance(node, ast.FunctionDef | ast.Lambda):
                continue
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            code = self._closures.get(first)
            if code and code.co_name == getattr(node, "name", "<lambda>"):
                names = ast.Tuple([ast.Name(n, ast.Load()) for n in code.co_freevars], ast.Load())
                if isinstance(node, ast.Lambda):
                    node.body = ast.IfExp(ast.Constant(True), node.body, names)
                else:
                    node.body.append(ast.If(ast.Constant(False), [ast.Expr(names)], []))
                ast.fix_missing_locations(node)


class LiveCode:
    """The functions now alive in some files. Leaving the block leaves no edited code in use."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._functions = self._find_functions()
        self._definitions: dict[ast.AST, Definition] = {}
        self._lent: list[tuple[weakref.ref[CodeType], CodeType]] = []

    def _find_functions(self) -> list[FunctionType]:
        return [
            each
            for each in gc.get_objects()
            if type(each) is FunctionType and each.__code__.co_filename in self._files
            if each.__code__.co_name not in _RUN_ONCE
        ]

    def __enter__(self) -> "LiveCode":
        return self

    def __exit__(self, *_: object) -> None:
        # An edited function may have made a closure that somebody kept.
        originals = {id(code): old for ref, old in self._lent if (code := ref()) is not None}
        for function in self._find_functions() if originals else ():
            old = originals.get(id(function.__code__))
            if old and old.co_freevars == function.__code__.co_freevars:
                function.__code__ = old

    def definition(self, passage: Passage) -> Definition:
        key = next((n for n in passage.around if isinstance(n, _FUNCTIONS)), passage.root)
        if key not in self._definitions:
            functions = [f for f in self._functions if f.__code__.co_filename == passage.file]
            self._definitions[key] = Definition(passage, functions)
        return self._definitions[key]

    @contextmanager
    def running(self, definition: Definition, module: CodeType) -> Iterator[None]:
        """Give the definition's live functions their code from `module` during the block."""
        old, new = _by_place(definition.unedited), _by_place(module)
        swaps = []
        for function in definition.functions:
            code = function.__code__
            olds, news = old.get(_key(code), []), new.get(_key(code), [])
            if not olds or len(olds) != len(news):
                raise Unpatchable("its file has changed since it ran")
            replacement = news[_which(code, olds)]
            if replacement.co_freevars != code.co_freevars:
                raise Unpatchable("it needs a variable that the closure did not capture")
            swaps.append((function, code, replacement))
        for key, codes in new.items():
            self._lent += zip(map(weakref.ref, codes), old.get(key, []), strict=False)
        try:
            for function, _, replacement in swaps:
                function.__code__ = replacement
            yield
        finally:
            for function, code, _ in swaps:
                function.__code__ = code


def with_constants(code: CodeType, replace: Callable[[object], object]) -> CodeType:
    constants = (
        with_constants(each, replace) if isinstance(each, CodeType) else replace(each)
        for each in code.co_consts
    )
    return code.replace(co_consts=tuple(constants))


def _key(code: CodeType) -> _Key:
    return code.co_name, code.co_firstlineno


def _by_place(module: CodeType) -> dict[_Key, list[CodeType]]:
    found = defaultdict(list)
    waiting = [module]
    for code in waiting:
        found[_key(code)].append(code)
        waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
    return found


def _which(code: CodeType, candidates: list[CodeType]) -> int:
    """Tell lambdas on one line apart by the columns that they cover."""
    if len(candidates) == 1:
        return 0
    places = set(code.co_positions())
    shared = [len(places.intersection(each.co_positions())) for each in candidates]
    return shared.index(max(shared))
