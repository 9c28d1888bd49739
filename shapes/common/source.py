"""The one view of source code, be it a file, a notebook cell or text given to `run_source`.

A run is read after its frames are gone, so an expression is found from a code object and an
offset. That rules out the `executing` package, which starts from a live frame.
"""

import ast
import linecache
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType
from typing import NamedTuple

MAX_SOURCE_BYTES = 2**21
_FILES_KEPT = 512


class Location(NamedTuple):
    file: str
    line: int


class Span(NamedTuple):
    """A piece of a file. Columns count UTF-8 bytes from 0, as those of `ast` do."""

    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def of(cls, node: ast.expr | ast.stmt) -> "Span":
        return cls(node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)


class Comment(NamedTuple):
    column: int  # in characters
    text: str  # from its #


class _Tokens(NamedTuple):
    """By line."""

    comments: dict[int, Comment]
    statements: dict[int, tuple[int, int]]


class Source:
    """Everything is worked out when first asked for. Text that is not Python has no statements."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines  # with their line ends
        self._expressions: dict[Span, ast.AST | None] = {}
        self._tokens: dict[int, _Tokens] = {}  # by line

    @classmethod
    def from_text(cls, text: str) -> "Source":
        return cls(split_lines(text))

    @cached_property
    def text(self) -> str:
        return "".join(self.lines)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except (SyntaxError, ValueError):  # the file has changed since it ran
            return ast.Module([], [])

    def line(self, number: int) -> str:
        """With its indentation and comment; empty if there is no such line."""
        return self.lines[number - 1].rstrip("\r\n") if 0 < number <= len(self.lines) else ""

    def code(self, number: int) -> str:
        """A line without its indentation and comment."""
        comment = self._tokens_around(number).comments.get(number)
        return self.line(number)[: comment.column if comment else None].strip()

    @property
    def comments(self) -> dict[int, Comment]:
        return self._all_tokens.comments

    def statement_lines(self, line: int) -> tuple[int, int]:
        """The first and last line of the statement at `line`; of its head, if it has a body."""
        return self._tokens_around(line).statements.get(line, (line, line))

    def statement(self, line: int) -> ast.stmt | None:
        """The innermost statement that holds `line`."""
        holders = [node for node in self.nodes_at(line) if isinstance(node, ast.stmt)]
        return holders[-1] if holders else None

    def definition(self, code: CodeType) -> ast.FunctionDef | None:
        """The `def` that `code` was compiled from."""
        for node in self.nodes_at(code.co_firstlineno):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                if _first_line(node) == code.co_firstlineno:
                    return node
        return None

    def expression(self, span: Span) -> ast.AST | None:
        """The node that an instruction with this span evaluates."""
        if span not in self._expressions:
            ending_here = [
                node
                for node in self.nodes_at(span.end_line)
                if isinstance(node, ast.expr | ast.AugAssign | ast.Raise | ast.Assert)
                and (node.end_lineno, node.end_col_offset) == span[2:]
            ]
            exact = (node for node in ending_here if Span.of(node) == span)
            # For a method call over several lines, Python starts the span at the method's name.
            calls = (node for node in reversed(ending_here) if isinstance(node, ast.Call))
            self._expressions[span] = next(exact, None) or next(calls, None)
        return self._expressions[span]

    def nodes_at(self, line: int) -> Iterator[ast.AST]:
        """The nodes that reach over `line`, outer ones first."""
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:
            yield node
            nodes += [
                child
                for child in ast.iter_child_nodes(node)
                if line <= getattr(child, "end_lineno", line) and _first_line(child) <= line
            ]

    def _tokens_around(self, line: int) -> _Tokens:
        """Those of the function that holds `line`: a whole file takes ten times a small trace."""
        if line not in self._tokens:
            holders = (node for node in self.nodes_at(line) if isinstance(node, ast.FunctionDef))
            if (function := next(holders, None)) is None:
                return self._all_tokens
            first, last = _first_line(function), function.end_lineno or line
            tokens = _tokenized(self.lines[first - 1 : last], first)
            self._tokens.update(dict.fromkeys(range(first, last + 1), tokens))
        return self._tokens[line]

    @cached_property
    def _all_tokens(self) -> _Tokens:
        return _tokenized(self.lines, 1)


def _first_line(node: ast.AST) -> int:
    """A decorator's, if there is one. 0 for a node that has no place of its own."""
    return getattr((*getattr(node, "decorator_list", ()), node)[0], "lineno", 0)


