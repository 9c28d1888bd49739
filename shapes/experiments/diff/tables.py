"""Tables that a run stores in half precision, such as RoPE's, and their numbers before rounding.

More exact floats do not undo that rounding, so it would pass for the first difference.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import Parameter

from shapes.experiments.diff.rounding import HALVES, epsilon
from shapes.experiments.diff.stand_ins import StandIns
from shapes.experiments.diff.tape import Node, ReplayError, compute, replay
from shapes.experiments.diff.weights import weights_among
from shapes.experiments.diff.windows import activations_among

_LARGEST, _LARGEST_PART = 2**25, 2**20  # entries of a table, and of what one step uses of it


def unrounded_tables(one: Sequence[Node], other: Sequence[Node]) -> dict[Node, Tensor | None]:
    """Those of both runs, with the entries that the other has more exactly; None if it has none.

    A table that both store alike is left out.
    """
    found: dict[Node, Tensor | None] = {}
    for own, theirs in ((one, other), (other, one)):
        if tables := list(_stored_only_in(own, theirs)):
            found |= dict.fromkeys(tables)
            with suppress(ReplayError), torch.no_grad():
                values = _apart_from_data(own)
                stand_ins = StandIns(_apart_from_data(theirs), frozenset())
                found |= {table: _unrounded(table, values, stand_ins) for table in tables}
    return found


def unround_tables(one: Sequence[Node], other: Sequence[Node]) -> list[Node]:
    """Put those numbers on the tapes, and return the tables that got any."""
    known = {n: exact for n, exact in unrounded_tables(one, other).items() if exact is not None}
    for node, exact in known.items():
        node.held = exact
    return list(known)


def _stored_only_in(own: Sequence[Node], theirs: Sequence[Node]) -> Iterator[Node]:
    others = [n.held for n in weights_among(theirs) if n.held is not None and n.dtype in HALVES]
    for node in weights_among(own):
        table = node.held
        if node.dtype in HALVES and table is not None and not isinstance(table, Parameter):
            is_varied = len(table.flatten()[:: node.size // 1024 | 1].unique()) > 2  # and no mask
            alike = (other for other in others if other.shape == node.shape)
            if is_varied and not any(table.equal(other.to(table)) for other in alike):
                yield node


def _apart_from_data(nodes: Sequence[Node]) -> dict[Node, Tensor]:
    """The values that follow from stored tables and positions alone."""
    activations, kept = set(activations_among(nodes)), dict[Node, None]()
    for node in nodes:
        is_data = isinstance(node.held, Parameter) or (node.is_input and node.is_float)
        is_cheap = node.site is None or node.is_view or node.size <= _LARGEST_PART
        if is_cheap and not is_data and node not in activations:
            if all(parent in kept for parent in node.parents):
                kept[node] = None
    return dict(replay(list(kept), torch.float32))


def _unrounded(table: Node, values: Mapping[Node, Tensor], stand_ins: StandIns) -> Tensor | None:
    exact = None
    for node, places in _parts(table, values) if table.size <= _LARGEST else ():
        matches = stand_ins.matches(values[node].float(), epsilon([table]) / 2)
        if equal := next((match.stand_in for match in matches if match.is_equal), None):
            if exact is None:
                exact = (
                    values[table].new_empty(table.shape, dtype=torch.float32).copy_(values[table])
                )
            exact.view(-1)[places] = equal.value().to(exact)
    return exact


def _parts(table: Node, values: Mapping[Node, Tensor]) -> Iterator[tuple[Node, Tensor]]:
    """The table and what is cut out of it, each with the place in it of every entry."""
    whole = values[table]
    places = {table: torch.arange(table.size, device=whole.device).double().view(table.shape)}
    waiting = [table]
    for node in waiting:
        if node.size <= _LARGEST_PART:
            at = places[node].long().clamp(0, table.size - 1)
            if whole.flatten()[at].float().equal(values[node].float()):  # so nothing was filled in
                yield node, at
        for user in node.users:
            if user in values and user.moves and sum(p.is_float for p in user.parents) == 1:
                places[user] = compute(user, {**values, node: places[node]}, torch.float64)
                waiting.append(user)
