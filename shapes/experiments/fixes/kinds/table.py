"""What a kind of edit is, and what it may ask about the passage."""

import ast
import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from shapes.common.source import called_name
from shapes.experiments.fixes.observing import Observed, Seen
from shapes.experiments.fixes.passages import Change, Passage
from shapes.experiments.fixes.unread import never_read

Symptom = Literal["order", "factor", "positions", "dtype", "shape"]
Edits = Iterator[str | Change]  # a text takes the place of the node itself
_Rule = Callable[[Any, "Context"], Edits]
_UNKNOWN = Seen("unknown")


@dataclass(frozen=True)
class Kind:
    name: str
    nodes: Any  # the node types that it looks at, as for isinstance
    rule: _Rule
    cost: int  # 1: few edits, often right; 4: many edits, seldom right
    adds: bool  # it puts in something new, which could also undo a bug made elsewhere
    cures: tuple[Symptom, ...]

    def changes(self, context: "Context") -> Iterator[Change]:
        for node in context.passage.nodes:
            if isinstance(node, self.nodes):
                yield from self.changes_at(node, context)

    def changes_at(self, node: ast.AST, context: "Context") -> Iterator[Change]:
        for edit in self.rule(node, context):
            yield {node: edit} if isinstance(edit, str) else edit


KINDS: list[Kind] = []


def kind(nodes: Any, cost: int, *cures: Symptom, adds: bool = False) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        KINDS.append(Kind(rule.__name__.replace("_", " "), nodes, rule, cost, adds, cures))
        return rule

    return register


@dataclass(frozen=True, eq=False)
class Context:
    """A passage with what was seen there. `at[node]` is a node's text."""

    passage: Passage
    observed: Observed
    constants: tuple[float, ...] = ()

    def __getitem__(self, node: ast.AST) -> str:
        return self.passage[node]

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self.passage.parents.get(node)

    def seen(self, node: ast.AST) -> Seen:
        """A node after the one that raised was never seen, but a variable is known all the same."""
        if node in self.observed.values:
            return self.observed.values[node]
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        return self.observed.scope.get(self[node], _UNKNOWN) if is_read else _UNKNOWN

    def tensor(self, node: ast.AST) -> Seen | None:
        """What the node holds, if it is a tensor. One that raised is taken to be like its parts."""
        seen = self.seen(node)
        if seen is _UNKNOWN and isinstance(node, ast.Call | ast.BinOp):
            parts = (self.seen(part) for part in ast.walk(node) if isinstance(part, ast.expr))
            seen = next((part for part in parts if part.sort == "tensor"), seen)
        return seen if seen.sort == "tensor" else None

    def rank(self, node: ast.AST) -> int:
        """The most axes of any tensor in the node, or failing that in scope."""
        inside = [self.seen(part) for part in ast.walk(node) if isinstance(part, ast.expr)]
        for values in (inside, self.observed.scope.values()):
            if ranks := [len(each.shape) for each in values if each.sort == "tensor"]:
                return max(ranks)
        return 3

    def in_scope(self, sort: str) -> dict[str, Seen]:
        return {name: seen for name, seen in self.observed.scope.items() if seen.sort == sort}

    def imports(self, module: str) -> list[str]:
        """The shortest way to a module, if it or a package around it is at hand."""
        ways = [
            name + module.removeprefix(seen.family)
            for name, seen in self.in_scope("module").items()
            if f"{module}.".startswith(f"{seen.family}.")
        ]
        return sorted(ways, key=len)[:1]

    def operand(self, call: ast.Call) -> ast.expr | None:
        """What a call works on: the owner of a method, or else the first argument."""
        if isinstance(call.func, ast.Attribute) and self.tensor(call.func.value):
            return call.func.value
        return call.args[0] if call.args else None

    def is_assigned(self, node: ast.AST) -> bool:
        """Whether the node is the whole of what a variable is set to."""
        parent = self.parent(node)
        whole = self.parent(parent) if isinstance(parent, ast.Tuple) else parent
        return isinstance(whole, ast.Assign | ast.AugAssign) and node in (
            whole.value,
            *_items(whole),
        )

    @cached_property
    def unused(self) -> dict[str, Seen]:
        """What is in scope but never read. Somebody meant to use it."""
        names = never_read(self.passage.listing.tree, self.passage.function)
        return {name: seen for name, seen in self.observed.scope.items() if name in names}

    def integers(self, most: int = 10) -> list[str]:
        """Whole numbers in scope, variables before attributes."""
        return sorted(self.in_scope("int"), key=lambda name: "." in name)[:most]

    def sizes(self) -> list[str]:
        """A spelling for each distinct size at hand: a variable, or else an axis of an operand."""
        spelled: dict[object, str] = {}
        for name in self.integers(16):
            spelled.setdefault(self.observed.scope[name].number, name)
        for node in self.passage.nodes:
            if isinstance(node, ast.Name):
                for axis, size in enumerate(reversed(self.seen(node).shape), 1):
                    spelled.setdefault(size, f"{node.id}.shape[-{axis}]")
        return [text for size, text in spelled.items() if size not in (0, 1)]

    def swapped(self, first: ast.AST, second: ast.AST) -> Change:
        return {first: self.passage.source(second), second: self.passage.source(first)}

    def with_argument(self, call: ast.Call, text: str) -> Change:
        arguments: list[ast.AST] = [*call.args, *call.keywords]
        stretch = self.passage.listing.stretch
        end = max((stretch(each)[1] for each in arguments), default=stretch(call)[1] - 1)
        return {(end, end): f", {text}" if arguments else text}

    def without(self, items: Iterable[ast.AST], item: ast.AST) -> Change:
        """Drop one of some comma-separated items."""
        stretch = self.passage.listing.stretch
        places = sorted(map(stretch, items))
        start, end = stretch(item)
        index = places.index((start, end))
        if index:
            return {(places[index - 1][1], end): ""}
        return {(start, places[1][0] if places[1:] else end): ""}


def _items(statement: ast.Assign | ast.AugAssign) -> list[ast.expr]:
    return statement.value.elts if isinstance(statement.value, ast.Tuple) else []


def called(node: ast.AST | None) -> str:
    """The last name of what a call calls, with no trailing underscore."""
    return called_name(node).rstrip("_")


def literal(node: ast.AST | None) -> float | None:
    """The value of a number written out, with its sign."""
    match node:
        case ast.Constant(bool()):
            return None
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def whole_literal(node: ast.AST, at: Context) -> float | None:
    """As `literal`, but not for the `1` inside `-1`."""
    return None if literal(at.parent(node)) is not None else literal(node)


def nearest(name: str, others: Iterable[str], most: int) -> list[str]:
    """The names most easily mistaken for `name`."""
    others = [other for other in others if other != name]
    others.sort(key=lambda other: -difflib.SequenceMatcher(None, name, other).ratio())
    return others[:most]