def _tokenized(lines: list[str], start: int) -> _Tokens:
    """As far as the text is Python. `start` is the number of the first of `lines`."""
    found, first, has_code = _Tokens({}, {}), start, False
    with suppress(tokenize.TokenError, SyntaxError):
        for kind, text, (row, column), _, _ in tokenize.generate_tokens(iter(lines).__next__):
            row += start - 1
            if kind == tokenize.COMMENT:
                found.comments[row] = Comment(column, text)
            elif kind == tokenize.NEWLINE:
                found.statements.update(dict.fromkeys(range(first, row + 1), (first, row)))
                first, has_code = row + 1, False
            elif kind == tokenize.NL:
                first += not has_code
            else:
                has_code = True
    return found


_sources: dict[str, Source] = {}


def source_of(file: str) -> Source:
    """The file as it was when Python last read it; empty if there is none, as with `python -c`."""
    lines = linecache.getlines(file) or _undecodable_lines(file)  # linecache knows notebook cells
    known = _sources.get(file)
    if known is None or (known.lines is not lines and known.lines != lines):
        if len(_sources) >= _FILES_KEPT:
            _sources.clear()
        known = _sources[file] = Source(lines)
    known.lines = lines
    return known


def refresh(file: str) -> None:
    """Read `file` again if it has been saved since."""
    linecache.checkcache(file)


def _undecodable_lines(file: str) -> list[str]:
    """Python imports a file with Latin-1 in its comments, but linecache finds no lines in it."""
    with suppress(OSError, ValueError):
        if Path(file).stat().st_size <= MAX_SOURCE_BYTES:
            return split_lines(Path(file).read_text("utf-8-sig", errors="replace"))
    return []


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them. `str.splitlines` also breaks at form feeds and the like."""
    return [
        line.decode(errors="replace") for line in text.encode(errors="replace").splitlines(True)
    ]


def line_at(file: str, line: int) -> str:
    return source_of(file).line(line).strip()


def file_title(file: str) -> str:
    path = PurePath(file)
    is_cell = path.name.startswith("<ipython-input") or "ipykernel_" in path.parent.name
    return "notebook cell" if is_cell else path.name


def line_title(location: Location, beside: Location | None) -> str:
    """`12` after "line", or `12 of rope.py` if the message is about another file."""
    if beside is not None and beside.file == location.file:
        return str(location.line)
    return f"{location.line} of {file_title(location.file)}"


def place_title(file: str, line: int) -> str:
    """`model.py:12`."""
    return f"{file_title(file)}:{line}"


def quoted_line(file: str, line: int) -> str:
    """`model.py:12  x = x.view(-1)`."""
    return f"{place_title(file, line)}  {line_at(file, line)}"


_spans: dict[tuple[int, int], tuple[CodeType, Span]] = {}  # by id: hashing code is slow


def span_at(code: CodeType, offset: int) -> Span:
    """What the instruction at `offset` evaluates. Parts that Python does not know are 0."""
    known = _spans.get((id(code), offset))
    if known is None:
        position = next(islice(code.co_positions(), offset // 2, None), (None,) * 4)
        line, end_line, column, end_column = (number or 0 for number in position)
        known = _spans[id(code), offset] = (code, Span(line, column, end_line, end_column))
    return known[1]


def expression_at(code: CodeType, offset: int) -> ast.AST | None:
    return source_of(code.co_filename).expression(span_at(code, offset))


def named_parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def called_name(node: ast.AST | None) -> str:
    """`view` for `x.view(2, 3)` and for `view(x)`; empty if `node` is no such call."""
    match node:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""
