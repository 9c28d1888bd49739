"""Looking into arguments and results, and telling a difference from rounding."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Path = tuple[Any, ...]  # the indices and keys that lead to an item of a nested value

# As a share of the largest value. tests/benchmarks/tolerances.py shows the room on each side.
ROUNDING = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 6e-3, torch.bfloat16: 5e-2}
# As a share of each value. float64 gets no less, since right code may work in float32 inside.
_LENIENT = {torch.float64: 1e-4, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


@dataclass(frozen=True)
class Tolerance:
    """How far a float may lie from the right one. Integers and booleans must be equal."""

    share: float | None = None  # None for the usual one of the dtype
    of_largest: bool = False  # of the largest right value, and not of each one

    def differing(self, have: Tensor, want: Tensor, peers: Iterable[Tensor] = ()) -> Tensor:
        """Where two tensors of one shape differ. `peers` count when the largest is looked for."""
        if not want.is_floating_point():
            return have != want
        share, have, want = self._share_for(want), _exact(have), _exact(want)
        if self.of_largest:
            return ~torch.isclose(have, want, 0, share * _largest(want, *peers), equal_nan=True)
        # Rounding errors grow with the terms of a sum, even where those terms cancel.
        typical = want.nan_to_num(0.0, 0.0, 0.0).abs().median().item() if want.numel() else 0.0
        return ~torch.isclose(have, want, share, share * max(1.0, typical), equal_nan=True)

    def close(self, have: Tensor, want: Tensor, peers: Iterable[Tensor] = ()) -> bool:
        if have.shape != want.shape:
            return False
        if torch.equal(have, want):
            return True
        if have.dtype == want.dtype and want.dtype in (torch.float32, torch.float64):
            # Mostly the largest gap settles it, at a fifth of the cost. A NaN settles nothing.
            gap, share = (have.detach() - want.detach()).abs_().max().item(), self._share_for(want)
            if gap < share / 2:
                return True
            if not self.of_largest and gap > 3 * share * (1 + want.detach().abs().max().item()):
                return False
        return not self.differing(have, want, peers).any()

    def _share_for(self, want: Tensor) -> float:
        usual = (ROUNDING if self.of_largest else _LENIENT)[want.dtype]
        return usual if self.share is None else self.share


LENIENT = Tolerance()
STRICT = Tolerance(of_largest=True)
EXACT = Tolerance(0.0)


def distance(have: Tensor, want: Tensor, peers: Iterable[Tensor] = ()) -> float:
    """The largest difference, as a share of the largest right value. NaN is infinitely far."""
    gap = (_exact(have) - _exact(want)).abs().nan_to_num(nan=torch.inf, posinf=torch.inf)
    return gap.max().item() / _largest(want, *peers) if gap.numel() else 0.0


def _largest(*tensors: Tensor) -> float:
    # Inputs are of size 1, and so is their rounding error even where the result cancels to 0.
    finite = (tensor.nan_to_num(0.0, 0.0, 0.0) for tensor in tensors if tensor.numel())
    return max([1.0, *(tensor.abs().max().item() for tensor in finite)])


def _exact(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().double()


def tensors_by_path(value: Any, path: Path = ()) -> Iterator[tuple[Path, Tensor]]:
    """The tensors in nested tuples, lists and mappings."""
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, list | tuple | Mapping):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_by_path(item, (*path, key))


def tensors_in(value: Any) -> Iterator[Tensor]:
    return (tensor for _, tensor in tensors_by_path(value))


def copies_of(arguments: Sequence[Any], with_gradients: bool = False) -> list[Any]:
    """With the same strides, and sharing memory where the originals do."""
    memo: dict[int, Any] = {}
    for tensor in tensors_in(list(arguments)):
        if id(tensor) not in memo:
            own = memo[id(tensor)] = copy.deepcopy(tensor.detach(), memo)
            own.requires_grad_(own.is_floating_point() and (with_gradients or tensor.requires_grad))
    is_copied = (Tensor, list, tuple, dict, torch.Generator)
    return [copy.deepcopy(a, memo) if isinstance(a, is_copied) else a for a in arguments]


def path_text(name: str, path: Path) -> str:
    return name + "".join(f"[{key!r}]" for key in path)


def storage_of(tensor: Tensor) -> int:
    """A number that two live tensors have in common when they share memory."""
    return tensor.untyped_storage().data_ptr()


def is_ordinary(tensor: Tensor) -> bool:
    """False of sparse, nested and meta tensors, and of the stand-ins that vmap passes around."""
    if tensor.is_nested or tensor.is_quantized or tensor.is_meta:
        return False
    try:
        storage_of(tensor)
    except RuntimeError:
        return False
    return True
