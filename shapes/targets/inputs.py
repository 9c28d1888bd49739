"""Which parameters of a call get a tensor, and with what axes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

import torch
from torch import nn

from shapes.common.errors import InputError, unknown_name
from shapes.targets import tensors
from shapes.targets.arguments import needs_tensor
from shapes.targets.request import Input, Request
from shapes.targets.target import Target
from shapes.targets.tensors import Wanted
from shapes.tracer.algebra.vocabulary import role_of
from shapes.tracer.annotations import array_annotation

# What language models call their token ids.
_TOKEN_IDS = ("idx", "input_ids", "token_ids", "tokens", "targets", "labels")
_TOKENS = Wanted(torch.int64, ("batch", "seq"), is_assumed=True)
_IMAGE_SIDE = 224
_SIDE_NAMES = ("image_size", "img_size", "input_resolution", "resolution")
_MASKS = ("batch 1 1 seq", "batch 1 seq", "batch seq")

Guess = tuple[Input, ...]  # one for each tensor whose axes are unknown


class UnknownAxesError(InputError):
    def __init__(self, names: list[str], guesses: Sequence[Guess] = (), tried: str = "") -> None:
        self.names, self.guesses = names, guesses
        example = guesses[0] if guesses else _guess(names, None, "batch seq d_model", _MASKS[0])
        super().__init__(
            f"The axes of {', '.join(names)} are not known. Annotate with jaxtyping, or give "
            f"them, as in:\n  {options_of(example)}\n{tried}"
            "Put int: before the axes of integers, and bool: before those of a mask. For what is "
            f"no tensor, give --arg {names[-1]}=VALUE. Or trace a script that calls it, with "
            "`shapes run SCRIPT.py`."
        )


def options_of(guess: Guess) -> str:
    return " ".join(each.option for each in guess)


def wanted_inputs(
    parameters: list[Parameter],
    request: Request,
    renamed: Mapping[str, str],
    is_module: bool,
    like: Target | None,
) -> tuple[dict[str, Wanted], list[str]]:
    """The tensors that are required or that `--input` asks for, and those with unknown axes."""
    arrays = {p.name: array_annotation(p.annotation) for p in parameters}
    required = [
        p.name
        for p in parameters
        if p.default is Parameter.empty
        and p.name not in request.arguments
        and (arrays[p.name] or (needs_tensor(p) and p.name not in request.sizes))
    ]
    if like is not None:
        return _shared_with(like, parameters, required), []
    inputs = request.inputs
    if request.is_shared:  # a name that only the other target has still says which comes first
        inputs = tuple(i if i.name in arrays else replace(i, name=None) for i in inputs)
    said = _by_name(inputs, arrays, required)
    wanted, unknown = {}, []
    for name, array in arrays.items():
        if name not in said and name not in required:
            continue
        given = said.get(name, Input(name, None, None))
        text = given.axes or getattr(array, "dim_str", None)
        if text is not None:
            is_annotated = array is not None and given.kind is None
            kind = given.kind or "float"
            dtype = tensors.dtype_of(array) if is_annotated else tensors.DTYPES[kind]
            if request.dtype and dtype.is_floating_point:
                dtype = getattr(torch, request.dtype)
            axes = tuple(renamed.get(axis, axis) for axis in tensors.axes_of(text))
            wanted[name] = Wanted(dtype, axes, kind == "~bool")
        elif is_module and name in _TOKEN_IDS and given.kind in (None, "int"):
            wanted[name] = _TOKENS
        else:
            unknown.append(name)
    return wanted, unknown


def first_input_of(
    model: nn.Module, name: str, numbers: Mapping[str, int]
) -> tuple[Wanted, dict[str, int]]:
    """What its first layer takes, and the sizes of that. A linear layer could take any layout."""
    layer = next(_layers(model), None)
    if isinstance(layer, nn.Embedding):
        return _TOKENS, {}
    known = {**numbers, **vars(model)}
    side = next((known[key] for key in _SIDE_NAMES if key in known), None)
    if isinstance(layer, nn.Conv2d) or side:
        side = side if isinstance(side, int) else _IMAGE_SIDE
        channels = getattr(layer, "in_channels", None) or known.get("channels", 3)
        sizes = {"channels": channels, "height": side, "width": side}
        return Wanted(torch.float32, ("batch", *sizes), is_assumed=True), sizes
    raise UnknownAxesError([name], guesses_for(model, [name], numbers))


def guesses_for(model: nn.Module, names: list[str], numbers: Mapping[str, int]) -> list[Guess]:
    """The usual inputs of a transformer and its parts, likeliest first. A run must bear one out."""
    layers = list(_layers(model))
    widths = [layer.in_features for layer in layers[:3] if isinstance(layer, nn.Linear)]
    words = {size: name for name, size in reversed([*numbers.items()])}
    words |= {size: name for name, size in numbers.items() if role_of(name) == "model"}
    lasts = [words.get(width, width) for width in widths] or ["d_model"]
    kinds: list[tuple[str | None, str]] = [(None, f"batch seq {last}") for last in lasts]
    kinds.append((None, f"batch {lasts[0]}"))
    if any(isinstance(layer, nn.Embedding) for layer in layers):
        kinds.insert(0, ("int", "batch seq"))
    return list(dict.fromkeys(_guess(names, *kind, mask) for kind in kinds for mask in _MASKS))


def _guess(names: list[str], kind: str | None, axes: str, mask: str) -> Guess:
    return tuple(Input(n, "bool", mask) if "mask" in n else Input(n, kind, axes) for n in names)


def _layers(model: nn.Module) -> Iterator[nn.Module]:
    return (module for module in model.modules() if module._parameters and not module._modules)


def _shared_with(
    like: Target, parameters: list[Parameter], required: list[str]
) -> dict[str, Wanted]:
    """The other target's tensors, in order. Its padding mask is only for code that takes one."""
    names = [p.name for p in parameters if p.name in required or p.name in like.tensors]
    names += [p.name for p in parameters if p.name not in names and may_be_tensor(p)]
    needed = [name for name in like.tensors if name != like.padding]
    if len(required) > len(like.tensors) or len(names) < len(needed):
        raise InputError(
            f"The two must take the same tensors. {like.title} takes "
            f"{', '.join(like.tensors) or 'none'}, and the other {', '.join(required) or 'none'}."
        )
    if like.padding not in names:
        names = names[: max(len(required), len(needed))]
    if like.tensors.keys() <= set(names):
        names = list(like.tensors)  # the same names, perhaps in another order
    return {
        name: Wanted(tensor.dtype, tuple(like.axes[tensor].split()), made=tensor)
        for name, tensor in zip(names, like.tensors.values(), strict=False)
    }


