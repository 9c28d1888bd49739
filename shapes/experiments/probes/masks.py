"""Which step in the making of a mask is at fault, judged by the patterns that the steps made.

A pattern *keeps* a promise if it tells each token's forbidden keys from the token itself, whichever
way round. If some step made such a pattern, the fault lies after the last that did. If none did,
it lies in the step that came nearest.
"""

import torch
from torch import Tensor

from shapes.experiments.lineage import moves_only
from shapes.experiments.probes.footprints import Spread
from shapes.tracer.graph import Op, Value


class MaskJudge:
    def __init__(self, spread: Spread, groups: Tensor | None, real: Tensor | None) -> None:
        """Tokens may see those of their own number in `groups`; without it, the earlier ones."""
        self._spread, self._groups, self._real = spread, groups, real

    def keeps(self, value: Value) -> bool:
        return self._faults(value) == 0

    def in_order(self, mask: Value, makers: list[Op]) -> list[Op]:
        """`makers` come nearest to the use first, and leave likeliest first."""
        if self.keeps(mask):  # so it is the wrong way round, or too weak
            return sorted(makers, key=lambda op: moves_only(op) or op.name.endswith(("and", "or")))
        kept = {v for op in makers for v in (*op.inputs, *op.outputs) if self.keeps(v)}
        losing = [
            op for op in makers if kept.intersection(op.inputs) and kept.isdisjoint(op.outputs)
        ]
        if losing:
            return list(dict.fromkeys([*losing, *makers]))
        faults = {op: self._faults(op.outputs[0]) for op in reversed(makers)}
        judged = {op: count for op, count in faults.items() if count is not None}
        if not judged:
            return sorted(makers, key=moves_only)
        nearest = min(judged, key=judged.__getitem__)
        behind = [parent for parent in nearest.parents if parent in makers]
        return list(dict.fromkeys([nearest, *behind, *makers]))

    def _faults(self, value: Value) -> float | None:
        """The share of forbidden pairs that look allowed. None if it is no pattern over keys."""
        tensor = self._spread.patterns.get(value)
        if tensor is None or (pairs := self._as_pairs(tensor)) is None:
            return None
        samples, queries, keys = pairs.shape[0], pairs.shape[2], pairs.shape[3]
        own = torch.arange(keys - queries, keys)
        if self._groups is None:
            forbidden = (torch.arange(keys) > own[:, None]).expand(samples, -1, -1)
        else:
            forbidden = self._groups[:, own, None] != self._groups[:, None, :]
        if self._real is not None and self._real.shape == (samples, keys):
            forbidden = forbidden & self._real[:, own, None]
        itself = pairs[:, :, torch.arange(queries), own, None]
        if (pairs == itself).sum(-1).max() == 1:
            return None  # the bare diagonal, which keeps every promise
        missed = (pairs == itself) & forbidden[:, None]
        return missed.sum().item() / (forbidden.sum().item() * pairs.shape[1] or 1)

    def _as_pairs(self, tensor: Tensor) -> Tensor | None:
        """As (samples, heads, queries, keys), if it can be read so."""
        grid = self._groups if self._groups is not None else self._real
        samples, length = grid.shape if grid is not None else (1, 0)
        if tensor.shape == (samples, length):
            tensor = tensor[:, None]
        if tensor.ndim < 2 or tensor.shape[-1] < max(tensor.shape[-2], 2):
            return None
        queries, keys = tensor.shape[-2:]
        if self._groups is not None and keys != length:
            return None
        pairs = tensor.reshape(-1, queries, keys)
        pairs = pairs.expand(samples, -1, -1) if len(pairs) == 1 else pairs
        if len(pairs) % samples:
            return None
        return pairs.reshape(samples, -1, queries, keys).expand(
            -1, -1, keys if queries == 1 else -1, -1
        )
