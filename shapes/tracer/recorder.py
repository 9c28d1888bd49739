"""The tracer's front door: record a block, then ask about it."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from types import TracebackType
from typing import Any, Self

from torch import Tensor

from shapes.common.errors import InputError
from shapes.common.garbage import collection_paused, collection_slowed
from shapes.tracer.backward.axes import AnalysisWithBackward
from shapes.tracer.capture import Capture, Observer, Skip
from shapes.tracer.checks.table import NamedRun
from shapes.tracer.config_sizes import config_sizes
from shapes.tracer.cost.counting import count_costs
from shapes.tracer.cost.record import CostRecord, Weight, weights_of
from shapes.tracer.cost.results import Costs
from shapes.tracer.described import Described, coverage_of
from shapes.tracer.eager import compile_paused
from shapes.tracer.explain.causes import explain
from shapes.tracer.explain.failure import Explanation, find_failure
from shapes.tracer.findings import checks_named, collect
from shapes.tracer.graph import Op, Value
from shapes.tracer.reading.mentions import Mentions
from shapes.tracer.results import Call, Naming, Recording
from shapes.tracer.stack import Stack
from shapes.tracer.stated import Stated
from shapes.tracer.steps import build_steps

OP_LIMIT = 200_000
_TORCH_ERRORS = (RuntimeError, IndexError, ValueError, AssertionError, TypeError)


class Recorder:
    """A context manager. `axes` maps input tensors to their names, such as "batch seq d_model"."""

    def __init__(
        self,
        axes: Mapping[Tensor, str | Sequence[str]] | None = None,
        sizes: Mapping[str, int] | None = None,
        observer: Observer | None = None,
        ignore: str | Iterable[str] = (),
        skip: Skip | None = None,
        announce: bool = False,
    ) -> None:
        """With `announce`, a run that heads for the limit on ops says so in the log at once."""
        self._ignore = checks_named(ignore)
        self._capture = capture = Capture(OP_LIMIT, observer, skip, announce)
        self._analysis = AnalysisWithBackward(
            capture.ops, capture.backward.ops, capture.sources, _checked(sizes or {})
        )
        self._analysis.read_code = partial(Mentions, capture.watcher)
        self._analysis.module_state = capture.watcher.held
        self._reads_configs = not sizes
        self._recording: tuple[int, Recording] | None = None
        self._calls: list[Call] | None = None
        self._entered = ExitStack()
        self._weights: list[Weight] = []  # listed at the end, since a model may not outlive us
        self._error: Explanation | None = None
        if not isinstance(axes, Mapping | None):
            raise InputError('Pass the axes as a dict, such as {x: "batch seq d_model"}.')
        inputs = []
        for tensor, names in (axes or {}).items():
            if not isinstance(tensor, Tensor) or not isinstance(names, str | list | tuple):
                raise InputError('The axes map each tensor to its names: {x: "batch seq d_model"}.')
            text = names if isinstance(names, str) else " ".join(map(str, names))
            inputs.append((self._capture.value(tensor), text))
        self._analysis.declare_inputs(inputs)

    def __enter__(self) -> Self:
        if self._calls is not None:
            raise InputError("A trace records one block. Make a new one for the next.")
        stated = Stated(self._capture, self._analysis.annotations, self._reads_configs)
        stack = Stack(sys._getframe(1), stated)
        self._calls = stack.calls
        self._entered.enter_context(collection_slowed())
        self._entered.enter_context(compile_paused())
        self._entered.enter_context(self._capture.recording(stack))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._entered.close()
        self._weights = weights_of(self._capture.stack.modules(), self._capture.known)
        if isinstance(error, _TORCH_ERRORS) and not isinstance(error, InputError):
            try:
                self._explain(error)
            except Exception as own:  # the user's exception must come through regardless
                warnings.warn(f"shapes could not explain this error: {own!r}", stacklevel=1)

    def axes(self, tensor: Tensor) -> tuple[str, ...]:
        if not isinstance(tensor, Tensor):
            raise InputError(f"Expected a tensor, not a {type(tensor).__name__}.")
        value = self._capture.known(tensor)
        if value is None:
            return tuple(f"?{size}" for size in tensor.shape)
        return self._analysis.names().texts(value.axes)

    def namings(self, tensor: Tensor) -> list[Naming]:
        """Why each axis of `tensor` has its name."""
        value = self._capture.known(tensor)
        if value is None:
            raise InputError("This tensor was not in the trace, so its axes have no names.")
        return list(Described(self._analysis.names()).namings_of(value))

    @collection_paused()
    def recording(self) -> Recording:
        capture, analysis = self._capture, self._analysis
        backward, updates = capture.backward.ops, capture.optimizers.updates
        if self._recording is None or self._recording[0] != len(capture.ops) + len(backward):
            described = Described(analysis.names())
            steps = build_steps(capture.ops, backward, updates, described, analysis.by_products)
            findings, ignored = collect(self.run(), self._error, self._ignore)
            recording = Recording(
                steps,
                tuple(self._calls or ()),
                findings,
                coverage_of(steps, list(analysis.without_rule), capture.stopped_at_limit),
                described.names.sizes | described.legend.sizes,
                ignored,
                described.namings(),
                described.legend.meanings,
                described.legend.shortened,
            )
            self._recording = (len(capture.ops) + len(backward), recording)
        return self._recording[1]

    def costs(self, counts: Mapping[str, int] | None = None) -> Costs:
        """`counts` are sizes that are on no axis, such as `n_layers`."""
        capture, analysis, recording = self._capture, self._analysis, self.recording()
        analysis.backward.name_insides(len(capture.ops))
        record = CostRecord(
            capture.ops,
            capture.backward.ops,
            list(capture.backward.nodes.saved.values()),
            self._weights,
            capture.sources,
            capture.trained,
            analysis.space,
            analysis.names(),
            recording,
            counts or {},
        )
        return count_costs(record)

    def value(self, tensor: Tensor) -> Value | None:
        """The record's entry for a tensor, if the run has met it."""
        return self._capture.known(tensor)

    @property
    def ops(self) -> list[Op]:
        """Every kernel so far. Their values have axes only after `run`."""
        return self._capture.ops

    @property
    def has_backward(self) -> bool:
        return bool(self._capture.backward.ops)

    def run(self) -> NamedRun:
        """The ops with their axes worked out."""
        return NamedRun(self._capture.ops, self._analysis.space, self._analysis.names())

    def _explain(self, error: Exception) -> None:
        capture = self._capture
        if capture.stopped_at_limit:
            return
        op, message = capture.failed or (None, "")
        failed = (
            op
            if op is not None and op.index == len(capture.ops) and message in str(error)
            else None
        )
        failure = find_failure(error, capture.ops, failed, capture.value)
        if failure is not None:
            self._error, self._recording = explain(self.run(), failure), None
            error.add_note(f"shapes: {self.recording().findings[-1].message}")


def _checked(sizes: Any) -> dict[str, int]:
    if hasattr(sizes, "model_type"):
        return config_sizes(sizes)
    if not isinstance(sizes, Mapping):
        raise InputError('Pass the sizes as a dict, such as {"n_heads": 4}.')
    for name, size in sizes.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"{name!r} cannot name an axis. Use a word such as n_heads.")
        if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 0:
            raise InputError(f"The size of {name} must be a whole number, not {size!r}.")
    return {name: int(size) for name, size in sizes.items()}
