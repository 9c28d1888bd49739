"""Running half-precision code in float32 for a while.

A tape cannot show what a run would have done after another choice, such as another expert, so the
code itself has to run again.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

import torch
from torch import Tensor
from torch.nn import Parameter

from shapes.experiments.diff.rounding import HALVES
from shapes.experiments.values import storage_of

_MOST_BYTES = 2**31  # in half precision; the copies take twice that

_Swap = tuple[Tensor, Tensor]  # a tensor, and the numbers that it is to have


def can_be_widened(tensors: Sequence[Tensor]) -> bool:
    sizes = {storage_of(t): t.untyped_storage().nbytes() for t in tensors if t.dtype in HALVES}
    return 0 < sum(sizes.values()) <= _MOST_BYTES


@contextmanager
def in_float32(tensors: Sequence[Tensor], is_cast: bool) -> Iterator[None]:
    """Each tensor of half precision points to a float32 copy, and afterwards to its own memory.

    With `is_cast`, one model is the other's cast to half precision, so the other is rounded too.
    """
    halves = [tensor for tensor in tensors if tensor.dtype in HALVES]
    rounded = list(_rounded(tensors, halves)) if is_cast else []
    with ExitStack() as undo:
        for tensor, data in chain(rounded, _widened(halves)):
            undo.callback(_point, tensor, tensor.data)
            _point(tensor, data)
        yield


def _widened(halves: Sequence[Tensor]) -> Iterator[_Swap]:
    copies: dict[tuple[int, torch.dtype], Tensor] = {}  # of whole storages, so views stay views
    for half in halves:
        if (key := (storage_of(half), half.dtype)) not in copies:
            copies[key] = half.new_empty(0).set_(half.untyped_storage()).float()
        yield half, copies[key].as_strided(half.shape, half.stride(), half.storage_offset())


def _rounded(tensors: Sequence[Tensor], halves: Sequence[Tensor]) -> Iterator[_Swap]:
    """The weights, and the tables that the cast model has too."""
    for tensor in tensors:
        if tensor.is_floating_point() and tensor.dtype not in HALVES:
            cast = tensor.detach().to(halves[0].dtype)
            twins = (half.device == cast.device and half.equal(cast) for half in halves)
            if not tensor.equal(cast) and (isinstance(tensor, Parameter) or any(twins)):
                yield tensor, cast.to(tensor.dtype)


def _point(tensor: Tensor, data: Tensor) -> None:
    with torch.inference_mode(tensor.is_inference()):
        tensor.data = data
