"""The piece of source that an edit may change, and turning a change into one new line."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shapes.common.edits import Edit
from shapes.common.source import source_of

Stretch = tuple[int, int]  # offsets into the file's text
Change = Mapping[Any, str]  # the new text of each node or stretch

# Brackets around moved text, which become parentheses only where the meaning needs them.
_OPEN, _CLOSE = "\x01", "\x02"
_INNERMOST = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_WITH_PARENTHESES = str.maketrans(_OPEN + _CLOSE, "()")
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Slice, ast.Starred)
_EDITABLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr)


@dataclass(frozen=True)
class Fix:
    """A new text for one line: all of it, with its indentation and comment but no line end."""

    file: str
    line: int
    text: str
    was: str = ""
    kind: str = ""

    @property
    def edit(self) -> Edit:
        return Edit(self.was, self.text, self.line)


class Listing:
    """A file's text and tree, with each node's place in the text."""

    def __init__(self, file: str) -> None:
        source = source_of(file)
        self.file, self.tree = file, source.tree
        self.lines = [line.rstrip("\r\n") for line in source.lines]
        self.text = "\n".join(self.lines)
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def stretch(self, node: ast.AST) -> Stretch:
        assert isinstance(node, ast.expr | ast.stmt | ast.keyword)
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def _offset(self, line: int, utf8_column: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:utf8_column].decode())

    def passages(self, line: int) -> list["Passage"]:
        """The statement that covers `line`, or the condition or range of the block it opens."""
        return [Passage(self, root, around) for root, around in _roots(self.tree, line, ())]


def _roots(
    node: ast.AST, line: int, around: tuple[ast.AST, ...]
) -> Iterator[tuple[ast.stmt | ast.expr, tuple[ast.AST, ...]]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt | ast.expr):
            if not child.lineno <= line <= (child.end_lineno or 0):
                continue
        is_header = child is getattr(node, "test", None) or child is getattr(node, "iter", None)
        if isinstance(child, ast.expr):
            if is_header and not isinstance(node, ast.Assert):
                yield child, around
        elif isinstance(child, _EDITABLE):
            yield child, around
        else:
            yield from _roots(child, line, (*around, child))


class Passage:
    """A simple statement, or the expression that heads a block."""

    def __init__(
        self, listing: Listing, root: ast.stmt | ast.expr, around: tuple[ast.AST, ...]
    ) -> None:
        self.listing, self.root, self.around = listing, root, around
        self.file, self.line = listing.file, root.lineno
        self.nodes = [root, *_inner_nodes(root)]
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        functions = [node for node in around if isinstance(node, ast.FunctionDef)]
        self.function = functions[-1] if functions else None
        self._tried = {self.source(root)}

    def feeds(self, other: "Passage") -> bool:
        """Whether the other names a variable that this one sets, or the function that it ends."""
        ended = [self.function.name] if self.function and isinstance(self.root, ast.Return) else []
        return not other._names[ast.Load].isdisjoint([*self._names[ast.Store], *ended])

    @cached_property
    def _names(self) -> dict[type, set[str]]:
        """Those read, and those set."""
        found = defaultdict(set)
        for node in self.nodes:
            if isinstance(node, ast.Name | ast.Attribute):
                found[type(node.ctx)].add(node.id if isinstance(node, ast.Name) else node.attr)
        match self.root:  # these write, though Python sees only names that are read
            case ast.Expr(ast.Call(ast.Attribute(_, "register_buffer"), [ast.Constant(name), *_])):
                found[ast.Store].add(str(name))
            case (
                ast.Expr(ast.Call(ast.Attribute(owner)))
                | ast.Assign([ast.Subscript(owner)])
                | ast.AugAssign(ast.Subscript(owner))
            ):
                found[ast.Store].add(self.source(owner).rpartition(".")[2])
        return found

    def source(self, node: ast.AST) -> str:
        start, end = self.listing.stretch(node)
        return self.listing.text[start:end]

    def __getitem__(self, node: ast.AST) -> str:
        """A node's text, safe to put anywhere in a new expression."""
        return self.source(node) if isinstance(node, _ATOMS) else grouped(self.source(node))

    def draft(self, change: Change, kind: str) -> Fix | None:
        """The new line, with parentheses to spare. None if it takes two lines, or is not new."""
        text = self._changed(change).translate(_WITH_PARENTHESES)
        if text in self._tried:
            return None
        self._tried.add(text)
        return self._as_fix(text, kind)

    def tidied(self, change: Change, kind: str) -> Fix | None:
        """The same line with no more parentheses than its meaning needs, which takes longer."""
        text = self._changed(change)
        meaning = self._meaning(text)
        while found := _INNERMOST.search(text):
            before, after = text[: found.start()], text[found.end() :]
            is_bare_safe = self._meaning(before + found[1] + after) == meaning
            text = before + (found[1] if is_bare_safe else f"({found[1]})") + after
        return self._as_fix(text, kind)

    def _as_fix(self, text: str, kind: str) -> Fix | None:
        start, end = self.listing.stretch(self.root)
        whole, old = self.listing.text, self.listing.lines
        new = (whole[:start] + text + whole[end:]).split("\n")
        if len(new) != len(old):
            return None
        span = range(self.line - 1, self.root.end_lineno or self.line)
        rows = [row for row in span if new[row] != old[row]]
        if len(rows) != 1:
            return None
        return Fix(self.file, rows[0] + 1, new[rows[0]], old[rows[0]], kind)

    def _changed(self, change: Change) -> str:
        whole = self.listing.text
        at, end = self.listing.stretch(self.root)
        pieces = []
        for (start, stop), text in sorted(itertools.starmap(self._placed, change.items())):
            pieces += [whole[at:start], text]
            at = stop
        return "".join([*pieces, whole[at:end]])

    def _placed(self, place: ast.AST | Stretch, text: str) -> tuple[Stretch, str]:
        if isinstance(place, tuple):
            return place, text
        start, end = self.listing.stretch(place)
        parent = self.parents.get(place)
        stands_alone = isinstance(parent, ast.Tuple | ast.List | ast.stmt | ast.keyword | None)
        is_argument = isinstance(parent, ast.Call) and place is not parent.func
        is_index = isinstance(parent, ast.Subscript) and place is parent.slice
        if stands_alone or is_argument or is_index:
            return (start, end), text
        if self.listing.text[start - 1] + self.listing.text[end : end + 1] == "()":
            start, end = start - 1, end + 1  # they may not be needed any more
        return (start, end), grouped(text)

    def _meaning(self, text: str) -> str | None:
        text = text.translate(_WITH_PARENTHESES)
        try:
            return ast.dump(ast.parse(f"({text})" if isinstance(self.root, ast.expr) else text))
        except SyntaxError:
            return None


def grouped(text: str) -> str:
    """`text`, in parentheses if it turns out to need them."""
    return _OPEN + text + _CLOSE


def _inner_nodes(node: ast.AST) -> Iterator[ast.expr | ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.JoinedStr) or child is getattr(node, "annotation", None):
            continue
        if isinstance(child, ast.expr):
            yield child
        yield from _inner_nodes(child)
