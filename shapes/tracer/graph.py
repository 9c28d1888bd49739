"""The record of a run: ops and the tensors between them, with no tensor kept alive."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from types import CodeType
from typing import TYPE_CHECKING, Any, Literal

from shapes.common.source import Location, Span, span_at
from shapes.tracer.algebra.axes import Axis, Entity, Layout
from shapes.tracer.results import Call, Phase

if TYPE_CHECKING:
    import torch


class Signature(Entity):
    """What an op's schema says."""

    name: str  # without overload or in-place mark: `add` for aten.add_.Tensor
    overload: str = ""
    parameters: Mapping[str, tuple[int, Any]] = {}  # position, default
    is_view: bool = False
    is_pointwise: bool = False
    in_place: bool = False
    writes: bool = False  # into a tensor that it is given: in place, or through `out=`
    kernel: Any = None  # the op itself, to run it again
    title: str = ""  # without the marks of torch's kernels: `layer_norm` for native_layer_norm

    def __post_init__(self) -> None:
        plain = re.sub(r"^_?(unsafe_|safe_|native_|fused_)?|_forward$", "", self.name)
        self.title = _TITLES.get(self.name, plain)
        if self.name.startswith("_scaled_dot_product"):
            self.title = "scaled_dot_product_attention"


class Site(Entity, gc=False):
    """One run of one instruction of the user's code."""

    call: Call
    line: int
    code: CodeType
    offset: int
    module: str
    in_library: bool  # the ops came from Python code inside torch
    in_loop: bool
    callers: tuple[Location, ...]  # the lines that led here, innermost first

    @property
    def location(self) -> Location:
        return Location(self.call.file, self.line)

    @property
    def stack(self) -> tuple[Location, ...]:
        return (self.location, *self.callers)

    @property
    def span(self) -> Span:
        return span_at(self.code, self.offset)


class Storage(Entity):
    """Memory, which views share."""

    id: int
    writes: "list[Op] | tuple[()]" = ()  # in place, through any view of it


class Value(Entity):
    """A tensor at one moment. An in-place op makes a new one."""

    id: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # in its storage, in elements
    dtype: "torch.dtype"
    kind: Literal["bool", "int", "float", "weight"]
    storage: Storage
    op: "Op | None"  # None for a tensor made before the trace
    axes: Layout = ()
    uses: "list[Op]" = []

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    @property
    def dtype_name(self) -> str:
        return dtype_name(self.dtype)

    @property
    def is_contiguous(self) -> bool:
        return _is_contiguous(self.shape, self.strides)

    def writes_before(self, index: int) -> list["Op"]:
        """The ops that may have changed its entries between its making and the op at `index`."""
        made = self.op.index if self.op else -1
        return [
            op
            for op in self.storage.writes
            if made < op.index < index and any(map(self.may_overlap, op.outputs))
        ]

    def may_overlap(self, other: "Value") -> bool:
        (start, stop), (other_start, other_stop) = self._extent(), other._extent()
        return self.storage is other.storage and start < other_stop and other_start < stop

    def _extent(self) -> tuple[int, int]:
        """From its first byte to its last."""
        last = sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=False))
        return self.offset * self.dtype.itemsize, (self.offset + last + 1) * self.dtype.itemsize


class Op(Entity):
    """One call into torch. Tensors among its arguments are Values."""

    index: int
    signature: Signature
    name: str  # that of the signature
    args: list[Any]
    kwargs: dict[str, Any]
    inputs: list[Value]
    site: Site
    phase: Phase = "forward"
    outputs: list[Value] = []
    parts: "list[Op] | None" = None  # the kernels that an einsum ran
    symptom: str | None = None  # what a look at the real numbers showed
    summed: Layout = ()  # these two are filled in by the op's rule
    batched: Layout = ()

    def arg(self, name: str, default: Any = None) -> Any:
        """The argument that the schema calls `name`; `default` if this overload has none."""
        parameter = self.signature.parameters.get(name)
        if parameter is None:
            return default
        position, own_default = parameter
        if position < len(self.args):
            return self.args[position]
        return self.kwargs.get(name, own_default)

    @property
    def parents(self) -> list["Op"]:
        """The ops that made its operands, and those that wrote into their memory since."""
        found: dict[Op, None] = {}
        for value in self.inputs:
            if value.op is not None and value.op.index < self.index:
                found[value.op] = None
            found.update(dict.fromkeys(value.writes_before(self.index)))
        return list(found)

    @property
    def title(self) -> str:
        return self.signature.title

    @property
    def source(self) -> Layout:
        """The axes of the first tensor argument."""
        return self.inputs[0].axes

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the first result."""
        return self.outputs[0].shape

    def source_axis(self) -> Axis:
        return self.source[self.arg("dim")]


@dataclass(frozen=True, slots=True)
class Annotation:
    """Names that a function's signature gives to the tensors it was called with."""

    before_op: int
    axes: tuple[tuple[Value, str], ...]
    sizes: Mapping[str, int]
    is_helper: bool = False  # called by another annotated function, so its words may be generic


_TITLES = {"constant_pad_nd": "pad", "linalg_vector_norm": "norm", "lift_fresh": "tensor"}


@lru_cache(maxsize=64)
def dtype_name(dtype: "torch.dtype") -> str:
    return str(dtype).removeprefix("torch.")


@lru_cache(maxsize=1024)
def _is_contiguous(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    expected = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=False):
        if size != 1 and stride != expected:
            return 0 in shape
        expected *= size
    return True
