"""Running one function on one input, whatever it does."""

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shapes.experiments.cases import Arguments
from shapes.experiments.values import is_ordinary, path_text, tensors_by_path, tensors_in

Function = Callable[..., Any]


@dataclass(frozen=True)
class Run:
    arguments: Arguments  # as the function left them
    result: Any = None
    error: BaseException | None = None
    gradients: dict[str, Tensor] | None = None  # by argument


def run(function: Function, arguments: Arguments, *, backward: bool = False) -> Run:
    """Call `function(**arguments)`. The arguments are the run's own: it may change them."""
    leaves = _differentiable(arguments) if backward else {}

    def compute() -> tuple[Any, dict[str, Tensor] | None]:
        result = function(**arguments)
        return result, _gradients(result, leaves) if backward else None

    computed, error = attempt(compute)
    result, gradients = computed or (None, None)
    return Run(arguments, result, error, gradients)


def attempt(action: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """The result of `action`, or what it raised. Call it inside `neutral_state`."""
    torch.default_generator.manual_seed(0)
    try:
        with torch.enable_grad():
            return action(), None
    except (Exception, SystemExit) as error:
        return None, error
    finally:
        torch.set_default_dtype(torch.float32)


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """With no warnings and no inference mode. Leaves the caller's random numbers as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    try:
        with (
            torch.random.fork_rng(list(devices)),
            torch.inference_mode(False),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextlib.contextmanager
def neutral_state() -> Iterator[None]:
    """Also run alike under any caller's default dtype."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with undisturbed():
            yield
    finally:
        torch.set_default_dtype(dtype)


def _differentiable(arguments: Arguments) -> dict[str, Tensor]:
    return {
        path_text(name, tuple(path)): tensor.requires_grad_()
        for (name, *path), tensor in tensors_by_path(arguments)
        if tensor.is_floating_point()
    }


def _gradients(result: Any, leaves: dict[str, Tensor]) -> dict[str, Tensor]:
    """Of one fixed random weighting of the finite results: a plain sum cannot see a shuffle."""
    generator = torch.Generator().manual_seed(0)
    totals = []
    for tensor in filter(is_ordinary, tensors_in(result)):
        # bfloat16, so that runs in any two dtypes are weighted alike.
        weights = torch.randn(tensor.shape, generator=generator, device="cpu").bfloat16()
        if tensor.requires_grad:
            totals.append((tensor.where(tensor.isfinite(), 0) * weights.to(tensor)).sum())
    if not (totals and leaves):
        return {name: torch.zeros_like(leaf) for name, leaf in leaves.items()}
    found = torch.autograd.grad(totals, list(leaves.values()), materialize_grads=True)
    return {name: gradient.to_dense() for name, gradient in zip(leaves, found, strict=True)}
