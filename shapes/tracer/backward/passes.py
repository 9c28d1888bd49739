"""The kernels of backward passes, each placed at the forward line that it belongs to."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import get_ident
from types import CodeType, FrameType
from typing import Any, NamedTuple, cast

import torch
import torch.utils.checkpoint
from msgspec.structs import replace
from torch import Tensor

from shapes.common.source import Location
from shapes.tracer.backward.nodes import Nodes, Origin
from shapes.tracer.backward.recomputing import Originals
from shapes.tracer.graph import Op, Site, Value
from shapes.tracer.results import Call, Role
from shapes.tracer.stack import USER, Stack, describe_code

_ENGINE = torch.autograd.graph._engine_run_backward.__code__
_CHECKPOINT = torch.utils.checkpoint.__file__


@dataclass(slots=True, eq=False)
class NodeRun:
    """One run of one of autograd's nodes."""

    key: tuple[int, int, int]  # the pass, the node's number, and its leaf
    origin: Origin  # empty if the forward pass ran before the trace
    site: Site
    leaf: Value | None  # the tensor whose `.grad` the node fills
    forward: CodeType | None  # of a custom function
    calls: dict[tuple[int, ...], Call] = field(default_factory=dict)


class BackwardOp(Op):
    """Its `index` is that of the next forward op."""

    run: NodeRun = cast(NodeRun, None)  # `Passes.add` gives it this, and its site
    original: Op | None = None  # the forward kernel that a checkpoint runs again
    is_written: bool = False  # by the user, in a custom function or a hook

    @property
    def anchor(self) -> Op | None:
        """The forward kernel that it is shown under."""
        if self.original is not None or not self.run.origin:
            return self.original
        first, last = self.run.origin[0], self.run.origin[-1]
        return first.anchor if isinstance(first, BackwardOp) else last

    @property
    def role(self) -> Role:
        if self.original is not None:
            return "recomputes"
        if self.is_written:
            return ""
        return "adds" if self.accumulates else "gradient" if self.run.leaf is None else "stores"

    @property
    def accumulates(self) -> bool:
        """Whether it adds a gradient to one that the same tensor got from another use."""
        if self.name != "add" or self.is_written or self.original or len(self.inputs) != 2:
            return False
        operands = self.run.origin[-1].inputs if self.run.origin else []
        makers = [value.op for value in self.inputs]
        return len(set(operands)) < len(operands) or any(
            not isinstance(op, BackwardOp) or op.run is not self.run for op in makers
        )


class _Python(NamedTuple):
    """The Python code that runs between autograd's engine and a kernel."""

    frames: list[FrameType]  # the user's, outermost first
    in_checkpoint: bool


class Passes:
    def __init__(self, forward: list[Op], known: Callable[[Tensor], Value | None]) -> None:
        self.ops: list[BackwardOp] = []
        self.nodes = Nodes(known)
        self._known = known
        self._stack: Stack
        self._originals = Originals(forward)
        self._runs: dict[int, NodeRun] = {}  # the latest of each thread
        self._entered_in = 0

    @contextmanager
    def watching(self, stack: Stack) -> Iterator[None]:
        self._stack, self._entered_in = stack, get_ident()
        self.nodes.open()
        try:
            yield
        finally:
            self.nodes.close()

    def add(self, op: BackwardOp, args: Sequence[Any], frame: FrameType | None) -> None:
        """Place a kernel that has run, whose caller was `frame`."""
        op.run = run = self._run_of(op)
        python = _python_above(frame)
        op.site, op.is_written = run.site, bool(python.frames)
        if op.outputs and (python.in_checkpoint or (python.frames and torch.is_grad_enabled())):
            code = None if python.in_checkpoint else python.frames[-1].f_code
            op.original = self._originals.find(op, run.origin, code)
        if op.original is not None:
            op.site, op.is_written = op.original.site, False
            self._keep_inputs(op.original, args)
        elif python.frames:
            op.site = self._written_site(run, python.frames)
        self.ops.append(op)

    def _run_of(self, op: BackwardOp) -> NodeRun:
        node: Any = torch._C._current_autograd_node()  # None in a callback after the last node
        leaf = node.variable if type(node).__name__ == "AccumulateGrad" else None
        key = (torch._C._current_graph_task_id(), node._sequence_nr() if node else -1, id(leaf))
        run = self._runs.get(get_ident())
        if run is not None and run.key == key:
            return run
        self.nodes.mark_forward()
        makers = [value.op for value in op.inputs if isinstance(value.op, BackwardOp)]
        if leaf is not None and makers:  # filling `.grad` goes with the line that worked it out
            origin = makers[-1].run.origin
        else:
            origin = (self.nodes.origin_of(node) if node else None) or []
        custom = getattr(type(node), "_forward_cls", None)
        run = self._runs[get_ident()] = NodeRun(
            key,
            origin,
            origin[-1].site if origin else self._waiting_site(),
            None if leaf is None else self._known(leaf),
            getattr(custom.forward, "__code__", None) if custom else None,
        )
        return run

    def _waiting_site(self) -> Site:
        """The line that called `backward`, where the traced thread now waits."""
        site = self._stack.site(sys._current_frames()[self._entered_in])
        self._stack.einsum = None
        return site

    def _keep_inputs(self, original: Op, args: Sequence[Any]) -> None:
        """A checkpoint saves its inputs outside of any node. Running it again shows which."""
        for tensor in tensors_among(args):
            value = self._known(tensor)
            if value is not None and tensor.requires_grad and not isinstance(value.op, BackwardOp):
                self.nodes.keep(tensor, original)

    def _written_site(self, run: NodeRun, frames: list[FrameType]) -> Site:
        """A custom `backward` counts as called by the line that applied the function."""
        calls = self._stack.calls
        parent, called_at, callers = run.site.call, run.site.line, run.site.callers
        if code := run.forward:
            for depth, call in enumerate(_outwards(parent, calls)):
                is_forward = (call.file, call.first_line) == (code.co_filename, code.co_firstlineno)
                if is_forward and call.parent is not None:
                    parent, called_at = calls[call.parent], call.called_at
                    callers = callers[depth + 1 :]
                    break
        path: tuple[int, ...] = ()
        for frame in frames:
            code = frame.f_code
            path += (called_at, id(code))
            if path not in run.calls:
                where = (code.co_filename, code.co_qualname, code.co_firstlineno, run.site.module)
                run.calls[path] = Call(len(calls), parent.index, called_at, *where)
                calls.append(run.calls[path])
            callers = (Location(parent.file, called_at), *callers)
            parent, called_at = run.calls[path], frame.f_lineno
        place = {"code": frames[-1].f_code, "offset": frames[-1].f_lasti, "line": called_at}
        return replace(run.site, call=parent, callers=callers, **place)


def _python_above(frame: FrameType | None) -> _Python:
    """In autograd's own thread the stack just ends; in the caller's it goes on past the engine."""
    frames, in_checkpoint = [], False
    while frame is not None and frame.f_code is not _ENGINE:
        if describe_code(frame.f_code).kind == USER:
            frames.append(frame)
        in_checkpoint = in_checkpoint or frame.f_code.co_filename == _CHECKPOINT
        frame = frame.f_back
    return _Python(frames[::-1], in_checkpoint)


def _outwards(call: Call, calls: Sequence[Call]) -> Iterator[Call]:
    yield call
    while call.parent is not None:
        yield (call := calls[call.parent])


def tensors_among(args: Sequence[Any]) -> Iterator[Tensor]:
    for arg in args:
        if isinstance(arg, Tensor):
            yield arg
        elif isinstance(arg, list | tuple):
            yield from tensors_among(arg)
