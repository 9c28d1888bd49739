"""Tracing a program that knows nothing of us, for a few calls of each model and no longer.

A window is a stretch of the run with a recorder of its own: about one step of a loop. The first
opens at the start, and a later one when a model is called that has not had its share of calls.
It stays open after the model returns, to see the loss. It ends when one of its models is called
again, at a backward pass, or after many ops outside any model. Between windows, all that is left
of us is a wrapper round `nn.Module.__call__`.
"""

import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch._C._dynamo import eval_frame
from torch.compiler import is_dynamo_compiling
from torch.utils.weak import WeakIdKeyDictionary

from shapes.common.frames import is_citable, owner_of
from shapes.tracer.construction import frames_from, is_building
from shapes.tracer.modes import is_under_torch, replaced, surviving_inference_mode, top_mode
from shapes.tracer.recorder import Recorder

CALLS = 3
OPS_OUTSIDE_MODELS = 5_000  # in a row
OPS_IN_A_WINDOW = 20_000  # a model's call is never cut for this

_BACKWARD = torch.autograd.backward.__code__

Companion = Callable[[Recorder], AbstractContextManager[object]]


class ModelCall(NamedTuple):
    model: str  # its class
    number: int  # from 1; training and eval are counted apart
    training: bool


@dataclass(eq=False)
class Window:
    recorder: Recorder
    calls: dict[Hashable, ModelCall] = field(default_factory=dict)  # by kind of model
    was_cut: bool = False  # by a limit on ops
    saw_error: bool = False  # that ended the program


@dataclass
class _Open:
    window: Window
    entered: ExitStack
    mode: object
    models: set[int] = field(default_factory=set)
    ops_outside: int = 0
    is_over: bool = False  # it records no more, and closes when it safely can


class _Thread(threading.local):
    in_model = False
    open: _Open | None = None