def may_be_tensor(parameter: Parameter) -> bool:
    is_array = array_annotation(parameter.annotation) is not None
    return parameter.default is None and (is_array or needs_tensor(parameter))


def input_notes(
    wanted: Mapping[str, Wanted], others: list[Parameter], device: str
) -> Iterator[str]:
    """What a reader cannot tell from the inputs' axes."""
    for name, each in wanted.items():
        if each.is_assumed:
            what, kind = ("token ids", "int") if each == _TOKENS else ("an image", None)
            option = Input(name, kind, " ".join(each.axes)).option
            yield f"{name} is taken for {what}, as with {option}. Give other axes if it is not."
            if each != _TOKENS:
                yield "If the image needs another size, give --size height=N,width=N."
        if each.dtype == torch.bool and each.made is None and device != "meta":
            yield f"{name} is {not each.is_inverted} except at the end of its last axis."
    optional = [p.name for p in others if array_annotation(p.annotation) or p.name in _TOKEN_IDS]
    if optional:
        yield f"Optional and left out: {', '.join(optional)}. Add one with --input NAME."


def _by_name(
    inputs: tuple[Input, ...], arrays: Mapping[str, Any], required: list[str]
) -> dict[str, Input]:
    said, unnamed = {}, []
    for given in inputs:
        if given.name is None and given.axes in arrays:
            given = Input(given.axes, given.kind, None)
        if given.name is None:
            unnamed.append(given)
        elif given.name not in arrays:
            raise unknown_name("parameter", given.name, arrays)
        else:
            said[given.name] = given
    open_ = [name for name in required if name not in said and not arrays[name]]
    if len(unnamed) > len(open_):
        raise InputError(
            f"Say which parameter {unnamed[-1].axes!r} is for, as in --input NAME=AXES. "
            f"The parameters are: {', '.join(arrays) or 'none'}."
        )
    return said | dict(zip(open_, unnamed, strict=False))
