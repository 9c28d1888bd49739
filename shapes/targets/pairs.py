"""Two targets made ready to be compared: the same inputs, and the same weights."""

from dataclasses import dataclass
from functools import partial

from shapes.experiments.diff.recording import Inputs
from shapes.targets.building import build_pair
from shapes.targets.request import Request
from shapes.targets.shared_weights import share_weights
from shapes.targets.target import Target
from shapes.targets.weight_uses import summed_strides


@dataclass(frozen=True)
class Rivals:
    mine: Target
    reference: Target
    inputs: Inputs
    notes: tuple[str, ...]


def build_rivals(mine: str, reference: str, request: Request, gradients: bool) -> Rivals:
    own, theirs = build_pair(mine, reference, request)
    # Where one takes more, such as a mask of ones, it keeps those for itself.
    fewer = min(own, theirs, key=lambda target: len(target.tensors))
    tensors = list(fewer.tensors.values())
    axes = {position: fewer.axes[tensor] for position, tensor in enumerate(tensors)}
    given = "; ".join(
        f"{name} ({fewer.axes[t]}) {tuple(t.shape)}" for name, t in fewer.tensors.items()
    )
    notes = [f"Inputs, drawn at random: {given}."] if tensors else []
    notes += theirs.notes
    if own.module is not None and theirs.module is not None:
        notes += share_weights(own.module, theirs.module, partial(summed_strides, own, theirs))
    inputs = Inputs(tensors, axes, own.sizes | theirs.sizes, gradients)
    return Rivals(own, theirs, inputs, tuple(notes))
