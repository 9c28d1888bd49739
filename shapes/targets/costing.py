"""The costs of a target: one training step, run as near as may be to how real weights would."""

from dataclasses import replace
from typing import Any

import torch

from shapes.targets.building import trace_target
from shapes.targets.hugging_face import BATCHED_EXPERTS
from shapes.targets.request import Request
from shapes.targets.running import UNFUSED_SDPA, TargetTrace, run
from shapes.targets.target import Target
from shapes.tracer.algebra.vocabulary import COUNTS_LAYERS
from shapes.tracer.cost.fusing import fused_on_meta
from shapes.tracer.cost.results import Costs

_COPIED_EXPERTS = "The saved bytes include those copies. With --dtype bfloat16 there are none."
_EVAL_MODE = "It ran in eval mode. In training, its dropout would save masks as well."


def cost_target(name: str, request: Request) -> tuple[TargetTrace, Costs | None]:
    """No costs if the run did not finish. A decode step has no backward pass."""
    counts: dict[str, int] = {}

    def trace(target: Target) -> TargetTrace:
        counts.update(_layer_counts(target, request))
        with fused_on_meta():
            return run(_prepared(target, request), backward=not request.decode)

    traced = trace_target(name, request, trace)
    if traced.recording.has_raised or traced.needs_values:
        return traced, None
    costs = traced.recorder.costs(counts)
    if any(step.op == "scaled_dot_product_attention" for step in traced.recording.steps):
        traced = replace(traced, notes=tuple(n for n in traced.notes if n != UNFUSED_SDPA))
    return traced, costs


def _prepared(target: Target, request: Request) -> Target:
    model: Any = target.module
    notes = list(target.notes)
    if BATCHED_EXPERTS in notes and model.dtype == torch.bfloat16:  # the meta kernel's only dtype
        model.set_experts_implementation("grouped_mm")
        notes.remove(BATCHED_EXPERTS)
    elif BATCHED_EXPERTS in notes and not request.decode:
        notes.insert(notes.index(BATCHED_EXPERTS) + 1, _COPIED_EXPERTS)
    layers = model.modules() if model is not None and not request.decode else ()
    if any(isinstance(layer, torch.nn.Dropout) and layer.p > 0 for layer in layers):
        notes.append(_EVAL_MODE)
    return replace(target, notes=tuple(notes))


def _layer_counts(target: Target, request: Request) -> dict[str, int]:
    """The depth that the user or the model states. Hugging Face's sizes have our names."""
    holders = (target.module, getattr(target.module, "config", None))
    stated = [request.sizes, request.arguments, target.settings]
    for settings in (*stated, *(getattr(holder, "__dict__", {}) for holder in holders)):
        for name, count in settings.items():
            if type(count) is int and COUNTS_LAYERS.fullmatch(name):
                return {"n_layers" if target.is_hugging_face else name: count}
    return {}
