"""The stretch of each of two long runs in which they part, found from a few numbers a row."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shapes.experiments.diff.numbers import Numbers, Pool, numbers_of
from shapes.experiments.diff.tape import Node, ancestry, replay, widened
from shapes.tracer.graph import Storage, Value

_STEPS_BEFORE, _STEPS_AFTER = 60, 140  # about half a transformer layer back, and one ahead
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Windows:
    """The stretch of each run around my first open step, and what is known of the rest."""

    mine: list[Node]
    reference: list[Node]
    vouched: set[Node]
    repeats: set[Node]  # right numbers that an earlier step had, which vouch for nothing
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

    matched = {node: found for node in own if (found := pool.holders(own[node]))}
    twins = {node: found for node, found in matched.items() if is_new(node)}
    # Masking leaves most rows' sums as they were, so only steps that mix entries vouch here.
    vouched = _sources(mine, (node for node in twins if node.shape != node.parents[0].shape))
    # A run that goes token by token has many ends, after which nothing mixes any more.
    passed = _sources(mine, twins)
    first = next((node for node in own if node not in passed), mine[-1])
    # The step just before it in time may be in the last layer, for the token before.
    before = sorted(_sources(mine, [first]).intersection(twins), key=lambda node: node.index)
    there = theirs.index(twins[before[-1]][0]) if before else 0
    stretches = _around(mine, mine.index(first)), _around(theirs, there)
    return Windows(*stretches, vouched, matched.keys() - twins.keys(), own_pool)


def _sources(nodes: list[Node], ends: Iterable[Node]) -> set[Node]:
    """Their ancestry, but for writes into other parts of a cache, such as another layer's."""
    found, unread = set(ends), defaultdict[Storage, dict[Node, Value]](dict)
    for node in nodes:
        if node.writes and node.value and node.name != "write":
            unread[node.value.storage][node] = node.value
    for node in reversed(nodes):
        if node.value and node.value.storage in unread:
            unread[node.value.storage].pop(node, None)  # no earlier step can have read it
        if node not in found:
            continue
        for parent in node.parents:
            if node.name != "write" or parent.name == "write" or not parent.writes:
                found.add(parent)
            if (read := parent.value) and not (node.is_view or node.name == "write"):
                writes = unread.get(read.storage, {})
                for write in [each for each, value in writes.items() if read.may_overlap(value)]:
                    found.add(write)
                    del writes[write]
    return found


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
