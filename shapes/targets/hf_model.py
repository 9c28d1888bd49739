"""A Hugging Face model from its config alone: no weights are read, and none of its code runs."""

from typing import Any

import torch

from shapes.common.errors import InputError, error_text
from shapes.common.files import typed_path
from shapes.common.hub import INSTALL_EXTRA, MAX_LAYERS, ModelFiles, explained, read_json


def empty_model(name: str, attention: str, dtype: str | None = None) -> Any:
    """The model for a Hub id, a folder or a config.json, on the meta device."""
    settings = _settings(name)
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"Tracing a Hugging Face model needs transformers. {INSTALL_EXTRA}"
        ) from None
    transformers.logging.set_verbosity_error()
    model_type = settings.get("model_type")
    if not isinstance(model_type, str):
        raise InputError(f"The config of {name} has no model_type.")
    if model_type not in transformers.CONFIG_MAPPING:
        why = "Its own code is never run here." if "auto_map" in settings else "A newer one may."
        raise InputError(
            f"transformers {transformers.__version__} has no model type {model_type!r}. {why}"
        )
    try:
        config = transformers.CONFIG_MAPPING[model_type].from_dict(settings)
        layers = getattr(config.get_text_config(), "num_hidden_layers", None) or 0
        if layers > MAX_LAYERS:
            raise ValueError(f"{layers:,} layers are over the limit of {MAX_LAYERS:,}.")
        with torch.device("meta"):
            return _build(transformers, config, attention, dtype).to("meta").eval()
    except Exception as error:  # a config can be wrong in any way, and each model fails in its own
        if "does not support an attention implementation" in str(error):
            raise InputError(f"{name} has no {attention} attention.") from None
        reason = " ".join(error_text(error).split())
        raise InputError(f"Cannot build {name}: {reason}") from None


def _settings(name: str) -> dict[str, Any]:
    path = typed_path(name)
    files = None if path.is_file() else ModelFiles(name)
    with explained(name):
        file = files.required("config.json") if files else path
        return read_json(file, object_hook=_without_code_to_fetch)


def _without_code_to_fetch(settings: dict[str, Any]) -> Any:
    """These settings, at any depth, can name kernels or weights on the Hub."""
    if settings.keys() == {"__float__"}:  # how transformers writes infinity
        return float(settings["__float__"])
    fetches = ("_implementation", "_implementation_internal", "use_pretrained_backbone")
    return {key: value for key, value in settings.items() if not key.endswith(fetches)}


def _build(transformers: Any, config: Any, attention: str, dtype: str | None) -> Any:
    model_class = _model_class(transformers, config)
    options = {"dtype": getattr(torch, dtype)} if dtype else {}
    model = model_class._from_config(config, attn_implementation=attention, **options)
    if has_experts(model):
        # The default loops over the experts that got tokens, which takes values to know.
        model.set_experts_implementation("batched_mm")
    return model


def has_experts(model: Any) -> bool:
    return any(type(module).__name__.endswith("Experts") for module in model.modules())


def _model_class(transformers: Any, config: Any) -> Any:
    """The class that the config names, or else the usual one for its type."""
    named = getattr(transformers, str((config.architectures or [""])[0]), None)
    if isinstance(named, type) and getattr(named, "config_class", None) is type(config):
        # An encoder-decoder's classifier looks for the end token, which takes values.
        if not getattr(config, "is_encoder_decoder", False) or named.can_generate():  # type: ignore[attr-defined]
            return named
    mappings = [
        transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
        transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING,
        transformers.MODEL_FOR_MASKED_LM_MAPPING,
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        transformers.MODEL_MAPPING,
    ]
    for mapping in mappings:
        if type(config) in mapping:
            found = mapping[type(config)]
            return found[0] if isinstance(found, tuple) else found
    raise ValueError(f"transformers has no model class for {config.model_type}.")
