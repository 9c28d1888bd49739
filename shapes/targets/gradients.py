"""Making a target's call a training step: what needs gradients, and where they start."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from shapes.targets.target import Target
from shapes.targets.tensors import names_in
from shapes.tracer.algebra.vocabulary import role_of


def want_gradients(target: Target) -> None:
    """Inputs get them too, as inside a larger model. A whole model's inputs and masks do not."""
    if target.is_hugging_face:
        return
    for name, tensor in target.tensors.items():
        if not tensor.is_floating_point() or "mask" in name:
            continue
        if target.module is not None or any(map(_is_data, target.axes[tensor].split())):
            tensor.copy_(tensor.clone().requires_grad_())  # no leaf, so it may be written to
        else:
            tensor.requires_grad_()


def _is_data(axis: str) -> bool:
    """`context*d_embed` is the width of a weight, though `context` is a length."""
    roles = {role_of(name) for name in names_in(axis)}
    return "batch" in roles or roles == {"length"}


def run_backward(result: Any) -> None:
    """From the loss, if `result` holds one, and otherwise from all that it holds."""
    leaves = tree_leaves(vars(result) if hasattr(result, "__dataclass_fields__") else result)
    results = [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.requires_grad]
    results = [tensor for tensor in results if tensor.dim() == 0][:1] or results
    with _disable_current_modes():  # these stand for the gradients of a loss that is not shown
        gradients = [torch.ones_like(tensor) for tensor in results]
    if results:
        torch.autograd.backward(results, gradients)
