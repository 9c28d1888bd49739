"""Which Value of the record each living tensor is. Every operand and result comes through here."""

from itertools import count
from typing import Any
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, strided
from torch.nn.parameter import Parameter, is_lazy

from shapes.tracer.graph import Op, Storage, Value

_PLAIN_TYPES = (Tensor, Parameter)
_KINDS = {
    dtype: "float" if dtype.is_floating_point or dtype.is_complex else "int"
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
} | {torch.bool: "bool"}


class _Link(ref[Tensor]):
    __slots__ = ("value",)

    value: Value


class Values:
    def __init__(self) -> None:
        self._ids = count()
        self._storages: WeakKeyDictionary[Any, Storage] = WeakKeyDictionary()
        self._links: dict[int, _Link] = {}  # by the tensor's id
        self._shared: dict[tuple[int, ...], tuple[int, ...]] = {}  # a run has few shapes

    def known(self, tensor: Tensor) -> Value | None:
        """None if the run has not met `tensor`, or if its shape was changed out of our sight."""
        link = self._links.get(id(tensor))
        if link is None or link() is not tensor:
            return None
        value = link.value
        if value.strides and type(tensor) in _PLAIN_TYPES:
            return value if tensor.shape == value.shape else None
        return value if _shape_of(tensor) in (value.shape, None) else None

    def link(self, tensor: Tensor, value: Value) -> None:
        """Let another tensor stand for `value`."""
        link = self._links[id(tensor)] = _Link(tensor)
        link.value = value

    def add(self, tensor: Tensor, op: Op | None) -> Value:
        """A new Value for a result of `op`, or for a tensor from before the trace."""
        if type(tensor) in _PLAIN_TYPES and not tensor.is_nested and tensor.layout is strided:
            shape, strides = tuple(tensor.shape), tensor.stride()
            shape = self._shared.setdefault(shape, shape)
            strides = self._shared.setdefault(strides, strides)
            offset: Any = tensor.storage_offset()
        else:
            shape, strides = _unusual_layout(tensor, op)
            offset = int(tensor.storage_offset()) if strides else 0
        number, dtype = next(self._ids), tensor.dtype
        kind: Any = _KINDS[dtype]
        if op is None:
            storage = Storage(number)
            if _has_plain_storage(tensor):  # tensors from before the trace may share theirs
                storage = self._storages.setdefault(tensor.untyped_storage(), storage)
            if kind != "bool" and isinstance(tensor, Parameter):
                kind = "weight"
        elif op.signature.is_view and op.inputs:
            storage = op.inputs[0].storage
        elif op.signature.writes:
            storage = self._written_storage(tensor, op) or Storage(number)
            storage.writes = storage.writes or []
            storage.writes.append(op)
        else:
            storage = Storage(number)
        link = self._links[id(tensor)] = _Link(tensor)
        link.value = value = Value(number, shape, strides, offset, dtype, kind, storage, op)
        return value

    def _written_storage(self, tensor: Tensor, op: Op) -> Storage | None:
        if op.signature.in_place:
            return op.inputs[0].storage
        if (known := self.known(tensor)) is not None:
            return known.storage
        return self._storages.get(tensor.untyped_storage()) if _has_plain_storage(tensor) else None


def _unusual_layout(tensor: Tensor, op: Op | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape and strides of a subclass, or of a sparse, nested or lazy tensor."""
    if (shape := _shape_of(tensor)) is not None:
        return shape, tensor.stride() if tensor.layout is strided else ()
    # Ragged rows stand for the padded tensor that they came from.
    rank = tensor.dim() if tensor.is_nested else 0
    padded = op.inputs[0].shape if op and op.inputs else ()
    return padded if len(padded) == rank else (0,) * rank, ()


def _has_plain_storage(tensor: Tensor) -> bool:
    return type(tensor) in _PLAIN_TYPES and not tensor.is_nested and torch._C._has_storage(tensor)


def _shape_of(tensor: Tensor) -> tuple[int, ...] | None:
    """None for nested tensors and for a lazy module's parameters."""
    has_none = tensor.is_nested or (type(tensor) is not Tensor and is_lazy(tensor))
    return None if has_none else tuple(tensor.shape)
