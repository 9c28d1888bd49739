"""Seeded inputs of many sizes and layouts, and the smallest one that shows a failure."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from shapes.experiments.values import storage_of

Arguments = dict[str, Any]
Inputs = Callable[..., Arguments]

_OF_THE_DRAW = ("dtype", "strided", "seed", "coarse")
_IMMUTABLE = (int, float, str, torch.dtype, type(None))
_MAX_REMEMBERED_BYTES = 2**18


class UnsuitableSizes(Exception):
    """There is no input of these sizes."""


class Draw:
    """The seeded source of tensors that an `inputs` function is given."""

    def __init__(self, dtype: torch.dtype, strided: bool, seed: int, coarse: bool = False) -> None:
        self.coarse = coarse  # floats take few values, so that exact zeros and ties are common
        self.dtype = dtype
        self.strided = strided
        self.seed = seed

    @functools.cached_property
    def generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)

    def require(self, condition: bool) -> None:
        """Pass over sizes that make no sense."""
        if not condition:
            raise UnsuitableSizes

    def normal(self, *shape: int, std: float = 1.0) -> Tensor:
        values = torch.randn(shape, generator=self.generator, dtype=torch.float64)
        if self.coarse and std:  # a power of two keeps products exact
            values, std = values.round(), 2.0 ** round(math.log2(std))
        return self.laid_out((values * std).to(self.dtype))

    def weight(self, d_in: int, d_out: int) -> Tensor:
        """A matrix for `x @ w` that keeps values near 1, so that no softmax saturates."""
        return self.normal(d_in, d_out, std=d_in**-0.5)

    def integers(self, *shape: int, high: int, low: int = 0) -> Tensor:
        return self.laid_out(torch.randint(low, high, shape, generator=self.generator))

    def booleans(self, *shape: int, p: float = 0.5) -> Tensor:
        return self.laid_out(torch.rand(shape, generator=self.generator, dtype=torch.float32) < p)

    def laid_out(self, tensor: Tensor) -> Tensor:
        """In a strided case, the same values stored with their axes reversed and gaps between."""
        if not self.strided or tensor.ndim == 0:
            return tensor
        storage = tensor.new_zeros(*reversed(tensor.shape), 2)[..., 1]
        return storage.permute(*reversed(range(tensor.ndim))).copy_(tensor)


@dataclass(frozen=True)
class Case:
    """A recipe for one input. Every run builds it afresh, so no function can spoil it."""

    settings: tuple[tuple[str, Any], ...]  # the keyword arguments of `inputs`
    dtype: torch.dtype = torch.float32
    strided: bool = False
    seed: int = 0
    coarse: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        return {name: value for name, value in self.settings if type(value) is int}

    def but(self, **changes: Any) -> "Case":
        own = {key: changes.pop(key) for key in _OF_THE_DRAW if key in changes}
        return replace(self, settings=tuple((dict(self.settings) | changes).items()), **own)

    def at_most(self, limit: int) -> "Case":
        return self.but(**{name: min(size, limit) for name, size in self.sizes.items()})

    def build(self, inputs: Inputs) -> Arguments:
        return inputs(Draw(self.dtype, self.strided, self.seed, self.coarse), **dict(self.settings))

    def suits(self, inputs: Inputs) -> bool:
        try:
            self.build(inputs)
        except UnsuitableSizes:
            return False
        return True


def remembering(inputs: Inputs) -> Inputs:
    """Draw each small input once and hand out copies, which takes a fraction of the time."""
    drawn: dict[Any, Arguments] = {}

    def remembered(draw: Draw, /, **settings: Any) -> Arguments:
        key = (*(getattr(draw, name) for name in _OF_THE_DRAW), repr(settings))
        if key not in drawn:
            arguments = inputs(draw, **settings)
            if not _can_be_copied(arguments):
                return arguments
            drawn[key] = arguments
        copied: Arguments = _copy(drawn[key])
        return copied

    return remembered


def _can_be_copied(arguments: Arguments) -> bool:
    """Not if it holds a function or another object, a graph, or tensors that share memory."""
    tensors = [each for each in tree_leaves(arguments) if not isinstance(each, _IMMUTABLE)]
    if not all(type(each) is Tensor and not each.requires_grad for each in tensors):
        return False
    sizes = {storage_of(each): each.untyped_storage().nbytes() for each in tensors}
    return len(sizes) == len(tensors) and sum(sizes.values()) <= _MAX_REMEMBERED_BYTES


def _copy(value: Any) -> Any:
    """With the same strides and the same gaps. `copy.deepcopy` is slower than a new draw."""
    if isinstance(value, Tensor):
        if value.untyped_storage().nbytes() == value.nbytes and 0 not in value.stride():
            return value.clone()
        memory = value.untyped_storage().clone()
        return value.new_empty(0).set_(memory, value.storage_offset(), value.shape, value.stride())
    if type(value) is dict:
        return {name: _copy(item) for name, item in value.items()}
    return value if isinstance(value, _IMMUTABLE) else tree_map(_copy, value)


def standard_cases(inputs: Inputs, extra: Iterable[Mapping[str, Any]]) -> tuple[Case, ...]:
    """The cases that `inputs` allows, the one made of its default sizes first."""
    _draw, *parameters = inspect.signature(inputs).parameters.values()
    usual = Case(tuple((parameter.name, parameter.default) for parameter in parameters))
    derived = [case for case in _variations(usual, inputs) if case.suits(inputs)]
    own = sorted((usual.but(**changes) for changes in extra), key=lambda case: case.coarse)
    return tuple(dict.fromkeys([usual, *derived, *own]))


def _variations(usual: Case, inputs: Inputs) -> Iterator[Case]:
    sizes = usual.sizes
    # Equal sizes let a mix-up of axes run without an error, and so show what it computes.
    equal = (usual.but(**dict.fromkeys(sizes, size), seed=1) for size in (4, 3, 2))
    yield next((case for case in equal if case.suits(inputs)), usual)
    yield usual.but(dtype=torch.float64, seed=2)
    yield usual.but(strided=True, seed=3)
    rising = sorted(sizes, key=lambda name: sizes[name])
    opposite = dict(zip(rising, sorted(sizes.values(), reverse=True), strict=True))
    yield usual.but(**opposite, seed=4)
    larger = (usual.but(**{n: size + more for n, size in sizes.items()}, seed=5) for more in (1, 2))
    yield next((case for case in larger if case.suits(inputs)), usual)
    for seed, name in enumerate(sizes, start=6):
        yield usual.but(**{name: 1}, seed=seed)


def shrink(case: Case, inputs: Inputs, still_fails: Callable[[Case], bool]) -> Case:
    """Make `case` plainer and smaller until no one change keeps the failure."""
    tried = {case}
    while True:
        for smaller in _simpler(case):
            if smaller not in tried:
                tried.add(smaller)
                if smaller.suits(inputs) and still_fails(smaller):
                    case = smaller
                    break
        else:
            return case


def _simpler(case: Case) -> Iterator[Case]:
    yield case.but(dtype=torch.float32, strided=False, coarse=False)
    sizes = case.sizes
    for limit in (1, 2, 3):  # all at once, which also keeps equal sizes equal
        yield case.at_most(limit)
    for name, size in sizes.items():
        for smaller in sorted({1, 2, size // 2, size - 1}):
            if 1 <= smaller < size:
                yield case.but(**{name: smaller})
