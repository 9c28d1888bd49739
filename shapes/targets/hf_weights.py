"""A Hugging Face model with values: its checkpoint's weights, or else random ones."""

from typing import Any

import torch

from shapes.common.errors import InputError, error_text
from shapes.common.files import typed_path
from shapes.common.hub import ModelFiles, explained
from shapes.targets.hf_model import empty_model

MAX_PARAMETERS = 2_000_000_000  # 8 GB in float32
_KEPT_LAYERS = 2
_LAYER_COUNTS = ("num_hidden_layers", "num_decoder_layers", "decoder_layers")


def model_with_weights(name: str, attention: str, dtype: str) -> tuple[Any, str]:
    """The model, and a sentence on where its weights came from."""
    empty = empty_model(name, attention, dtype)
    kind, config = type(empty), empty.config
    options = {"attn_implementation": attention, "dtype": getattr(torch, dtype)}
    if (count := empty.num_parameters()) > MAX_PARAMETERS:
        why = f"{count:,} parameters are over the limit of {MAX_PARAMETERS:,}"
        _keep_first_layers(config.get_text_config())
        with torch.device("meta"):
            if kind._from_config(config, **options).num_parameters() > MAX_PARAMETERS:
                raise InputError(f"Cannot run {name}: {why}, even with {_KEPT_LAYERS} layers.")
        note = f"Random weights and {_KEPT_LAYERS} layers, since {why}."
    elif typed_path(name).is_file():
        note = "Random weights, since only its config was named."
    elif not _has_checkpoint(name):
        note = "Random weights, since it has no safetensors checkpoint."
    else:
        return _pretrained(name, kind, config, options)
    return kind._from_config(config, **options).eval(), note


def _keep_first_layers(config: Any) -> None:
    for key in _LAYER_COUNTS:
        if getattr(config, key, None):
            setattr(config, key, min(getattr(config, key), _KEPT_LAYERS))
    if vars(config).get("layer_types"):
        config.layer_types = config.layer_types[:_KEPT_LAYERS]


def _has_checkpoint(name: str) -> bool:
    """Only safetensors count: a pickled checkpoint can run code."""
    files = ModelFiles(name)
    with explained(name):
        return any(map(files.find, ("model.safetensors", "model.safetensors.index.json")))


def _pretrained(name: str, kind: Any, config: Any, options: dict[str, Any]) -> tuple[Any, str]:
    import transformers

    transformers.logging.disable_progress_bar()
    folder = typed_path(name)
    try:
        model, report = kind.from_pretrained(
            str(folder) if folder.is_dir() else name,
            config=config,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # a checkpoint can be cut short, or be another model's
        reason = " ".join(error_text(error).split())
        raise InputError(f"Cannot load {name}: {reason}") from None
    missing = len(report["missing_keys"])
    lacks = f", and random ones for the {missing} that it lacks" if missing else ""
    return model.eval(), f"Its checkpoint's weights{lacks}."
