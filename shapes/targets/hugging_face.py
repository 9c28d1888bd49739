"""A Hugging Face model as a target: inputs for its kind of model, and a cache for a decode step."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from shapes.common.errors import InputError, unknown_name
from shapes.common.units import dtype_name
from shapes.targets.hf_model import empty_model, has_experts
from shapes.targets.hf_weights import model_with_weights
from shapes.targets.request import Request
from shapes.targets.sizing import implied_sizes, unlike
from shapes.targets.target import Target
from shapes.targets.tensors import Wanted, make
from shapes.tracer.config_sizes import config_sizes

BATCHED_EXPERTS = (
    "The experts run as one batched matmul, which copies their weights. Their usual loop needs "
    "values, and this model has only shapes."
)

_TOKENS = Wanted(torch.int64, ("batch", "seq"))
_SOURCE_TOKENS = Wanted(torch.int64, ("batch", "src_seq"))
_LEAST = {"batch": 2, "seq": 11, "src_seq": 11, "past": 23, "samples": 16_000}
_CACHE_NAMES = ("cache", "past_key_values")  # in later releases of transformers, and in earlier


def hugging_face_target(name: str, request: Request, like: Target | None = None) -> Target:
    attention, weights, device = request.attention or "eager", "", "meta"
    if request.real_values:
        model, weights = model_with_weights(name, attention, request.dtype or "float32")
        device = "cpu"
    else:
        model = empty_model(name, attention, request.dtype)
    wanted, fixed = _inputs(model)
    takes = inspect.signature(model.forward).parameters
    is_padded = request.real_values and "input_ids" in wanted and "attention_mask" in takes
    padding = "attention_mask" if is_padded else None
    if padding:
        wanted[padding] = wanted["input_ids"]
    free = [n for each in wanted.values() for n in each.names if n not in fixed]
    sizes = _sizes(model.config, free + ["past"] * request.decode, request) | fixed
    n_ids = sizes.get("vocab", 2) if request.real_values else None
    made = {key: make(key, each, sizes, device, n_ids) for key, each in wanted.items()}
    for key in made.keys() & (like.tensors if like else ()):
        made[key] = _shared(key, made[key], like)
    inputs = {key: " ".join(each.axes) for key, each in wanted.items()}
    axes = {made[key]: text for key, text in inputs.items()}
    keywords: dict[str, Any] = dict(made)
    if model.can_generate():
        keywords["use_cache"] = not request.real_values
    if request.decode:
        keywords = _decode_step(model, keywords, sizes)
        made = {key: tensor for key, tensor in made.items() if key in keywords}
        inputs = {key: text for key, text in inputs.items() if key in keywords}
        for key, tensor, text in _remembered(keywords, sizes):
            axes[tensor] = text
            inputs.setdefault(key, text)

    step = "a decode step" if request.decode else "prefill" if model.can_generate() else "one pass"
    dtype = dtype_name(model.dtype)
    notes = [f"{type(model).__name__} in {dtype}, {attention} attention, {step}."]
    if weights:
        notes.append(weights)
    elif has_experts(model):
        notes.append(BATCHED_EXPERTS)
    length, longest = sizes.get("seq", 0) + sizes.get("past", 0), _most_positions(model.config)
    if length > longest > 0:
        notes.append(
            f"{length:,} tokens are more than the config's {longest:,} positions. With real "
            "weights that may fail, but shapes alone cannot show it."
        )
    return Target(
        name,
        model,
        (),
        keywords,
        made,
        axes,
        sizes,
        inputs,
        module=model,
        notes=tuple(notes),
        device=device,
        causal=_is_causal(model),
        padding=padding,
        settings=_settings(model.config),
    )


def _shared(key: str, own: Tensor, like: Any) -> Tensor:
    theirs = like.tensors[key]
    if theirs.shape != own.shape:
        raise InputError(
            f"The two must take the same tensors, but {key} would be {tuple(own.shape)} for one "
            f"and {tuple(theirs.shape)} for the other. Set its sizes with --size."
        )
    return theirs


def _is_causal(model: Any) -> bool:
    """Along `seq`, which for an encoder-decoder is the decoder's."""
    says = [layer.is_causal for layer in model.modules() if hasattr(layer, "is_causal")]
    return bool(any(says) if says else model.can_generate())


def _settings(config: Any) -> dict[str, Any]:
    """What a port's constructor may ask for by name, such as rms_norm_eps or rope_theta."""
    settings = config.get_text_config().to_dict()
    settings |= settings.get("rope_parameters") or {}
    return {name: value for name, value in settings.items() if type(value) in (int, float, bool)}


def _most_positions(config: Any) -> int:
    return getattr(config.get_text_config(), "max_position_embeddings", None) or 0


