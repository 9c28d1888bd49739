"""Whether the reference has my weights, however it names, joins, splits or turns them."""

from collections.abc import Container, Iterable
from functools import cached_property

import torch
from torch import Tensor

from shapes.experiments.diff.tape import Node, Tape, ancestry

_LARGEST = 64
_ENOUGH = 6  # of the largest numbers in common
_SMALL = 2**16


def weights_among(nodes: Iterable[Node]) -> list[Node]:
    """The float tensors that were made before the call, and not passed to it."""
    return [n for n in nodes if not n.site and not n.is_input and n.is_float and n.size > 1]


def other_weights(
    mine: Tape, reference: Tape, step: Node, vouched: Container[Node]
) -> list[Tensor]:
    """All my weights that the reference lacks, if one of them leads to `step`; or else none."""
    theirs = _Weights(reference.nodes)
    own, ours = weights_among(mine.nodes), _Weights(mine.nodes)

    def is_unset(node: Node) -> bool:
        """A gain of 1 passes on numbers that the reference has, before it applies its own."""
        if not isinstance(node.held, torch.nn.Parameter) or node.held.min() != node.held.max():
            return False
        alike = (other for other in weights_among(reference.nodes) if other.shape == node.shape)
        return not all(map(ours.has, alike))

    used = weights_among(ancestry([step]))
    used = [n for n in used if n not in vouched or n is step or is_unset(n)]
    if all(map(theirs.has, used)):
        return []
    lacking = [node for node in own if not theirs.has(node)]
    is_parameter = any(isinstance(n.held, torch.nn.Parameter) for n in used if n in lacking)
    if not is_parameter and 2 * len(lacking) <= len(own):
        return []  # a table made in `__init__`, where the fault may well be
    return [node.held for node in lacking if node.held is not None]


class _Weights:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._tensors = [
            node.held.detach() for node in weights_among(nodes) if node.held is not None
        ]
        self._answers: dict[Node, bool] = {}

    def has(self, node: Node) -> bool:
        if node not in self._answers:
            assert node.held is not None
            self._answers[node] = self._has(node.held.detach())
        return self._answers[node]

    def _has(self, own: Tensor) -> bool:
        alike = [t for t in self._tensors if t.shape == own.shape and t.dtype == own.dtype]
        if any(torch.equal(own, other) for other in alike):
            return True
        is_varied = len(largest := _largest(own)) > 2
        if is_varied and any(_is_nearly(own, other) for other in alike):
            return False
        enough = min(_ENOUGH, len(largest))
        return any(len(largest & theirs) >= enough for theirs in self._numbers) or (
            # Mine may be the fused one, whose largest numbers are all in one of its parts.
            own.numel() <= _SMALL
            and any(len(theirs) > 2 and theirs <= _numbers(own) for theirs in self._numbers)
        )

    @cached_property
    def _numbers(self) -> list[set[float]]:
        return [_numbers(t) if t.numel() <= _SMALL else _largest(t) for t in self._tensors]


def _is_nearly(own: Tensor, other: Tensor) -> bool:
    """As after a few entries were edited."""
    step = max(1, own.numel() // 256)
    return bool((own.flatten()[::step] == other.flatten()[::step]).float().mean() > 0.9)


def _largest(tensor: Tensor) -> set[float]:
    return set(tensor.abs().flatten().topk(min(_LARGEST, tensor.numel())).values.tolist())


def _numbers(tensor: Tensor) -> set[float]:
    return set(tensor.abs().flatten().tolist())
