"""Putting back what a run changed, so that the next run starts from the same place."""

import operator
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from shapes.common.frames import owner_of
from shapes.experiments.values import is_ordinary, storage_of

MAX_COPIED_BYTES = 2**28
_MAX_OBJECTS = 100_000
_PLAIN = (str, bytes, int, float, complex, bool, type(None), type, ModuleType, CodeType)
_REGISTRIES = ("_modules", "_parameters", "_buffers")


class Snapshot:
    """The attributes, containers, tensors and arrays that can be reached from some callables.

    It follows `self`, closures, defaults and the globals that the user's own functions name.
    Tensors are copied up to `copied_bytes` in all, buffers and caches before parameters.
    """

    def __init__(self, *roots: object, copied_bytes: int = MAX_COPIED_BYTES) -> None:
        self._containers: list[tuple[str, Any, Any]] = []
        self._variables: list[tuple[str, Any, Any]] = []  # closure cells
        self._globals: list[tuple[str, dict[str, Any], Any]] = []
        self._generators: list[tuple[torch.Generator, torch.Tensor]] = []
        self.modules: dict[str, torch.nn.Module] = {}
        arrays = self._walk(roots)
        arrays.sort(key=lambda each: (isinstance(each[1], torch.nn.Parameter), each[1].nbytes))
        self._arrays, room = [], copied_bytes
        for name, array in arrays:
            room -= array.nbytes
            self._arrays.append(_Saved(name, array, is_copied=room >= 0))
        self.tensors = [each for _, each in arrays if isinstance(each, torch.Tensor)]
        self._memory = set(map(storage_of, self.tensors))
        self.lost: list[str] = []  # written to, and too large to have been copied

    def shares_memory(self, tensor: torch.Tensor) -> bool:
        """Whether `restore` could change the tensor."""
        return storage_of(tensor) in self._memory

    def restore(self) -> list[str]:
        """Undo every change since the snapshot, and name what had changed."""
        changed = []
        for name, container, saved in self._containers:
            changed += _put_back(name, container, saved)
        for name, cell, value in self._variables:
            if cell.cell_contents is not value:
                cell.cell_contents = value
                changed.append(name)
        for name, namespace, value in self._globals:
            if namespace.get(name) is not value:
                namespace[name] = value
                changed.append(name)
        for generator, state in self._generators:
            generator.set_state(state)
        for array in self._arrays:
            if array.has_changed():
                changed.append(array.name)
                if not array.put_back() and array.name not in self.lost:
                    self.lost.append(array.name)
        return changed

    def _walk(self, roots: tuple[object, ...]) -> list[tuple[str, Any]]:
        arrays: list[tuple[str, Any]] = []
        seen: dict[int, object] = {}  # the values too, so that no id is used again
        waiting: deque[tuple[str, Any]] = deque(("", root) for root in roots)
        while waiting and len(seen) < _MAX_OBJECTS:
            name, value = waiting.popleft()
            if isinstance(value, _PLAIN) or id(value) in seen:
                continue
            seen[id(value)] = value
            if isinstance(value, np.ndarray):
                arrays += [(name, value)] if value.flags.writeable else []
            elif isinstance(value, torch.Tensor):
                arrays += [(name, value)] if not is_lazy(value) and is_ordinary(value) else []
            elif isinstance(value, torch.Generator):
                self._generators.append((value, value.get_state()))
            else:
                waiting.extend(self._parts(name, value))
        return arrays

    def _parts(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            entries = dict(dict.items(value))  # past a subclass, whose lookups may run code
            self._containers.append((name, value, entries))
            yield from ((_member(name, key), part) for key, part in entries.items())
        elif isinstance(value, list | deque | set | tuple):
            if not isinstance(value, tuple):
                self._containers.append((name, value, list(value)))
            yield from ((f"{name}[{index}]", part) for index, part in enumerate(value))
        elif isinstance(value, MethodType):
            yield from ((name, value.__self__), (name, value.__func__))
        elif isinstance(value, partial):
            yield from ((name, part) for part in (value.func, value.args, value.keywords))
        elif isinstance(value, FunctionType):
            yield from self._variables_of(value)
        elif _may_hold_state(value):
            if isinstance(value, torch.nn.Module):
                self.modules[name or type(value).__name__] = value
            yield name, vars(value)
            yield from ((name, getattr(type(value), m, None)) for m in ("forward", "__call__"))

    def _variables_of(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                self._variables.append((name, cell, cell.cell_contents))
            except ValueError:  # not assigned yet
                continue
            yield name, cell.cell_contents
        if owner_of(code.co_filename) == "user":
            yield function.__name__, function.__defaults__
            for name in _names_in(code):
                if name in function.__globals__:
                    self._globals.append((name, function.__globals__, function.__globals__[name]))
                    yield name, function.__globals__[name]


class _Saved:
    def __init__(self, name: str, array: Any, is_copied: bool) -> None:
        self.name, self._array = name, array
        self._is_tensor = isinstance(array, torch.Tensor)
        self._copy: Any = None
        if is_copied:
            self._copy = array.detach().clone() if self._is_tensor else array.copy()
        self._version = self._current_version()

    def _current_version(self) -> int | None:
        return self._array._version if self._is_tensor and not self._array.is_inference() else None

    def has_changed(self) -> bool:
        if self._version != self._current_version():
            return True
        # BatchNorm's kernel and writes through `.data` do not count as a new version.
        if self._copy is None or isinstance(self._array, torch.nn.Parameter):
            return False
        now, then = self._array, self._copy
        if self._is_tensor and torch.equal(now, then):
            return False
        return now.shape != then.shape or bool(((now != then) & (then == then)).any())

    def put_back(self) -> bool:
        if self._copy is not None and not self._is_tensor:
            self._array[...] = self._copy
        elif self._copy is not None:
            with torch.inference_mode(self._array.is_inference()), torch.no_grad():
                if self._array.shape == self._copy.shape:
                    self._array.copy_(self._copy)
                else:
                    self._array.data = self._copy.clone()
        self._version = self._current_version()
        return self._copy is not None


def _may_hold_state(value: object) -> bool:
    """Loggers, locks and the like belong to the process, and must not be wound back."""
    package = str(type(value).__module__).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and package != "types"
    return hasattr(value, "__dict__") and not is_standard


def _member(owner: str, key: object) -> str:
    if key in _REGISTRIES:
        return owner
    return f"{owner}.{key}".lstrip(".") if isinstance(key, str) else f"{owner}[{key!r}]"


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _put_back(name: str, container: Any, saved: Any) -> list[str]:
    if not (saved or container):  # as most of a module's tables of hooks are
        return []
    if isinstance(container, dict):
        now = dict(dict.items(container))
        keys = [key for key in saved if key not in now or now[key] is not saved[key]]
        added = [key for key in now if key not in saved]
        plain = OrderedDict if isinstance(container, OrderedDict) else dict
        for key in keys:
            plain.__setitem__(container, key, saved[key])
        for key in added:
            plain.__delitem__(container, key)
        return [_member(name, key) for key in keys + added]
    if len(container) == len(saved) and all(map(operator.is_, container, saved)):
        return []
    container.clear()
    (container.update if isinstance(container, set) else container.extend)(saved)
    return [name]