def _inputs(model: Any) -> tuple[dict[str, Wanted], dict[str, int]]:
    """The tensors that `model` takes, and those of their sizes that its config fixes."""
    config = model.config
    takes = inspect.signature(model.forward).parameters
    is_encoder_decoder = "decoder_input_ids" in takes
    required = [key for key, p in takes.items() if p.default is p.empty]
    wanted: dict[str, Wanted] = {}
    fixed: dict[str, int] = {}
    for key in dict.fromkeys([model.main_input_name, *required]):
        if key == "input_ids":
            wanted[key] = _SOURCE_TOKENS if is_encoder_decoder else _TOKENS
        elif key == "pixel_values":
            wanted[key], fixed = _image(model)
        elif key == "input_values":
            wanted[key] = Wanted(model.dtype, ("batch", "samples"))
        elif key == "input_features" and hasattr(config, "num_mel_bins"):
            # The encoder's convolutions halve the frames, and it takes exactly this many.
            wanted[key] = Wanted(model.dtype, ("batch", "n_mels", "frames"))
            fixed = {"n_mels": config.num_mel_bins, "frames": 2 * config.max_source_positions}
    if not wanted:
        raise InputError(
            f"{type(model).__name__} takes {model.main_input_name}, which cannot be made from its "
            "config. Call it yourself inside shapes.trace()."
        )
    if "pixel_values" in takes and hasattr(config, "vision_config") and not model.can_generate():
        wanted["pixel_values"], fixed = _image(model)  # a model with two towers
    if is_encoder_decoder:
        wanted["decoder_input_ids"] = _TOKENS
    return wanted, fixed


def _image(model: Any) -> tuple[Wanted, dict[str, int]]:
    config = model.config
    config = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
    side = getattr(config, "image_size", 224)
    height, width = side if isinstance(side, list | tuple) else (side, side)
    sizes = {"channels": getattr(config, "num_channels", 3), "height": height, "width": width}
    return Wanted(model.dtype, ("batch", *sizes)), sizes


def _sizes(config: Any, free: list[str], request: Request) -> dict[str, int]:
    """The config's sizes, and for the `free` names ones that equal no number in the config."""
    for name in request.sizes:
        if name not in free and not request.is_shared:
            raise InputError(
                f"{unknown_name('size to set', name, dict.fromkeys(free))} "
                "The config fixes the rest, and past goes with --decode."
            )
    stated = config_sizes(config)
    if stated.get("n_kv_heads") == stated.get("n_heads"):
        stated.pop("n_kv_heads", None)  # no heads are shared, so one word will do
    stated |= implied_sizes(stated)
    taken = {*_numbers(config.to_dict()), *stated.values(), *request.sizes.values()}
    sizes = ({"seq": 1} if request.decode else {}) | request.sizes
    for name in free:
        if name not in sizes:
            sizes[name] = next(unlike([*taken, *sizes.values()], _LEAST[name]))
    return {name: sizes[name] for name in free} | stated


def _numbers(settings: Any) -> Iterator[int]:
    if type(settings) is int:
        yield settings
    elif isinstance(settings, dict):
        for key, value in settings.items():
            if not str(key).endswith(("_id", "_ids", "_tokens", "label2id")):  # not sizes
                yield from _numbers(value)
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _numbers(value)


def _decode_step(model: Any, keywords: dict[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
    """Run `past` tokens untraced, and give the arguments of the step after them."""
    tokens = "decoder_input_ids" if "decoder_input_ids" in keywords else "input_ids"
    output = None
    if model.can_generate() and tokens in keywords:
        prompt = make(tokens, Wanted(torch.int64, ("batch", "past")), sizes, "meta")
        try:
            with torch.no_grad():
                output = model(**keywords | {tokens: prompt})
        except Exception as error:
            raise InputError(
                f"The prefill before the decode step failed: {error}\n"
                "Trace without --decode to see where."
            ) from None
    # An output calls its cache what `forward` does. The other name may only warn, or be ignored.
    name = next((name for name in _CACHE_NAMES if name in list(output or ())), None)
    if output is None or name is None:
        raise InputError(f"{type(model).__name__} has no KV cache, so it has no decode step.")
    step = {tokens: keywords[tokens], name: output[name], "use_cache": True}
    if (encoded := getattr(output, "encoder_last_hidden_state", None)) is not None:
        from transformers.modeling_outputs import BaseModelOutput

        step["encoder_outputs"] = BaseModelOutput(last_hidden_state=encoded)
    return step


def _remembered(step: dict[str, Any], sizes: dict[str, int]) -> Iterator[tuple[str, Tensor, str]]:
    """What earlier steps left, each with a title and its axes. Adds `src_seq` to `sizes`."""

    def named(size: int, *names: str) -> str:
        return next((name for name in names if sizes.get(name) == size), "_")

    if "encoder_outputs" in step:
        encoded = step["encoder_outputs"].last_hidden_state
        sizes["src_seq"] = encoded.shape[1]
        yield "encoder_outputs", encoded, f"batch src_seq {named(encoded.shape[2], 'd_model')}"
    cache = next(step[name] for name in _CACHE_NAMES if name in step)
    parts = {
        "KV cache": (getattr(cache, "self_attention_cache", cache), "past"),
        "cross-attention cache": (getattr(cache, "cross_attention_cache", None), "src_seq"),
    }
    for title, (part, length) in parts.items():
        for layer in getattr(part, "layers", ()):
            for tensor in (getattr(layer, "keys", None), getattr(layer, "values", None)):
                if isinstance(tensor, Tensor) and tensor.dim() == 4:
                    _, heads, kept, width = tensor.shape
                    axes = named(heads, "n_kv_heads", "n_heads"), named(kept, length)
                    yield title, tensor, f"batch {' '.join(axes)} {named(width, 'd_head')}"
