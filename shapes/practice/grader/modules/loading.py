"""New modules with given weights, made quickly: a verdict needs dozens."""

from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from shapes.experiments.runs import Function
from shapes.experiments.values import is_ordinary, storage_of

# Each is one call in place of one for every parameter.
joined: Function = torch._utils._flatten_dense_tensors
split_like: Function = torch._utils._unflatten_dense_tensors

_TABLES = [name for name, value in vars(nn.Module()).items() if isinstance(value, dict | set)]
_HOOKS = [name for name in _TABLES if "hook" in name]
_CONSTANT = (int, float, str, type(None), type, torch.dtype, torch.device, BuiltinFunctionType)


def can_be_copied(module: nn.Module) -> bool:
    """Whether `copied` gives what the constructor would.

    Not with a list, a closure or any other object, which may hold state or point at the module.
    """
    tensors: list[Any] = []
    for part in module.modules():
        own = [value for name, value in vars(part).items() if name not in _TABLES]
        tensors += [each for each in (*own, *part._buffers.values()) if not _is_constant(each)]
        if any(vars(part).get(name, True) for name in _HOOKS) or hasattr(type(part), "__slots__"):
            return False
    if not all(type(t) is Tensor and is_ordinary(t) and not t.requires_grad for t in tensors):
        return False
    is_dense = all(each.nbytes == each.untyped_storage().nbytes() for each in tensors)
    return is_dense and len(set(map(storage_of, tensors))) == len(tensors)


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    if isinstance(value, FunctionType):
        return value.__module__.startswith("torch.") and not value.__closure__
    return isinstance(value, _CONSTANT)


def copied(module: nn.Module, twins: dict[nn.Module, nn.Module]) -> nn.Module:
    """It shares the parameters, until `load`. `copy.deepcopy` is slower than the constructor."""
    if module not in twins:
        twins[module] = object.__new__(type(module))
        own = vars(twins[module])
        own.update(vars(module))
        own.update({name: own[name].copy() for name in _TABLES})
        for table in (own, own["_buffers"]):
            table.update({name: t.clone() for name, t in table.items() if type(t) is Tensor})
        parts = own["_modules"]
        parts.update({name: copied(p, twins) for name, p in parts.items() if p is not None})
    return twins[module]


def load(module: nn.Module, entries: Tensor) -> None:
    """Replace the parameters by `entries`, which holds them all, one after the other."""
    slots = [
        (part._parameters, name, old)
        for part in module.modules()
        for name, old in part._parameters.items()
        if old is not None
    ]
    parameters = {id(old): old for _, _, old in slots}  # a tied one is in two slots
    values = split_like(entries, list(parameters.values()))
    new: dict[int, Any] = {}
    for (key, old), value in zip(parameters.items(), values, strict=True):
        if entries.requires_grad and old.requires_grad:
            new[key] = value.clone()  # as a plain tensor, it passes its gradient on to the weights
        else:
            new[key] = nn.Parameter(value.detach().clone(), old.requires_grad)
    for holder, name, old in slots:
        holder[name] = new[id(old)]