class Windows:
    """`companion` is entered with each window's recorder, for as long as the window is open."""

    def __init__(
        self,
        calls: int = CALLS,
        sizes: Mapping[str, int] | None = None,
        ignore: Sequence[str] = (),
        backward: bool = False,
        companion: Companion | None = None,
        axes: Mapping[Tensor, str] | None = None,
    ) -> None:
        self.windows: list[Window] = []
        self._share, self._axes, self._sizes, self._ignore = calls, axes, sizes, ignore
        self._backward, self._companion = backward, companion
        self._counts: Counter[Hashable] = Counter()
        self._kinds: Any = WeakIdKeyDictionary()
        self._thread = _Thread()
        self._home = 0

    @contextmanager
    def following(self) -> Iterator[None]:
        """An error that leaves the block is explained, if a window saw it."""
        self._home = threading.get_ident()
        with replaced(nn.Module, "__call__", self._wrapped), surviving_inference_mode():
            self._open()
            try:
                yield
            except BaseException as error:
                self._close(error)
                raise
            self._close()

    def _wrapped(self, original: Callable[..., Any]) -> Callable[..., Any]:
        # torch's compiler keeps `call` for good. Held by it, the record would hold the program's
        # globals past its exit, and a file that it left open would never be flushed.
        thread, reference = self._thread, weakref.ref(self)

        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if is_dynamo_compiling() or thread.in_model or eval_frame.get_eval_frame_callback():
                return original(module, *args, **kwargs)
            if (windows := reference()) is None or (kind := windows._kind_of(module)) is None:
                return original(module, *args, **kwargs)
            must_end_here = windows._before(module, (kind, module.training))
            thread.in_model = True
            try:
                return original(module, *args, **kwargs)
            finally:
                thread.in_model = False
                if must_end_here:
                    windows._close()

        # Compiled, this one function would hold the graphs of every model, and soon have too many.
        actions = eval_frame._FrameAction
        strategy = eval_frame._FrameExecStrategy(actions.SKIP, actions.DEFAULT)
        eval_frame.set_code_exec_strategy(call.__code__, strategy)
        return call

    def _kind_of(self, module: nn.Module) -> Hashable | None:
        """The same for models that are built alike; None for a bare loss or activation."""
        if type(module).__module__.startswith("torch.") and not (
            module._parameters or module._modules
        ):
            return None
        if (kind := self._kinds.get(module)) is None:
            weights = [w.shape for w in module.parameters() if not nn.parameter.is_lazy(w)]
            kind = self._kinds[module] = hash((tuple(map(type, module.modules())), *weights))
        return kind

    def _before(self, module: nn.Module, kind: Hashable) -> bool:
        """Open or close a window for this call. True if the window may not outlast the call."""
        thread, must_end_here = self._thread, False
        is_wanted = self._counts[kind] < self._share
        if (thread.open is None and not is_wanted) or _is_no_real_call():
            return False
        if (now := thread.open) is not None:
            if len(now.window.recorder.ops) > OPS_IN_A_WINDOW:
                now.window.was_cut = now.is_over = True
            if now.is_over or id(module) in now.models:
                now.is_over = True
                if is_under_torch(sys._getframe()):
                    self._close_soon()
                else:
                    self._close()
        if thread.open is None and is_wanted:
            # Modes leave in the order that they came, and nobody would close another thread's.
            is_at_home = threading.get_ident() == self._home
            must_end_here = (
                top_mode() is not None or is_under_torch(sys._getframe()) or not is_at_home
            )
            self._open()
        if (now := thread.open) is not None and not now.is_over:
            now.models.add(id(module))
            now.ops_outside = 0
            if kind not in now.window.calls:
                self._counts[kind] += 1
                name = type(getattr(module, "_orig_mod", module)).__name__
                now.window.calls[kind] = ModelCall(name, self._counts[kind], module.training)
        return must_end_here

    def _open(self) -> None:
        window = Window(Recorder(self._axes, self._sizes, ignore=self._ignore, skip=self._skips))
        entered = ExitStack()
        entered.enter_context(window.recorder)
        if self._companion is not None:
            entered.enter_context(self._companion(window.recorder))
        self.windows.append(window)
        self._thread.open = _Open(window, entered, top_mode())

    def _close(self, error: BaseException | None = None) -> None:
        if sys.getprofile() == self._close_in_their_code:
            sys.setprofile(None)
        if (now := self._thread.open) is None:
            return
        error, now.is_over = None if now.is_over else error, True
        now.window.saw_error = error is not None
        if top_mode() is now.mode:  # or else the program's own mode has to leave first
            self._thread.open = None
            now.entered.__exit__(None if error is None else type(error), error, None)

    def _skips(self, frame: FrameType) -> bool:
        """Asked before each op. A mode cannot leave from inside an op, so that is put off."""
        thread = self._thread
        if (now := thread.open) is None:  # a thread of autograd's
            return not self._backward
        if not now.is_over:
            if thread.in_model or torch._C._current_graph_task_id() != -1:
                return False
            now.ops_outside += 1
            now.window.was_cut = now.ops_outside > OPS_OUTSIDE_MODELS
            at_backward = any(each.f_code is _BACKWARD for each in frames_from(frame))
            now.is_over = now.window.was_cut or (at_backward and not self._backward)
            if not now.is_over:
                return _is_no_real_call()
        self._close_soon()
        return True

    def _close_soon(self) -> None:
        if sys.getprofile() is None:  # with a profiler on, the next call of a model does it
            sys.setprofile(self._close_in_their_code)

    def _close_in_their_code(self, frame: FrameType, event: str, argument: object) -> None:
        if owner_of(frame.f_code.co_filename) == "shapes":
            return
        # A function that has not begun, or that has ended, holds nothing.
        running = (event in ("call", "return") and frame.f_back) or frame
        if is_citable(running.f_code.co_filename) and not is_under_torch(running):
            self._close()


def _is_no_real_call() -> bool:
    """Construction, export, and the second run of a checkpointed block."""
    is_captured = torch.compiler.is_compiling() or torch._C._is_tracing()
    return is_captured or torch._C._current_graph_task_id() != -1 or is_building(sys._getframe())
