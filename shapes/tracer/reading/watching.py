"""What variables and attributes held while the block ran. No tensor or module is kept alive."""

import inspect
import re
import sys
import warnings
import weakref
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn

from shapes.tracer.algebra.axes import Entity
from shapes.tracer.graph import Op, Value
from shapes.tracer.reading.functions import Function, function_of
from shapes.tracer.results import Call

PLAIN = frozenset({int, bool, float, str, type(None)})
_EVERY_MODULE_HAS = frozenset(vars(nn.Module()))
_CONFIG_WORDS = re.compile(r"conf|cfg|args|param|option|setting|namespace", re.IGNORECASE)
_LONGEST_TUPLE = 8
_NEVER = 2**29  # an offset
UNKNOWN: Any = type("Unknown", (), {"__repr__": lambda _: "UNKNOWN"})()


class Instance(Entity):
    """An nn.Module."""

    cls: type
    fields: dict[str, Any] = {}
    parent: "Instance | None" = None
    attribute: str = ""  # in its parent
    called_from: "tuple[Visit, int] | None" = None  # a call and an offset, if it has no parent


class Held(Entity):
    """A module's parameter or buffer."""

    owner: Instance
    attribute: str
    value: Value | None  # None until an op uses it


class Config(NamedTuple):
    """An object that holds settings and no tensors, so that it can be kept."""

    settings: Any


class Snapshot(Entity):
    before_op: int
    offset: int
    variables: dict[str, Any]


class Visit(Entity):
    """One call of a function of the user's."""

    plan: "_Plan"
    namespace: dict[str, Any]  # its globals
    caller: "Visit | None"
    called_at: int  # an offset in the caller
    snapshots: list[Snapshot] = []


class _Plan(Entity):
    """Which variables of a function to note, and on passing which offsets."""

    code: CodeType
    function: Function | None
    variables: tuple[tuple[str, bool], ...]  # each with whether its shape is read
    marks: list[int]
    copies_locals: bool  # f_locals is a copy, which would keep the tensors in it alive


_plans: dict[int, _Plan] = {}


def _plan(code: CodeType) -> _Plan:
    function = function_of(code)
    variables: dict[str, bool] = {}
    marks: list[int] = []
    if function is not None and code.co_name != "__init__":
        variables = dict.fromkeys((*function.defaults, *code.co_freevars), False)
        variables |= dict.fromkeys(function.measured, True)
        starts = {line: start for start, _, line in reversed(list(code.co_lines()))}
        for statement in function.measuring:
            lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
            marks += sorted(starts[line] for line in lines if line in starts)[:1]
    is_copy = sys.version_info < (3, 13) and bool(code.co_flags & inspect.CO_OPTIMIZED)
    is_ours = {"locals", "vars", "eval", "exec"}.isdisjoint(code.co_names)
    plan = _Plan(code, function, tuple(variables.items()), sorted(marks), is_copy and is_ours)
    _plans[id(code)] = plan
    return plan


