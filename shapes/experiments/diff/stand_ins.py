"""The reference's tensors, laid out as one of mine: the values that might belong in its place."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import torch
from torch import Tensor

from shapes.experiments.diff.layouts import Layout, Shape, layouts, sample_of, sampled_positions
from shapes.experiments.diff.numbers import MASKED, Array, Numbers, numbers_of
from shapes.experiments.diff.survey import LARGE
from shapes.experiments.diff.tape import Node, as_real_pairs

_SAMPLE = 256
_UNRELATED = 0.25  # a correlation up to this may well be chance


@dataclass(frozen=True, eq=False)
class StandIn:
    source: Node  # in the reference
    tensor: Tensor  # its value, as a mask of my kind if need be
    layout: Layout
    size: int
    repeats: bool = False  # it is an activation, repeated along an axis that it does not have

    @classmethod
    def as_it_is(cls, source: Node, tensor: Tensor) -> "StandIn":
        return cls(source, tensor, Layout(torch.detach, is_plain=True), tensor.numel())

    def value(self) -> Tensor:
        return self.layout.apply(self.tensor)

    @property
    def is_a_piece(self) -> bool:
        return self.size < self.tensor.numel()

    def own_part(self) -> tuple[slice, ...]:
        """Of `value`, without the zeros that make it as long as a cache or a table of mine."""
        is_own = self.layout.apply(torch.ones(self.tensor.shape, dtype=torch.bool))
        lengths = (is_own.movedim(a, 0).reshape(n, -1).any(1) for a, n in enumerate(is_own.shape))
        return tuple(slice(int(along.sum())) for along in lengths)

    @cached_property
    def numbers(self) -> Numbers:
        return numbers_of(self.value())


@dataclass(frozen=True, eq=False)
class Match:
    stand_in: StandIn
    is_equal: bool


class StandIns:
    def __init__(self, sources: Mapping[Node, Tensor], lengths: frozenset[int]) -> None:
        self._lengths = lengths
        self._sources = [
            _Source(node, tensor)
            for node, whole in sources.items()
            if 0 < whole.numel() <= LARGE and (not node.is_hidden or _is_repetition(node))
            for tensor in _whole_and_core(whole)
        ]
        self._known: dict[tuple[Shape, str], tuple[list[StandIn], Array, Array]] = {}

    def matches(self, value: Tensor, tolerance: float) -> list[Match]:
        """All that could stand in for `value`, the most alike first."""
        if not 0 < value.numel() <= LARGE:
            return []
        key = (tuple(value.shape), _kind(value))
        if key not in self._known:
            self._known[key] = self._gather(*key)
        stand_ins, samples, directions = self._known[key]
        if not stand_ins:
            return []
        own = _plain(value.take(sample_of(value.numel(), _SAMPLE)))
        room = tolerance * (np.abs(own) + min(np.abs(own).mean(), 1))
        are_near = (np.abs(samples - own) <= room).all(1)
        # Among unrelated tensors, the plainer layout goes first, and then the earlier tensor.
        likeness = np.abs(directions @ _directions(own[None])[0]).clip(_UNRELATED)
        order = np.lexsort(([not each.layout.is_plain for each in stand_ins], -likeness))
        return [
            Match(each, is_near and not differing(value, each.value(), tolerance).any())
            for each, is_near in ((stand_ins[i], bool(are_near[i])) for i in order.tolist())
        ]

    def _gather(self, shape: Shape, kind: str) -> tuple[list[StandIn], Array, Array]:
        found: dict[bytes, tuple[StandIn, Array]] = {}
        for source in self._sources:
            ways = layouts(source.shape, shape, self._lengths)
            for form in source.forms(kind) if ways else ():
                positions = sampled_positions(source.shape, shape, self._lengths, _SAMPLE)
                samples = _plain(form.take((positions - 1).long()).masked_fill(positions == 0, 0))
                for layout, sample in zip(ways, samples, strict=True):
                    key = sample.astype(np.float32).tobytes()
                    if key not in found or layout.is_plain > found[key][0].layout.is_plain:
                        repeats = layout.broadcasts and source.is_activation
                        found[key] = (
                            StandIn(source.node, form, layout, prod(shape), repeats),
                            sample,
                        )
        samples = np.stack([sample for _, sample in found.values()] or [np.zeros(1)])
        return [each for each, _ in found.values()], samples, _directions(samples)


class _Source:
    def __init__(self, node: Node, tensor: Tensor) -> None:
        self.node, self.shape, self._tensor = node, tuple(tensor.shape), tensor
        self._forms: dict[str, list[Tensor]] = {}

    @property
    def is_activation(self) -> bool:
        return self.node.from_input and self.node.is_float and not self.forms("bool")

    def forms(self, kind: str) -> list[Tensor]:
        if kind not in self._forms:
            self._forms[kind] = _forms(self._tensor, kind)
        return self._forms[kind]


def differing(have: Tensor, want: Tensor, tolerance: float) -> Tensor:
    """Where two tensors of one shape differ, with all spellings of "masked" taken for one."""
    if have.is_complex() or want.is_complex():
        return differing(as_real_pairs(have), as_real_pairs(want), tolerance).any(-1)
    own, right = (tensor.detach().double().numpy(force=True) for tensor in (have, want))
    is_masked = right <= MASKED
    sizes = np.abs(right[~is_masked & np.isfinite(right) & (right != 0)])
    typical = sizes.mean() if len(sizes) else 1.0
    with np.errstate(invalid="ignore", over="ignore"):
        is_near = np.abs(own - right) <= tolerance * (np.abs(right) + typical)
    is_near &= np.isfinite(right)
    is_same = (own == right) | (is_masked & (own <= MASKED)) | (np.isnan(own) & np.isnan(right))
    return torch.as_tensor(~(is_near | is_same))


def _is_repetition(node: Node) -> bool:
    """As of keys for their group of queries, which a matmul may do without being asked."""
    return node.moves and len(node.parents) == 1 and node.size > node.parents[0].size


def _kind(tensor: Tensor) -> str:
    if tensor.dtype is torch.bool:
        return "bool"
    return "complex" if tensor.is_complex() else "float" if tensor.is_floating_point() else "int"


def _forms(tensor: Tensor, kind: str) -> list[Tensor]:
    """The tensor as one of `kind`. A mask may be boolean, of ones or additive, either way round."""
    own = _kind(tensor)
    if "complex" in (own, kind):
        return [tensor] if own == kind else []
    mask, first = None, tensor[(0,) * tensor.dim()].item()
    if first in (0, 1) or first <= MASKED:
        is_mask = ((tensor == 0) | (tensor == 1) | (tensor <= MASKED)).all()
        mask = tensor == 0 if is_mask else None
    if kind == "bool":
        return [] if mask is None else [mask, ~mask]
    if kind == "int":
        return [tensor.long()] if own != "float" else []
    forms = [tensor] if own == "float" else [tensor.double()]
    if mask is not None:
        forms += [torch.where(each, -torch.inf, 0.0) for each in (mask, ~mask)]
    return forms


def _whole_and_core(whole: Tensor) -> list[Tensor]:
    """The core lacks the axes along which it only repeats."""
    core = whole
    for axis, size in enumerate(whole.shape):
        if size > 1 and torch.equal(core.select(axis, 0), core.select(axis, size - 1)):
            first = core.narrow(axis, 0, 1)
            core = first if (core == first).all() else core
    return [whole] if core is whole else [whole, core]


def _plain(sample: Tensor) -> Array:
    sample = sample.real + sample.imag if sample.is_complex() else sample
    return sample.double().nan_to_num(-MASKED).clamp(MASKED, -MASKED).numpy(force=True)


def _directions(samples: Array) -> Array:
    """Of unit length, so that their products are correlations."""
    samples = np.where(samples <= MASKED, -3.0, samples)
    samples = samples - samples.mean(1, keepdims=True)
    return samples / np.linalg.norm(samples, axis=1, keepdims=True).clip(1e-30)
