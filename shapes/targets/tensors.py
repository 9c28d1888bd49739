"""Made-up tensors for axes such as `batch seq n_heads*d_head`."""

import re
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shapes.common.errors import InputError
from shapes.tracer.algebra.declaring import parse_axis
from shapes.tracer.algebra.expr import product
from shapes.tracer.algebra.vocabulary import DATA_ROLES, role_of

MAX_ELEMENTS = 2**28
MAX_META_ELEMENTS = 2**48  # torch counts elements and bytes in 64 bits
DTYPES = {"float": torch.float32, "int": torch.int64, "bool": torch.bool, "~bool": torch.bool}

_UNNAMED = 3  # the size of an axis written as `_`


class Wanted(NamedTuple):
    dtype: torch.dtype
    axes: tuple[str, ...]
    is_inverted: bool = False  # a mask in which True means "blocked"
    is_assumed: bool = False  # from the parameter's name alone
    made: Tensor | None = None  # another target's, to be shared

    @property
    def names(self) -> list[str]:
        return [name for axis in self.axes for name in names_in(axis)]


def names_in(axis: str) -> list[str]:
    """The sizes that an axis such as `3*n_heads*d_head` is worked out from."""
    return [name for factor in parse_axis(axis).factors for name in sorted(factor.names)]


def axes_of(text: str) -> tuple[str, ...]:
    """jaxtyping's marks taken off. Any number of leading axes becomes one, `batch`."""
    if listed := re.fullmatch(r"\s*[(\[]([^()]*,[^()]*)[)\]]\s*", text):  # (batch, seq)
        text = listed[1]
    axes = []
    for word in text.replace(",", " ").split():
        word = word.partition("=")[0].lstrip("#*?")
        axes.append(word if word != "..." else "_" if "batch" in text else "batch")
    return tuple(axes)


def dtype_of(array: Any) -> torch.dtype:
    """The most usual dtype that a jaxtyping array type takes."""
    allowed = array.dtypes if isinstance(array.dtypes, tuple) else ("float32",)
    usual = ("float32", "int64", "bool", "complex64", *allowed)
    found = (getattr(torch, name, None) for name in usual if name in allowed)
    return next((dtype for dtype in found if isinstance(dtype, torch.dtype)), torch.float32)


def make(
    name: str, wanted: Wanted, sizes: Mapping[str, int], device: str, n_ids: int | None = None
) -> Tensor:
    """Values that upset as little code as possible.

    With `n_ids` the results will be read, so the values vary: integers are drawn below it.
    """
    if wanted.made is not None:
        return wanted.made
    shape = [_size(name, axis, sizes) for axis in wanted.axes]
    limit, remedy = (
        (MAX_META_ELEMENTS, "") if device == "meta" else (MAX_ELEMENTS, ", or add --meta")
    )
    if prod(shape) > limit:
        raise InputError(
            f"{name} would have {prod(shape):,} elements, over the limit of {limit:,}. "
            f"Choose smaller sizes{remedy}."
        )
    if wanted.dtype.is_floating_point or wanted.dtype.is_complex:
        if device == "meta":  # where arithmetic would import torch's compiler, which takes seconds
            return torch.empty(shape, dtype=wanted.dtype, device=device)
        # Weights are scaled down. Small activations would flatten every softmax, and hide bugs.
        is_data = n_ids and any(role_of(axis) in DATA_ROLES for axis in wanted.names)
        scale = 1 if is_data else max(shape, default=1) ** -0.5
        return (torch.randn(shape, device=device) * scale).to(wanted.dtype)
    if wanted.dtype != torch.bool:
        if n_ids and shape and "pos" in name:
            return torch.arange(shape[-1], dtype=wanted.dtype).expand(shape).clone()
        if n_ids and "mask" not in name:
            return torch.randint(n_ids, shape, dtype=wanted.dtype)
        # 1 is a valid token, label, position, length and mask.
        return torch.ones(shape, dtype=wanted.dtype, device=device)
    mask = torch.ones(shape, dtype=torch.bool, device=device)
    if shape and shape[-1] > 1:
        mask[..., -1] = False  # like padding; neither polarity then blocks a whole row
    return ~mask if wanted.is_inverted else mask


def count_ids(module: nn.Module | None, sizes: Mapping[str, int]) -> int:
    """How many different integers an input can safely hold."""
    vocabs = [size for name, size in sizes.items() if role_of(name) == "vocab"]
    layers = module.modules() if module is not None else ()
    tables = [layer.num_embeddings for layer in layers if isinstance(layer, nn.Embedding)]
    return min(vocabs or tables or sizes.values(), default=2)


def cast_weights(module: nn.Module, dtype: torch.dtype) -> None:
    """Unlike `module.to(dtype)`, this keeps the imaginary parts of a table of rotations."""
    module._apply(lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor)


def _size(name: str, axis: str, sizes: Mapping[str, int]) -> int:
    factors = parse_axis(axis).factors
    size = product(factors).value(sizes) if factors else _UNNAMED
    if size < 1 or size != int(size):
        raise InputError(f"{name} has an axis {axis}, which comes to {size}. Set it with --size.")
    return int(size)