class Watcher:
    def __init__(
        self,
        ops: list[Op],
        known: Callable[[Tensor], Value | None],
        value: Callable[[Tensor], Value],
    ) -> None:
        self.ops = ops
        self.visits: dict[int, Visit] = {}  # by Call.index
        self.models: list[Instance] = []
        self.held: dict[Value, Held] = {}
        self.configs: dict[int, Config] = {}
        self._known, self._value = known, value
        self._instances: dict[int, tuple[weakref.ref[Any], Instance]] = {}
        self._unused: dict[int, tuple[weakref.ref[Any], Held]] = {}

    def entered(self, frame: FrameType, call: Call, called_at: int) -> int:
        plan = _plans.get(id(frame.f_code)) or _plan(frame.f_code)
        caller = None if call.parent is None else self.visits.get(call.parent)
        visit = self.visits[call.index] = Visit(plan, frame.f_globals, caller, called_at)
        return self._look(frame, visit) if plan.variables else _NEVER

    def moved(self, frame: FrameType, call: Call) -> int:
        visit = self.visits[call.index]
        return self._look(frame, visit) if visit.plan.marks else _NEVER

    def met_model(self, model: nn.Module, caller: Call | None, called_at: int) -> None:
        """A module that is no child of a known one has been called."""
        try:
            instance = self._read_module(model, {})
        except Exception as own:
            warn_unread(own)
            return
        if caller is not None:
            instance.called_from = (self.visits[caller.index], called_at)
        self.models.append(instance)

    def source(self, tensor: Tensor, value: Value) -> None:
        """A tensor from before the trace has been used."""
        entry = self._unused.pop(id(tensor), None)
        if entry is not None and entry[0]() is tensor:
            entry[1].value = value
            self.held[value] = entry[1]

    def _look(self, frame: FrameType, visit: Visit) -> int:
        """Take a snapshot, and return the offset at which the next is due."""
        plan, offset = visit.plan, frame.f_lasti
        real, variables = frame.f_locals, {}
        try:
            for name, is_measured in plan.variables:
                thing = real.get(name, UNKNOWN)
                if type(thing) in PLAIN:
                    variables[name] = thing
                elif type(thing) is not Tensor:
                    variables[name] = self._describe(thing, name, is_measured)
                elif is_measured:
                    variables[name] = self._value(thing)
            visit.snapshots.append(Snapshot(len(self.ops), offset, variables))
        except Exception as own:  # an odd object in a variable must not end the user's run
            warn_unread(own)
        if plan.copies_locals and frame.f_trace is None:
            real.clear()
        passed = bisect_right(plan.marks, offset)
        return plan.marks[passed] if passed < len(plan.marks) else _NEVER

    def _describe(self, thing: Any, name: str, with_tensors: bool = False) -> Any:
        cls: type = type(thing)
        kind = _kind_of(cls)
        if kind == "plain":
            return thing
        if kind == "module":
            known = self._instances.get(id(thing))
            return known[1] if known and known[0]() is thing else self._read_module(thing, {})
        if kind == "tensor":
            return self._value(thing) if with_tensors else UNKNOWN
        if kind == "items":
            if len(thing) > _LONGEST_TUPLE or any(isinstance(item, list) for item in thing):
                return UNKNOWN
            return tuple([self._describe(item, "", with_tensors) for item in thing])
        if id(thing) not in self.configs:
            if not ((kind == "config" or _says_config(name)) and _holds_only_settings(thing)):
                return UNKNOWN
            self.configs[id(thing)] = Config(thing)
        return self.configs[id(thing)]

    def _read_module(self, module: nn.Module, seen: dict[int, Instance]) -> Instance:
        if id(module) in seen:
            return seen[id(module)]
        instance = seen[id(module)] = Instance(type(module))
        self._instances[id(module)] = (weakref.ref(module), instance)
        own, fields = vars(module), instance.fields
        tensors = [*own.get("_parameters", {}).items(), *own.get("_buffers", {}).items()]
        if not instance.cls.__module__.startswith("torch."):
            for name, thing in own.items():
                if name in _EVERY_MODULE_HAS:
                    continue
                if type(thing) in PLAIN:
                    fields[name] = thing
                elif isinstance(thing, Tensor):
                    tensors.append((name, thing))
                else:
                    fields[name] = self._describe(thing, name)
        for name, tensor in tensors:
            if tensor is not None:
                held = fields[name] = Held(instance, name, self._known(tensor))
                if held.value is None:
                    self._unused[id(tensor)] = (weakref.ref(tensor), held)
                else:
                    self.held[held.value] = held
        for name, child in own.get("_modules", {}).items():
            if child is not None:
                is_new = id(child) not in seen
                fields[name] = inner = self._read_module(child, seen)
                if is_new:
                    inner.parent, inner.attribute = instance, name
        return instance


def warn_unread(error: Exception) -> None:
    warnings.warn(f"shapes could not read names from the code: {error!r}", stacklevel=1)


@lru_cache(maxsize=256)
def _kind_of(cls: type) -> Literal["plain", "module", "tensor", "items", "config", "other"]:
    if cls in PLAIN:
        return "plain"
    if issubclass(cls, nn.Module | Tensor):
        return "tensor" if issubclass(cls, Tensor) else "module"
    if issubclass(cls, tuple | list) and not hasattr(cls, "_fields"):
        return "items"
    return "config" if _says_config(cls.__name__) or is_dataclass(cls) else "other"


@lru_cache(maxsize=4096)
def _says_config(name: str) -> bool:
    return bool(_CONFIG_WORDS.search(name))


def _holds_only_settings(thing: Any) -> bool:
    if isinstance(thing, dict):
        values = list(thing.values())
    elif isinstance(thing, tuple):
        values = list(thing)
    else:
        values = [getattr(thing, slot, None) for slot in getattr(type(thing), "__slots__", ())]
        values += getattr(thing, "__dict__", {}).values()
    values += [value[0] for value in values if type(value) in (list, tuple) and value]
    kinds = map(_kind_of, set(map(type, values)))
    return thing is not UNKNOWN and {"tensor", "module"}.isdisjoint(kinds)
