"""Recognising an array by the numbers in it, whatever their order, sign and repetition.

On generic inputs, a computed number is as good as a name: two programs have it in common only if
they computed the same thing. One array may hold a part of another's numbers, as a chunk of a
sequence does, or those of several, as a fused projection does. In a large array any number has a
close neighbour, so a match counts only as far as chance would not explain it.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Key = TypeVar("Key", bound=Hashable)
Array = NDArray[Any]

MASKED = -1e4  # this and all below stand for "masked", however a program spells that

_SAMPLE, _LARGEST = 1024, 128  # how many of an array's numbers are looked up
_INDEXED = 4096  # how many of an array's largest numbers lead a search to it
_PROBES = 8
_NEIGHBOURHOOD = 300  # in tolerances: where the density of numbers is measured
_CONVINCING = 12.0  # minus the logarithm of the odds of a coincidence


class Numbers:
    """The distinct magnitudes in an array, without zeros and masked entries."""

    def __init__(self, array: Array) -> None:
        flat = np.asarray(array).ravel()
        if flat.dtype.kind == "c":
            flat = np.concatenate([flat.real, flat.imag])
        self.is_broken = not (flat < np.inf).all()  # NaN too
        self.has_masked = bool((flat <= MASKED).any())
        ordered = np.sort(np.abs(flat[(flat > MASKED) & (flat < np.inf) & (flat != 0)]))
        self.typical = float(ordered[len(ordered) // 2]) if len(ordered) else 0.0
        is_new = np.ones(len(ordered), bool)
        is_new[1:] = ordered[1:] > ordered[:-1] * (1 + 1e-7)
        self.all = ordered[is_new]
        self.sample = self.all
        if len(self.all) > _SAMPLE + _LARGEST:
            step = len(self.all) // _SAMPLE + 1
            self.sample = np.concatenate([self.all[:-_LARGEST:step], self.all[-_LARGEST:]])

    def __len__(self) -> int:
        return len(self.all)

    def room(self, tolerance: float) -> Array:
        """Rounding errors grow with the terms of a sum, even where those terms cancel."""
        return tolerance * (self.sample + self.typical)

    def count_near(self, values: Array, room: Array) -> Array:
        return self.all.searchsorted(values + room, "right") - self.all.searchsorted(values - room)

    def are_near(self, other: "Numbers", slack: float) -> bool:
        """Whether the two are as many, and each is within a share `slack` of its counterpart."""
        if not (slack and len(self) == len(other) > 2):
            return False
        return bool((np.abs(self.all - other.all) <= slack * (other.all + other.typical)).all())

    def are_among(self, others: Iterable["Numbers"], tolerance: float) -> bool:
        """With no regard to chance."""
        room, found = self.room(tolerance), np.zeros(len(self.sample), bool)
        for other in others:
            found |= other.count_near(self.sample, room) > 0
        return bool(found.all())


def numbers_of(tensor: Tensor) -> Numbers:
    if tensor.dtype not in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        tensor = tensor.float()
    return Numbers(tensor.numpy(force=True))


class Pool(Generic[Key]):
    """Many arrays, among which to look for the numbers of another."""

    def __init__(self, members: Mapping[Key, Numbers], tolerance: float, slack: float = 0) -> None:
        """`slack` is a wider tolerance, which holds only between arrays of as many numbers."""
        self._keys = list(members)
        self._members = list(members.values())
        self._tolerance, self._slack = tolerance, slack
        largest = [member.all[-_INDEXED:] for member in self._members]
        values = np.concatenate([np.zeros(0), *largest])
        order = values.argsort()
        self._values = values[order]
        self._owners = np.repeat(np.arange(len(largest)), list(map(len, largest)))[order]

    def holders(self, numbers: Numbers) -> list[Key]:
        """The arrays that between them have all of `numbers`; none if some number is missing."""
        if numbers.is_broken or not len(numbers):
            return []
        sample, room = numbers.sample, numbers.room(self._tolerance)
        missing, unlikely = np.ones(len(sample), bool), np.ones(len(sample))
        # Numbers within rounding of each other, as in a saturated softmax, are one witness.
        are_apart = np.diff(sample, prepend=-np.inf) > room
        holders: list[int] = []
        tried: set[int] = set()
        while True:
            before = len(holders)
            for owner in self._near(sample[missing][-_PROBES:], room[missing][-_PROBES:], tried):
                tried.add(owner)
                member = self._members[owner]
                hits = member.count_near(sample, room) > 0
                density = member.count_near(sample, room * _NEIGHBOURHOOD) / _NEIGHBOURHOOD
                chances = -np.expm1(-np.maximum(density, 1 / _NEIGHBOURHOOD))
                is_convincing = _is_convincing(hits[are_apart], chances[are_apart])
                if is_convincing or _is_the_same_few(numbers, member, hits):
                    holders.append(owner)
                    unlikely *= 1 - chances if (hits & missing).any() else 1
                    missing &= ~hits
            # A few numbers may stray by rounding, out of those that chance would not have found.
            if holders and missing.sum() <= 0.005 * unlikely.sum():
                return [self._keys[owner] for owner in sorted(holders)]
            if len(holders) == before:
                members = zip(self._keys, self._members, strict=True) if self._slack else ()
                return [key for key, member in members if numbers.are_near(member, self._slack)]

    def _near(self, probes: Array, room: Array, tried: set[int]) -> list[int]:
        starts = self._values.searchsorted(probes - room)
        stops = self._values.searchsorted(probes + room, "right")
        votes: Counter[int] = Counter()
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            votes.update(set(self._owners[start:stop].tolist()) - tried)
        best = votes.most_common(6)
        return [owner for owner, count in best if 2 * count > best[0][1]]


def _is_convincing(hits: Array, chances: Array) -> bool:
    """By the Chernoff bound on as many hits coming up by chance."""
    total, found, expected = len(hits), int(hits.sum()), float(chances.sum())
    if found <= expected:
        return False
    evidence = found * math.log(found / expected)
    if found < total:
        evidence += (total - found) * math.log((total - found) / (total - expected))
    return evidence >= _CONVINCING


def _is_the_same_few(numbers: Numbers, member: Numbers, hits: Array) -> bool:
    """A loss or a pair of means, which are too few to convince by their number."""
    is_round = not (np.round(numbers.sample * 16, 6) % 1).any()
    return len(numbers) == len(member) <= 2 and bool(hits.all()) and not is_round
