"""Which expression in the code gave a dim its size."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from typing import Any

from shapes.common.source import Location, expression_at
from shapes.tracer.algebra.axes import Dim, Layout
from shapes.tracer.algebra.space import Space
from shapes.tracer.algebra.terms import (
    Length,
    Mention,
    is_term,
    learn,
    size_of_term,
)
from shapes.tracer.graph import Op, Site, Value
from shapes.tracer.reading.calls import Said, aligned, said_by_call, said_by_slices
from shapes.tracer.reading.constructors import Reading
from shapes.tracer.reading.functions import end_of
from shapes.tracer.reading.layers import said_by_layer, sizes_of_weight
from shapes.tracer.reading.scopes import Scope
from shapes.tracer.reading.watching import UNKNOWN, Held, Instance, Watcher, warn_unread

_SAYS_SIZES = ("view", "permute", "expand", "slice")


class Mentions:
    """Reads each place in the code at most once, and only when a dim that it made has no name."""

    def __init__(self, watcher: Watcher, space: Space) -> None:
        self._watcher, self._ops, self._space = watcher, watcher.ops, space
        self._reading = Reading()
        self._done: set[Site | Held] = set()
        self._asked: set[Dim] = set()  # of makers
        self._sought: set[Dim] = set()  # among users
        self._weights: dict[tuple[Instance, str, tuple[int, ...]], tuple[Any, Location] | None] = {}

    def of_makers(self, dims: Sequence[Dim]) -> list[Mention]:
        """From the constructors and the ops that made `dims`."""
        found: list[Mention] = []
        dims = [dim for dim in dims if dim not in self._asked]
        self._asked.update(dims)
        older = {dim for dim in dims if dim.op < 0}
        for value, held in self._watcher.held.items() if older else ():
            if held not in self._done and _has_any(value.axes, older):
                self._done.add(held)
                found += _safely(self._of_weight, held, value)
        for index in dict.fromkeys([dim.op for dim in dims if 0 <= dim.op < len(self._ops)]):
            found += _safely(self._of_site, self._ops[index])
        return found

    def of_users(self, dims: Sequence[Dim]) -> list[Mention]:
        """From later views and slices of `dims`, and from lines such as `B, T = x.shape`."""
        found: list[Mention] = []
        wanted = set(dims) - self._sought
        self._sought |= wanted
        for visit in self._watcher.visits.values() if wanted else ():
            for snapshot in visit.snapshots if visit.plan.marks else ():
                for value in snapshot.variables.values():
                    if type(value) is Value and _has_any(value.axes, wanted):
                        scope = self._reading.of_visit(visit, snapshot.before_op)
                        found += _safely(_unpacked, scope) if scope else ()
                        break
        for op in self._ops if wanted else ():
            if op.name in _SAYS_SIZES and op.outputs and op.site not in self._done:
                if _has_any(op.source if op.name == "slice" else op.outputs[0].axes, wanted):
                    found += _safely(self._of_site, op)
        return found

    def settings(self) -> Iterator[tuple[str, int]]:
        """The whole numbers in every config that the run met."""
        for (settings,) in self._watcher.configs.values():
            fields = settings if isinstance(settings, dict) else getattr(settings, "__dict__", {})
            for name, size in fields.items():
                if type(size) is int and str(name).isidentifier():
                    yield name, size

    def _of_weight(self, held: Held, value: Value) -> list[Mention]:
        weight = (self._reading.first_like(held.owner), held.attribute, value.shape)
        if weight not in self._weights:
            self._weights[weight] = sizes_of_weight(self._reading, held.owner, *weight[1:])
        found = self._weights[weight]
        return _checked(aligned(value.axes, found[0]), found[1]) if found else []

    def _of_site(self, op: Op) -> list[Mention]:
        site = op.site
        if site in self._done or op.phase != "forward":
            return []
        self._done.add(site)
        first = last = op.index
        while first and self._ops[first - 1].site is site:
            first -= 1
        while last + 1 < len(self._ops) and self._ops[last + 1].site is site:
            last += 1
        ops = [each for each in self._ops[first : last + 1] if each.outputs]
        scope = self._reading.of_visit(self._watcher.visits.get(site.call.index), first)
        node = expression_at(site.code, site.offset)
        if not ops:
            return []
        said: Said = iter(())
        if site.module != site.call.module or ops[0].name == "convolution":
            said = said_by_layer(self._reading, self._watcher, ops)
        elif scope and isinstance(node, ast.Subscript):
            said = said_by_slices(scope, node, ops)
        elif scope and isinstance(node, ast.Call):
            said = said_by_call(self._reading, self._space, scope, node, ops)
        return _checked(said, site.location)


def _safely(read: Callable[..., Iterable[Mention]], *arguments: Any) -> list[Mention]:
    try:
        return list(read(*arguments))
    except Exception as own:  # code in a form that was not foreseen must not end the trace
        warn_unread(own)
        return []


def _has_any(layout: Layout, dims: set[Dim]) -> bool:
    for axis in layout:
        for factor in axis:
            if factor.dim in dims:
                return True
    return False


def _checked(said: Said, location: Location) -> list[Mention]:
    """Those that give the real size. One size often lets another's words be worked out."""
    sized = [(d, t, prod([dim.size for dim in d])) for d, t in said if d and is_term(t)]
    for _, term, size in sized * min(len(sized), 2):
        learn(term, size)
    return [
        Mention(tuple(dims), term, location)
        for dims, term, size in sized
        if size_of_term(term) in (size, None)
    ]


def _unpacked(scope: Scope) -> Iterator[Mention]:
    """`B, T, C = x.shape`."""
    function = scope.function
    ends = {end_of(statement): statement for statement in function.measuring}
    for name, bindings in function.bindings.items():
        for binding in bindings:
            if binding.at in ends and binding.value and name.strip("_").isidentifier():
                if isinstance(length := scope.bound_value(binding), Length):
                    word = scope.named(name, UNKNOWN, size_of_term(length))
                    word.is_label = True
                    yield Mention(length.dims, word, scope.location(binding.value))
