"""The dispatch mode that writes down every op. It changes nothing, unless an observer does."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch._ops import OpOverload
from torch.overrides import enable_reentrant_dispatch
from torch.utils._python_dispatch import TorchDispatchMode

from shapes.tracer import symptoms
from shapes.tracer.backward.nodes import next_number
from shapes.tracer.backward.optimizers import Optimizers
from shapes.tracer.backward.passes import BackwardOp, Passes, tensors_among
from shapes.tracer.graph import Op, Signature, Site, Value
from shapes.tracer.reading.watching import Watcher
from shapes.tracer.results import Phase
from shapes.tracer.signatures import is_composite, signature_of
from shapes.tracer.stack import Stack
from shapes.tracer.values import Values

_EINSUM = Signature("einsum")
_NO_KEYWORDS: dict[str, Any] = {}
_PLAIN = frozenset({int, float, bool, str, type(None)})
_NO_TENSORS = _PLAIN | {list}
_BACKWARD_OPS_FOR_EACH_FORWARD = 4  # allowed, on top of the limit
_MANY_OPS = 25_000  # about twice a forward pass of the largest Llama
_GOES_ON = (
    "shapes: %s ops so far. Recording stops at the limit of %s, and a long trace is slow to show. "
    "If this is a loop, trace one step of it."
)
_STOPS = "shapes: the limit on ops was reached. The code runs on, unrecorded."

_log = logging.getLogger(__name__)
_backward_pass_id = torch._C._current_graph_task_id  # -1 outside one

# Called after each kernel outside a backward pass, below autograd, with the op, its real arguments
# and keywords, and its result. What the observer runs is not recorded. It returns None, or a result
# to use instead, with the same shapes and strides; the result of a view or of a write must be
# changed in place.
Observer = Callable[[Op, tuple[Any, ...], dict[str, Any], Any], Any]
# Asked before each kernel, with the frame that runs it. True lets it run unrecorded.
Skip = Callable[[FrameType], bool]


class _Kernel(NamedTuple):
    signature: Signature
    is_composite: bool
    run: Callable[..., Any]


_kernels: dict[int, _Kernel] = {}  # by id, since torch hashes its ops in Python


class Capture(TorchDispatchMode):
    supports_higher_order_operators = True  # such as flex_attention and cond: one op each

    def __init__(
        self,
        limit: int,
        observer: Observer | None = None,
        skip: Skip | None = None,
        announce: bool = False,
    ) -> None:
        super().__init__()
        self.ops: list[Op] = []
        self.sources: list[Value] = []
        self.trained: set[Value] = set()  # the sources that gradients end in
        self.failed: tuple[Op, str] | None = None  # the last op to raise, and what it said
        self.stopped_at_limit = False
        self.stack: Stack
        self._values = Values()
        self.known = self._values.known
        self.backward = Passes(self.ops, self.known)
        self.optimizers = Optimizers(self.value)
        self.watcher = Watcher(self.ops, self.known, self.value)
        self._limit, self._announces = limit, announce
        self._next_mark = min(limit, _MANY_OPS)  # at this count of ops there is something to say
        self._observer, self._skip = observer, skip
        self._with_nan: set[Value] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # True would import torch._dynamo, which takes seconds

    @contextmanager
    def recording(self, stack: Stack) -> Iterator[None]:
        self.stack = stack
        with self.backward.watching(stack), self.optimizers.watching(stack), self:
            yield

    def value(self, tensor: Tensor) -> Value:
        value = self.known(tensor)
        if value is None:
            value = self._values.add(tensor, None)
            self.sources.append(value)
            self.watcher.source(tensor, value)
            if tensor.requires_grad and tensor.is_leaf:
                self.trained.add(value)
        return value

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        signature, composite, run = _kernels.get(id(func)) or _read_schema(func)
        ops, stack, nodes = self.ops, self.stack, self.backward.nodes
        # On a thread of autograd's own, no Python frame is above this one.
        if self._skip is not None and self._skip(sys._getframe().f_back or sys._getframe()):
            return run(*args, **kwargs)
        index, name = len(ops), signature.name
        if index >= self._next_mark and not self.stopped_at_limit:
            self._pass_mark()
        if self.stopped_at_limit:
            return run(*args, **kwargs)
        if composite and not any(isinstance(a, Tensor) and a.is_nested for a in args):
            # Autograd would have taken it apart; under inference_mode it arrives whole.
            with self, enable_reentrant_dispatch():
                return func._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        makes_nodes = next_number() != nodes.idle_at
        if makes_nodes and name != "detach":  # autograd's own comes before the node is complete
            nodes.mark()
        if _backward_pass_id() != -1:
            return self._in_backward(signature, args, kwargs)

        frame = sys._getframe(1)
        stepping = self.optimizers.running and self.optimizers.site(frame)
        site = stepping or stack.site(frame)
        einsum, stack.einsum = stack.einsum, None
        inputs: list[Value] = []
        positional = self._describe(args, inputs)
        named = self._describe_named(kwargs, inputs) if kwargs else _NO_KEYWORDS
        phase: Phase = "optimizer" if stepping else "forward"
        op = kernel = Op(index, signature, name, positional, named, inputs, site, phase)
        try:
            result = run(*args, **kwargs)
        except Exception as error:
            self.failed = (op, str(error).partition("\n")[0])
            raise
        if name == "detach" and ops and ops[-1].site is site:
            # Autograd's own, which is no step of the user's.
            self._values.link(result, inputs[0])
            return result
        tensors = (result,) if type(result) is Tensor else _tensors_in(result)
        for tensor in tensors:
            op.outputs.append(self._values.add(tensor, op))
        if einsum is None:
            ops.append(op)
        else:
            op = self._into_einsum(kernel, einsum, site)
        if op.name in symptoms.EXAMINED:
            op.symptom = symptoms.examine(op, args, kwargs, result)
        if op.symptom or (self._with_nan and not self._with_nan.isdisjoint(op.inputs)):
            self._follow_nan(op, tensors)
        if self._observer is not None:
            with torch._C.DisableTorchFunction():
                other = self._observer(kernel, args, kwargs, result)
            if other is not None:
                result, tensors = other, _tensors_in(other)
                for tensor, value in zip(tensors, op.outputs, strict=True):
                    self._values.link(tensor, value)
        if makes_nodes:
            nodes.after(kernel, tensors)
        return result

    def _in_backward(self, signature: Signature, args: Any, kwargs: dict[str, Any]) -> Any:
        """This may be autograd's own thread, so the line comes from the running node."""
        inputs: list[Value] = []
        for tensor in tensors_among([*args, *kwargs.values()]):
            if self.known(tensor) is None:  # not a source: the forward pass has no use for it
                self._values.add(tensor, None)
        positional, named = self._describe(args, inputs), self._describe_named(kwargs, inputs)
        index, name, unplaced = len(self.ops), signature.name, cast(Site, None)
        op = BackwardOp(index, signature, name, positional, named, inputs, unplaced, "backward")
        result = signature.kernel(*args, **kwargs)
        if op.name == "detach":
            self._values.link(result, inputs[0])
        else:
            op.outputs = [self._values.add(tensor, op) for tensor in _tensors_in(result)]
        self.backward.add(op, args, sys._getframe(1).f_back)
        if op.outputs:
            self.backward.nodes.after(op, _tensors_in(result))
        if len(self.backward.ops) >= _BACKWARD_OPS_FOR_EACH_FORWARD * self._limit:
            self._stop()
        return result

    def _pass_mark(self) -> None:
        """Speak while the block runs, since reaching the limit and showing it take seconds."""
        if len(self.ops) >= self._limit:
            self._stop()
            return
        self._next_mark = self._limit
        if self._announces:
            _log.warning(_GOES_ON, f"{len(self.ops):,}", f"{self._limit:,}")

    def _stop(self) -> None:
        self.stopped_at_limit = True
        if self._announces:
            _log.warning(_STOPS)

    def _describe(self, args: Any, inputs: list[Value]) -> list[Any]:
        described: list[Any] = []
        for arg in args:
            kind = type(arg)
            if kind is Tensor or (kind not in _NO_TENSORS and isinstance(arg, Tensor)):
                inputs.append(arg := self.known(arg) or self.value(arg))
            elif kind is list and _PLAIN.issuperset(map(type, arg)):
                arg = arg[:]
            elif kind not in _PLAIN:
                arg = self._describe(arg, inputs) if isinstance(arg, (list, tuple)) else None
            described.append(arg)
        return described

    def _describe_named(self, kwargs: dict[str, Any], inputs: list[Value]) -> dict[str, Any]:
        given = {name: arg for name, arg in kwargs.items() if name != "out"}
        return dict(zip(given, self._describe(given.values(), inputs), strict=True))

    def _into_einsum(self, part: Op, frame: FrameType, site: Site) -> Op:
        """Make one op of all the kernels that a call of torch.einsum runs."""
        names = frame.f_locals
        op: Op | None = names.get("<op>")  # noted on the frame, which lasts just as long
        if op is None or not self.ops or op is not self.ops[-1]:
            operands = [self.value(tensor) for tensor in names["operands"]]
            op = Op(len(self.ops), _EINSUM, "einsum", [names["equation"]], {}, operands, site)
            names["<op>"] = op
            self.ops.append(op)
        part.index = op.index
        op.parts = [*(op.parts or ()), part]
        op.outputs = part.outputs
        for output in op.outputs:
            output.op = op
        return op

    def _follow_nan(self, op: Op, tensors: Any) -> None:
        for tensor, value in zip(tensors, op.outputs, strict=True):
            if symptoms.holds_nan(tensor):
                self._with_nan.add(value)
                op.symptom = op.symptom or symptoms.NAN_SPREAD


def _read_schema(func: Any) -> _Kernel:
    if isinstance(func, OpOverload):
        run = func._op if type(func) is OpOverload else func  # all that calling it would do
        kernel = _Kernel(signature_of(func), is_composite(func), run)
    else:
        kernel = _Kernel(Signature(func.name(), kernel=func), False, func)
    _kernels[id(func)] = kernel  # its signature keeps `func`, and so its id
    return kernel


def _tensors_in(result: Any) -> Sequence[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    return [t for t in result if isinstance(t, Tensor)] if isinstance(result, (list, tuple)) else []


# A torch.compile that is first used inside the block would try to compile the mode itself.
set_code_exec_strategy(
    Capture.__torch_dispatch__.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP)
)
