"""The stretch of each of two long runs in which they part, found from a few numbers a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shapes.experiments.diff.numbers import Numbers, Pool, numbers_of
from shapes.experiments.diff.tape import Node, ancestry, replay, widened

_STEPS_BEFORE, _STEPS_AFTER = 60, 140  # about half a transformer layer back, and one ahead
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Windows:
    """The stretch of each run around my first open step, and what is known of the rest."""

    mine: list[Node]
    reference: list[Node]
    vouched: set[Node]
    own: Pool[Node]  # all my steps, by the measures of their rows

    def has_computed(self, value: Tensor) -> bool:
        return bool(value.shape and self.own.holders(_measures(value)))


def windows_of(ends: Sequence[Node], reference_ends: Sequence[Node]) -> Windows:
    mine, theirs = ancestry(ends), ancestry(reference_ends)
    pool, own = Pool(_row_measures(theirs), _TOLERANCE), _row_measures(mine)
    own_pool = Pool(own, _TOLERANCE)

    def is_new(node: Node) -> bool:
        """Not so a head that only attends to the first token, and so repeats its right result."""
        earlier = (own[each] for each in own_pool.holders(own[node]) if each.index < node.index)
        return not own[node].are_among(earlier, _TOLERANCE)

    twins = {n: found for n in own if (found := pool.holders(own[n])) and is_new(n)}
    # Masking leaves most rows' sums as they were, so only steps that mix entries vouch here.
    vouched = set(ancestry(node for node in twins if node.shape != node.parents[0].shape))
    # A run that goes token by token has many ends, after which nothing mixes any more.
    passed = set(ancestry(twins))
    first = next((node for node in own if node not in passed), mine[-1])
    # The step just before it in time may be in the last layer, for the token before.
    before = [node for node in ancestry([first]) if node in twins]
    there = theirs.index(twins[before[-1]][0]) if before else 0
    return Windows(_around(mine, mine.index(first)), _around(theirs, there), vouched, own_pool)


def _around(nodes: list[Node], middle: int) -> list[Node]:
    stretch = nodes[max(0, middle - _STEPS_BEFORE) : middle + _STEPS_AFTER]
    # Masks and tables of angles are made once, long before the layer that shows them wrong.
    return ancestry(stretch, within=set(nodes).difference(activations_among(nodes)))


def activations_among(nodes: Sequence[Node]) -> Iterable[Node]:
    """What comes after the first product of matrices."""
    found: set[Node] = set()
    for node in nodes:
        is_product = node.name in ("mm", "addmm", "convolution") and node.from_input
        if is_product or not found.isdisjoint(node.parents):
            found.add(node)
    return found


def _row_measures(nodes: list[Node]) -> dict[Node, Numbers]:
    return {
        node: _measures(value)
        for node, value in replay(nodes, torch.float32)
        if node.is_computed and node.from_input and node.shape and node.parents
    }


def _measures(value: Tensor) -> Numbers:
    """The sum alone would leave a single token with one number, which any step might have."""
    value = widened(value, torch.float32)
    ends = () if value.is_complex() or not value.numel() else value.aminmax(dim=-1)
    return numbers_of(torch.stack([value.sum(-1), *ends]))
