"""The variables of one call, each followed back to where it was set."""

import ast
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

from shapes.common.frames import is_citable, owner_of
from shapes.common.source import Location, span_at
from shapes.tracer.algebra.terms import Word, is_term, learn
from shapes.tracer.reading.expressions import Expressions, item_of, item_word
from shapes.tracer.reading.functions import (
    END,
    RESULT,
    START,
    Binding,
    Block,
    Function,
    Position,
    function_of,
)
from shapes.tracer.reading.watching import UNKNOWN, Config, Instance, Snapshot

_DEEPEST_CALL = 4  # of helpers such as `default(a, b)`, which are read as if written in place
_SNAPSHOTS_SEARCHED = 16
_before_op = attrgetter("before_op")
_SHORT = 2  # letters
# Two layers that are built in different places do not mean one size by these.
_GENERIC = re.compile(r"dim|(in|out|hidden|inner|mid)_(features|dim|ch\w*)|\w+_(in|out|inner)")


class Scope(Expressions):
    """A call that ran in the block, a constructor's call, or a helper's inside either."""

    def __init__(
        self,
        function: Function,
        namespace: Mapping[str, Any],
        instance: Instance | None,
        field: Callable[[Instance, str], Any],
    ) -> None:
        self.field = field
        self.link: Callable[[], None] | None = None  # fills in the next three, when first needed
        self.function, self.namespace, self.instance = function, namespace, instance
        self.arguments: dict[str, tuple[Scope, ast.expr]] = {}
        self.uses_defaults = False  # every argument that was passed is in `arguments`
        self.enclosing: tuple[Scope, Position] | None = None
        self.snapshots: list[Snapshot] = []
        self.now = 0  # the op being read
        self.depth = 0
        self.built_by: object = None  # for a constructor: the call in the parent, or its attribute
        self.is_library = not is_citable(function.code.co_filename)
        self._values: dict[tuple[str, Position], Any] = {}

    def location(self, node: ast.expr) -> Location:
        return Location(self.function.code.co_filename, node.lineno)

    def pass_arguments(self, caller: "Scope", call: ast.Call, skipped: int) -> None:
        """`skipped` is 1 where `self` is not among the arguments of `call`."""
        self.uses_defaults = all(keyword.arg for keyword in call.keywords)
        for name, argument in zip(self.function.positional[skipped:], call.args, strict=False):
            if isinstance(argument, ast.Starred):
                self.uses_defaults = False
                break
            self.arguments[name] = (caller, argument)
        self.arguments |= {k.arg: (caller, k.value) for k in call.keywords if k.arg}

    def variable(self, name: str, at: Position) -> Any:
        """What `name` holds at `at`. A number, or something unknown, comes as a word."""
        bindings, is_sure = self.reaching(name, at)
        key = (name, bindings[0].at if bindings else START)
        if key in self._values and (is_sure or not bindings):
            return self._values[key]
        noted = self._noted(name, at)
        if noted is not UNKNOWN and type(noted) not in (int, tuple):
            return self.wrapped(noted, name)
        if not bindings:
            value = self._from_outside(name)
        elif not is_sure:
            value, key = UNKNOWN, (name, (-bindings[0].at[0], bindings[0].at[1]))
            if key in self._values:
                return self._values[key]
        elif bindings[0].value is None:
            return UNKNOWN if noted is UNKNOWN or type(noted) is int else noted
        else:
            value = self.bound_value(bindings[0])
        value = self.named(name, value, noted)
        # Each time round a loop, a variable may hold another size.
        if not any(block.is_loop for binding in bindings for block in binding.blocks):
            self._values[key] = value
        return value

    def bound_value(self, binding: Binding) -> Any:
        value = UNKNOWN if binding.value is None else self.read(binding.value)
        for index in binding.path:
            value = item_of(value, index) if type(value) is tuple else UNKNOWN
        return value

    def named(self, name: str, value: Any, real: Any = UNKNOWN) -> Any:
        """`value` as the word `name`. `real` is what the run showed it to be."""
        if type(real) is tuple:
            if type(value) is not tuple or len(value) != len(real):
                value = tuple([item_of(value, i) for i in range(len(real))])
            name = item_word(name)
            return tuple(
                self.named(name if read is UNKNOWN else "", read, item)
                if type(item) is int
                else item
                for read, item in zip(value, real, strict=True)
            )
        if type(real) is not int and value is not UNKNOWN and not is_term(value):
            return value
        text = name.removeprefix("self.").strip("_")
        home: object = (
            self.function if len(text) <= _SHORT and not name.startswith("self.") else None
        )
        if self.built_by is not None and _GENERIC.fullmatch(text):
            home = self.built_by
        word = Word("" if self._is_mute else text, None, value if is_term(value) else None, home)
        if type(real) is int:
            learn(word, real)
            word.size = real
        return word

    @property
    def _is_mute(self) -> bool:
        """A helper's words and a plain layer's say nothing about the model."""
        has_layers = self.instance and Instance in map(type, self.instance.fields.values())
        return bool(self.depth or (self.is_library and not has_layers))

    def reaching(self, name: str, at: Position) -> tuple[list[Binding], bool]:
        """The bindings that may hold at `at`, latest first, and whether the first surely does."""
        bindings = self.function.bindings.get(name)
        if not bindings:
            return [], True
        found: list[Binding] = []
        for binding in reversed(bindings):
            if binding.at <= at and (has_run := self.has_run(binding.blocks, at)) is not False:
                found.append(binding)
                if has_run:
                    break
        else:
            has_run = False
        inside = found[0].blocks if found else ()
        carried = [
            later
            for later in bindings
            if later.at > at
            and any(b.is_loop and b.holds(at) and b not in inside for b in later.blocks)
        ]
        return found + carried, len(found) == 1 and bool(has_run) and not carried

    def has_run(self, blocks: tuple[Block, ...], at: Position) -> bool | None:
        """Whether a statement in `blocks` ran on the way to `at`, if that is known."""
        answer: bool | None = True
        for block in blocks:
            if not block.holds(at):
                is_other_branch = block.branches[0] <= at <= block.branches[1]
                if is_other_branch or (block.leaves and at != END):
                    return False
                truth = self.truth(block.test) if block.test and not block.is_loop else None
                if truth is not None and truth != block.runs_if:
                    return False
                answer = None if truth is None else answer
        return answer

    def _noted(self, name: str, at: Position) -> Any:
        """What the run showed `name` to hold."""
        function = self.function
        last = bisect_right(self.snapshots, self.now, key=_before_op)
        for snapshot in self.snapshots[max(last - _SNAPSHOTS_SEARCHED, 0) : last][::-1]:
            if name not in snapshot.variables:
                break
            if not function.is_set_between(name, at, span_at(function.code, snapshot.offset)[:2]):
                return snapshot.variables[name]
        if self.instance is not None and not self.snapshots and name in function.defaults:
            return self._stored(name, at)
        return UNKNOWN

    def _stored(self, name: str, at: Position) -> Any:
        """A constructor's argument is gone, unless it was put in an attribute."""
        function, fields = self.function, self.instance.fields if self.instance else {}
        if name == function.positional[0]:
            return self.instance
        for attribute, binding in function.copies.get(name, ()):
            is_only = len(function.bindings[f"self.{attribute}"]) == 1
            if is_only and not function.is_set_between(name, at, binding.at):
                return fields.get(attribute, UNKNOWN)
        return fields[name] if isinstance(fields.get(name), Config) else UNKNOWN

    def _from_outside(self, name: str) -> Any:
        function = self.function
        if self.link and (name in function.defaults or name in function.code.co_freevars):
            link, self.link = self.link, None
            link()
        if name in self.arguments:
            caller, argument = self.arguments[name]
            return caller.read(argument)
        if name in function.defaults:
            default = function.defaults[name]
            if not (default and self.uses_defaults):
                return UNKNOWN
            return self.global_(default.id) if isinstance(default, ast.Name) else self.read(default)
        if name in function.code.co_freevars:
            return (
                self.enclosing[0].variable(name, self.enclosing[1]) if self.enclosing else UNKNOWN
            )
        return self.global_(name)

    def global_(self, name: str) -> Any:
        return self.wrapped(self.namespace.get(name, UNKNOWN), name)

    def called(self, callee: Any, call: ast.Call, owner: Instance | None) -> "Scope | None":
        """The scope of a helper function or a method, for reading its result."""
        function = function_of(callee.__code__) if self.depth < _DEEPEST_CALL else None
        if function is None or owner_of(function.code.co_filename) == "library":
            return None
        scope = Scope(function, callee.__globals__, owner, self.field)
        scope.depth = self.depth + 1
        scope.pass_arguments(self, call, skipped=owner is not None)
        return scope

    def results(self) -> Iterator[tuple[Binding, bool]]:
        """Each `return` that may run, and whether it surely does."""
        is_sure = True
        for binding in self.function.bindings.get(RESULT, ()):
            if (has_run := self.has_run(binding.blocks, END)) is not False:
                yield binding, is_sure and bool(has_run)
                is_sure = False
                if has_run:
                    return
