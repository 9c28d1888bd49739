"""What each expression of a passage held in one run, so that only edits that fit are tried."""

import ast
import itertools
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType, FunctionType, ModuleType
from typing import Any

from shapes.experiments.fixes.passages import Passage
from shapes.experiments.fixes.patching import Definition, LiveCode, with_constants

_MAX_MEMBERS = 80
_PLACEHOLDER = "\0observer"


@dataclass(frozen=True)
class Seen:
    """A value in outline. `sort` is tensor, int, float, bool, callable, or else its type's name."""

    sort: str
    shape: tuple[int, ...] = ()
    dtype: str = ""  # bool, int or float
    is_numpy: bool = False
    number: float | None = None
    family: str = ""  # callables of one family can stand in for each other
    optional: tuple[str, ...] = ()  # a callable's parameters that have defaults


@dataclass
class Observed:
    """What was seen at one passage."""

    order: int  # of its first run, among the passages watched
    values: dict[ast.AST, Seen] = field(default_factory=dict)
    members: dict[ast.AST, dict[str, Seen]] = field(default_factory=dict)
    scope: dict[str, Seen] = field(default_factory=dict)  # by how it is spelled: `self.scale`
    varying: set[str] = field(default_factory=set)  # numbers in scope that changed between runs


def outline(value: Any) -> Seen:
    if type(value) in (bool, int, float):
        return Seen(type(value).__name__, number=value)
    if hasattr(type(value), "shape") and hasattr(type(value), "dtype"):
        name = str(value.dtype)
        dtype = next((each for each in ("bool", "int") if each in name), "float")
        is_numpy = type(value).__module__ == "numpy"
        shape = () if getattr(value, "is_nested", False) else tuple(value.shape)
        return Seen("tensor", shape, dtype, is_numpy)
    if callable(value) and not isinstance(value, type):
        function = getattr(type(value), "forward", None) or getattr(value, "__func__", value)
        if not isinstance(function, FunctionType):
            return Seen("callable")
        code = function.__code__
        names = code.co_varnames[: code.co_argcount]
        required = len(names) - len(function.__defaults__ or ())
        optional = (*names[required:], *(function.__kwdefaults__ or ()))
        arity = required - (function is not value)
        return Seen("callable", family=f"{arity} arguments", optional=optional)
    return Seen(type(value).__name__)


def _members(value: Any) -> dict[str, Any]:
    """A dict's entries or an object's attributes, read without running any of its code."""
    if isinstance(value, dict):
        entries = value
    elif isinstance(value, ModuleType | type) or outline(value).sort == "tensor":
        entries = {}
    else:
        entries = dict(getattr(value, "__dict__", {}))
        for registry in ("_parameters", "_buffers", "_modules"):  # where nn.Module keeps them
            entries |= entries.get(registry) or {}
    public = ((k, v) for k, v in entries.items() if isinstance(k, str) and not k.startswith("_"))
    return dict(itertools.islice(public, _MAX_MEMBERS))


def _outlines(values: Mapping[str, Any], prefix: str = "") -> dict[str, Seen]:
    return {prefix + name: outline(value) for name, value in values.items()}


def _scope(frame: FrameType) -> dict[str, Seen]:
    variables = {k: v for k, v in frame.f_locals.items() if k.isidentifier() and k[0] != "_"}
    scope = _outlines(variables)
    for name, value in variables.items():
        if not isinstance(value, dict):
            scope |= _outlines(_members(value), f"{name}.")
    scope.pop("self.training", None)
    for name, value in frame.f_globals.items():
        is_own = (
            getattr(value, "__globals__", None) is frame.f_globals if callable(value) else False
        )
        if (is_own and name != frame.f_code.co_name) or type(value) in (int, float):
            scope.setdefault(name, outline(value))
        elif isinstance(value, ModuleType):
            scope.setdefault(name, Seen("module", family=value.__name__))
    return scope


class _Observer:
    def __init__(self) -> None:
        self.watched: list[tuple[Passage, ast.AST]] = []
        self.found: dict[Passage, Observed] = {}
        self._scopes_read: set[tuple[Passage, int]] = set()

    def see(self, index: int, value: Any) -> Any:
        passage, node = self.watched[index]
        observed = self.found.setdefault(passage, Observed(len(self.found)))
        frame = sys._getframe(1)
        if (passage, id(frame.f_code)) not in self._scopes_read:
            self._scopes_read.add((passage, id(frame.f_code)))
            observed.scope = _scope(frame) | observed.scope
        if node not in observed.values:
            observed.values[node] = outline(value)
            if isinstance(passage.parents.get(node), ast.Attribute | ast.Subscript):
                observed.members[node] = _outlines(_members(value))
        elif node is next(iter(observed.values)):
            for name, now in frame.f_locals.items():
                if type(now) in (int, float) and outline(now) != observed.scope.get(name):
                    observed.varying.add(name)
        return value


class _Instrumenter(ast.NodeTransformer):
    """Wraps each watched expression in a call of the observer."""

    def __init__(self, indices: Mapping[tuple[object, ...], int]) -> None:
        self._indices = indices

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node, ast.expr) or _place(node) not in self._indices:
            return node
        see = ast.Attribute(ast.Constant(_PLACEHOLDER), "see", ast.Load())
        call = ast.Call(see, [ast.Constant(self._indices[_place(node)]), node], [])
        return ast.copy_location(call, node)


def _place(node: ast.expr) -> tuple[object, ...]:
    return type(node), node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


@contextmanager
def observing(live: LiveCode, passages: list[Passage]) -> Iterator[dict[Passage, Observed]]:
    """Watch the passages during the block. One that does not run gets no entry."""
    observer = _Observer()
    indices: dict[Definition, dict[tuple[object, ...], int]] = {}
    for passage in passages:
        for node in passage.nodes:
            is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            if isinstance(node, ast.expr) and is_read:
                if not isinstance(node, ast.Starred | ast.Slice | ast.Tuple):
                    places = indices.setdefault(live.definition(passage), {})
                    places[_place(node)] = len(observer.watched)
                    observer.watched.append((passage, node))
    with ExitStack() as stack:
        for definition, places in indices.items():
            tree = definition.parsed()
            _Instrumenter(places).visit(tree)
            module = with_constants(
                definition.compiled(ast.fix_missing_locations(tree)),
                lambda each: observer if isinstance(each, str) and each == _PLACEHOLDER else each,
            )
            stack.enter_context(live.running(definition, module))
        yield observer.found
