"""A run as a graph of pure steps, which can be run again in part, more exactly, or changed."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from typing import Any

import torch
from torch import Tensor

from shapes.common.frames import is_citable
from shapes.common.source import Location
from shapes.experiments.values import Path
from shapes.tracer.graph import Site, Value


class ReplayError(Exception):
    """A step cannot be run again, or not on the values that it was given."""


@dataclass(eq=False, repr=False)
class Node:
    """One tensor of a run. With `held` and no `function`, it is just a recorded array."""

    index: int
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    parents: tuple["Node", ...] = ()
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()  # with nodes in place of tensors
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    result: int | None = None  # which one, if `function` returns several
    held: Tensor | None = None  # the value of an input, a weight, a random draw or a choice
    site: Site | None = None  # None for what was made before the call
    value: Value | None = None  # the recorder's entry, which has the axes
    moves: bool = False  # it only picks, repeats or rearranges numbers
    is_view: bool = False
    is_random: bool = False
    is_input: bool = False
    from_input: bool = False
    is_hidden: bool = False  # made and used inside one call into torch, so never the user's
    users: list["Node"] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<{self.index} {self.name} {self.shape} at {self.site and self.site.line}>"

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point or self.dtype.is_complex

    @property
    def is_computed(self) -> bool:
        return self.is_float and self.site is not None and not self.moves

    @property
    def writes(self) -> bool:
        """Whether its kernel changed an operand in the run, which the tape's own step does not."""
        return bool(self.value and self.value.op and self.value.op.signature.writes)

    @property
    def location(self) -> Location | None:
        """None for a given tensor, and for one made inside a module of torch's that was passed."""
        is_citable_step = self.site is not None and is_citable(self.site.call.file)
        return self.site.location if self.site and is_citable_step else None


@dataclass
class Tape:
    nodes: list[Node]
    outputs: dict[Path, Node]


def ancestry(ends: Iterable[Node], within: Container[Node] | None = None) -> list[Node]:
    """The nodes and all that led to them, in the order in which they ran."""
    found = set(ends)
    waiting = list(found)
    while waiting:
        for parent in waiting.pop().parents:
            if parent not in found and (within is None or parent in within):
                found.add(parent)
                waiting.append(parent)
    return sorted(found, key=lambda node: node.index)


def replay(nodes: list[Node], precision: torch.dtype | None) -> Iterator[tuple[Node, Tensor]]:
    """The value of each node of an ancestry, each dropped after its last use.

    Floats are computed in `precision`; with None, in the dtypes that the run had.
    """
    last_user = {parent: node for node in nodes for parent in node.parents}
    values: dict[Node, Tensor] = {}
    for node in nodes:
        value = node.held if node.held is not None else compute(node, values, precision)
        if node in last_user:
            values[node] = value
        for parent in node.parents:
            if last_user[parent] is node:
                del values[parent]
        yield node, value


def compute(
    node: Node,
    values: Mapping[Node, Tensor],
    precision: torch.dtype | None,
    arguments: tuple[tuple[Any, ...], Mapping[str, Any]] | None = None,
) -> Tensor:
    """Run one step on the values of its parents, and perhaps with other plain arguments."""
    if node.function is None:
        assert node.held is not None
        return node.held
    args, kwargs = arguments or (node.args, node.kwargs)
    # A table of weights is not converted whole for the sake of a view or a few rows.
    wide = None if node.is_view or node.name in _LOOKUPS else precision
    try:
        result = node.function(
            *[_filled(arg, values, wide) for arg in args],
            **{key: _filled(arg, values, wide) for key, arg in kwargs.items()},
        )
    except Exception as error:
        if precision is None or all(values[p].dtype == p.dtype for p in node.parents):
            raise ReplayError(f"{node.name}: {error}") from error
        if precision is torch.float64:  # some kernels stop at float32
            with suppress(ReplayError):
                return compute(node, values, torch.float32, arguments)
        narrow = {parent: values[parent].to(parent.dtype) for parent in node.parents}
        return compute(node, narrow, None, arguments)  # and some know only one dtype
    tensor: Tensor = result if node.result is None else result[node.result]
    return tensor


_LOOKUPS = ("embedding", "index", "index_select", "gather")


def _filled(arg: Any, values: Mapping[Node, Tensor], precision: torch.dtype | None) -> Any:
    kind = type(arg)
    if kind is Node:
        return widened(values[arg], precision)
    if kind is list:
        return [_filled(item, values, precision) for item in arg]
    if kind is torch.dtype and precision is not None and arg.is_floating_point:
        return precision
    return arg


def widened(tensor: Tensor, precision: torch.dtype | None) -> Tensor:
    dtype = tensor.dtype
    if precision is None or dtype is precision:
        return tensor
    if dtype.is_complex:
        return tensor.to(precision.to_complex())
    return tensor.to(precision) if dtype.is_floating_point else tensor


def as_real_pairs(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.to(torch.complex128).resolve_conj())
