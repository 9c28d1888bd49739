"""Recording what an answer really ran: the torch calls it made, and the memory they took."""

import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from shapes.common.frames import owner_of
from shapes.common.source import Location
from shapes.experiments.cases import Arguments
from shapes.experiments.runs import Function, attempt
from shapes.experiments.values import is_ordinary, storage_of, tensors_in
from shapes.practice.grader.lines import is_answers
from shapes.practice.runner import time_limit
from shapes.tracer.graph import Op
from shapes.tracer.recorder import Recorder

_CALLS_FORWARD = inspect.getfile(nn.Module)
_ALIASES = {"rmatmul": "matmul", "linalg_matmul": "matmul"}


@dataclass(frozen=True)
class Call:
    """One torch function, method or operator, as the answer or a library called it."""

    name: str  # bare, as in "matmul" for `a @ b`, "getitem", "mT", "add_"
    arguments: tuple[Any, ...]  # positional, then keyword
    result: Any
    lines: tuple[Location, ...]  # of the answer, innermost first
    library: str  # the module through which the answer made the call, such as einops.einops

    @property
    def storages_read(self) -> set[int]:
        return {storage_of(tensor) for tensor in _dense(self.arguments)}

    @property
    def storages_made(self) -> set[int]:
        return {storage_of(tensor) for tensor in _dense(self.result)} - self.storages_read


@dataclass(frozen=True)
class Kernel:
    """One ATen operation. These show the copies that a call such as matmul hides."""

    name: str
    bytes_allocated: int
    lines: tuple[Location, ...]
    call: int  # index in Watched.calls


@dataclass(frozen=True)
class Watched:
    arguments: Arguments
    result: Any
    calls: tuple[Call, ...]
    kernels: tuple[Kernel, ...]  # only on request, since watching them is slow

    def call_that_made(self, value: Any) -> Call | None:
        tensor = next(tensors_in(value), None)
        made = (c for c in self.calls if any(t is tensor for t in tensors_in(c.result)))
        return next(made, None)

    def maker_of(self, value: Any) -> tuple[Location, ...]:
        call = self.call_that_made(value)
        return call.lines if call else ()


def call_answer(function: Function, /, *arguments: Any, **keywords: Any) -> Any:
    """Call by position, so that an answer may rename its parameters. Stack walks stop here."""
    time_limit.renew()
    return function(*arguments, *keywords.values())


def count_calls(action: Callable[[], Any]) -> int:
    with _Calls(keeps=False) as calls:
        action()
    return calls.count


def watch(function: Function, arguments: Arguments, *, kernels: bool) -> Watched:
    calls = _Calls(keeps=True)
    seen: list[Kernel] = []

    def note(op: Op, args: Any, kwargs: Any, result: Any) -> None:
        given = {storage_of(tensor) for tensor in _dense((args, kwargs))}
        new = [tensor for tensor in _dense(result) if storage_of(tensor) not in given]
        size = sum(tensor.untyped_storage().nbytes() for tensor in new)
        seen.append(Kernel(op.name, size, _running()[0], len(calls.seen)))

    def watched() -> Any:
        with Recorder(observer=note) if kernels else contextlib.nullcontext(), calls:
            return call_answer(function, **arguments)

    result, _ = attempt(watched)
    return Watched(arguments, result, tuple(calls.seen), tuple(seen))


def _running() -> tuple[tuple[Location, ...], str]:
    """The answer's lines now running, innermost first, and the library module they called."""
    lines: list[Location] = []
    library, frame = "", inspect.currentframe()
    while frame is not None and frame.f_code is not call_answer.__code__:
        file = frame.f_code.co_filename
        if is_answers(file):
            lines.append(Location(file, frame.f_lineno))
        elif not lines and owner_of(file) != "shapes" and file != _CALLS_FORWARD:
            library = frame.f_globals.get("__name__", "")
        frame = frame.f_back
    return tuple(lines), library


def _name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    if name == "__get__":
        name = getattr(getattr(function, "__self__", None), "__name__", name)
    if name.startswith("__"):
        name = name.strip("_")
    name = name.partition(".")[0]  # torch.ops.aten.mm.default is called "mm.default"
    return _ALIASES.get(name, name)


class _Calls(TorchFunctionMode):
    def __init__(self, *, keeps: bool) -> None:
        super().__init__()
        self.count = 0
        self._keeps = keeps
        self.seen: list[Call] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.count += 1
        if not self._keeps:
            return func(*args, **kwargs)
        lines, library = _running()
        result = None
        try:
            result = func(*args, **kwargs)
            return result
        finally:
            arguments = (*args, *kwargs.values())
            self.seen.append(Call(_name_of(func), arguments, result, lines, library))


def _dense(value: Any) -> list[Tensor]:
    return [tensor for tensor in tensors_in(value) if is_ordinary(tensor)]
