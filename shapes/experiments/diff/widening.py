"""Running half-precision code in float32 for a while.

A tape cannot show what a run would have done after another choice, such as another expert, so the
code itself has to run again.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor
from torch.nn import Parameter

from shapes.experiments.diff.rounding import HALVES
from shapes.experiments.values import storage_of

_MOST_BYTES = 2**31  # in half precision; the copies take twice that

_Swap = tuple[Tensor, Tensor]  # a tensor, and the numbers that it is to have


@dataclass(frozen=True)
class HalfRun:
    """What the runs in half precision showed, for the judging of those in float32."""

    choice: str  # a sentence on the one that rounding decided
    noise: float  # stored tensors keep their rounding, so this much may remain
    is_cast: bool  # one model is the other's cast to half precision
    tables: Mapping[Tensor, Tensor | None]  # stored in half precision, and before rounding if known

    @property
    def note(self) -> str:
        return (
            f"As given, in half precision, the results differ. {self.choice} That alone can make "
            "right code differ, so both were run again in float32. A bug that only half precision "
            "has would not show."
        )

    @property
    def doubts(self) -> tuple[str, ...]:
        """About a difference that remains."""
        doubt = (
            "A table that only one of the two stores in half precision keeps its rounding. That "
            "alone can make right code pick otherwise, so build both in float32 and compare again."
        )
        return (doubt,) if any(exact is None for exact in self.tables.values()) else ()


def can_be_widened(tensors: Sequence[Tensor]) -> bool:
    sizes = {storage_of(t): t.untyped_storage().nbytes() for t in tensors if t.dtype in HALVES}
    return 0 < sum(sizes.values()) <= _MOST_BYTES


@contextmanager
def in_float32(tensors: Sequence[Tensor], half: HalfRun) -> Iterator[None]:
    """Each tensor of half precision points to a float32 copy, and afterwards to its own memory."""
    halves = [tensor for tensor in tensors if tensor.dtype in HALVES]
    rounded = list(_rounded(tensors, halves[0].dtype)) if half.is_cast else []
    tables = [(t, exact) for t in halves if (exact := half.tables.get(t)) is not None]
    with ExitStack() as undo:
        for tensor, data in chain(rounded, _widened(halves), tables):
            undo.callback(_point, tensor, tensor.data)
            _point(tensor, data)
        yield


def _widened(halves: Sequence[Tensor]) -> Iterator[_Swap]:
    copies: dict[tuple[int, torch.dtype], Tensor] = {}  # of whole storages, so views stay views
    for half in halves:
        if (key := (storage_of(half), half.dtype)) not in copies:
            copies[key] = half.new_empty(0).set_(half.untyped_storage()).float()
        yield half, copies[key].as_strided(half.shape, half.stride(), half.storage_offset())


def _rounded(tensors: Sequence[Tensor], dtype: torch.dtype) -> Iterator[_Swap]:
    for tensor in tensors:
        is_weight = isinstance(tensor, Parameter) and tensor.is_floating_point()
        if is_weight and tensor.dtype not in HALVES:
            yield tensor, tensor.detach().to(dtype).to(tensor.dtype)


def _point(tensor: Tensor, data: Tensor) -> None:
    with torch.inference_mode(tensor.is_inference()):
        tensor.data = data
