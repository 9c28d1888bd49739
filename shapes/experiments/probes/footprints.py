"""Following a change through a run: which entries of each tensor it reached.

Attention scores depend on later tokens even in right code, so reaching a tensor is no fault. A
tensor with one entry for each token is *tainted* if the change is in a watched cell, and *clean* if
not. The leak lies between the output and the clean tensors behind it. Within that region it gets
through at the first op that taints a tensor, or that spreads the change over more of one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any

import torch
from torch import Tensor

from shapes.experiments.lineage import is_random, moves_only
from shapes.experiments.probes.bench import Bench, Trial
from shapes.experiments.probes.frames import Frame, Layout, is_length
from shapes.experiments.values import is_ordinary
from shapes.tracer.graph import Op, Value
from shapes.tracer.recorder import Recorder
from shapes.tracer.symptoms import BLOCKED

MAX_KEPT_BYTES = 2**30
_MAX_PATTERN_ENTRIES = 2**27
_BY_CHANCE = 1.02  # a few entries of a changed token keep their value
_RECENT = 16
_MATMULS = ("mm", "bmm", "addmm", "baddbmm")
_Key = tuple[object, ...]


@dataclass(frozen=True)
class Footprint:
    share: float  # of its entries that changed
    is_tainted: bool | None = None  # None unless it has one entry for each token or sample
    whole_along: tuple[bool, ...] = ()  # whether each of the last two axes changed all or none
    hides: bool = False  # some entries are so low that a softmax gives them no weight


@dataclass
class Spread:
    """The changed run, and what the change reached in it."""

    ops: list[Op]
    inputs: list[Value | None]
    footprints: dict[Value, Footprint]
    spreading: set[int] = field(default_factory=set)  # indices of ops
    region: list[Op] = field(default_factory=list)
    gate: Op | None = None
    draws_alike: bool = True  # both runs drew random numbers of the same shapes
    patterns: dict[Value, Tensor] = field(default_factory=dict)  # tensors of two values at most


def follow(bench: Bench, trial: Trial) -> Spread:
    tape = _Tape()
    plain = bench.subject.recorded(trial.scene.arguments, tape)
    tape.reached.update(value.storage for value in plain.inputs if value)
    plain.run()
    is_pooled = not trial.frame.token_dims(bench.outputs[trial.keys[0]])
    comparer = _Comparer(tape, plain.recorder, trial, is_pooled)
    changed = bench.subject.recorded(bench.arguments(trial), comparer)
    for position, layout in bench.inputs.items():
        value = changed.inputs[position]
        if value is not None:
            differs = _differing(trial.scene.arguments[position], changed.arguments[position])
            comparer.footprints[value] = comparer.footprint(differs, layout)
    changed.run()
    ops = changed.recorder.ops
    spread = Spread(ops, changed.inputs, comparer.footprints, comparer.spreading)
    spread.patterns = comparer.patterns
    draws = ([op.shape for op in each if is_random(op)] for each in (plain.recorder.ops, ops))
    spread.draws_alike = next(draws) == next(draws)
    output = changed.recorder.value(changed.originals[trial.keys[0]])
    spread.region = _region(spread, output)
    spread.gate = next((op for op in spread.region if _lets_through(spread, op)), None)
    return spread


def _region(spread: Spread, output: Value | None) -> list[Op]:
    def is_open(value: Value, writes: list[Op]) -> bool:
        known = spread.footprints.get(value)
        return bool(writes) or known is None or (known.share > 0 and known.is_tainted is not False)

    found: dict[int, Op] = {}
    waiting = [(output, len(spread.ops))] if output else []
    for value, read_at in waiting:
        writes = value.writes_before(read_at)
        if is_open(value, writes):
            for op in [*([value.op] if value.op else []), *writes]:
                if op.index not in found:
                    found[op.index] = op
                    waiting += [(operand, op.index) for operand in op.inputs]
    return [found[index] for index in sorted(found)]


def _lets_through(spread: Spread, op: Op) -> bool:
    known = (spread.footprints.get(value) for value in op.outputs)
    return op.index in spread.spreading or any(each and each.is_tainted for each in known)


def _results(op: Op, result: Any) -> Iterator[tuple[Value, Tensor]]:
    tensors = result if isinstance(result, tuple | list) else [result]
    pairs = zip(op.outputs, (each for each in tensors if isinstance(each, Tensor)), strict=False)
    return ((value, tensor) for value, tensor in pairs if is_ordinary(tensor))


class _Pairing:
    """Names a kernel alike in two runs, though a loop over experts may take other turns."""

    def __init__(self) -> None:
        self._counts: Counter[_Key] = Counter()

    def key(self, op: Op) -> _Key:
        place = (id(op.site.code), op.site.offset, op.site.callers, op.name)
        self._counts[place] += 1
        return (*place, self._counts[place])


class _Tape(_Pairing):
    """Keeps what the plain run computed from its inputs, while there is room."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[_Key, list[tuple[Value, Tensor]]] = {}
        self.reached: set[object] = set()  # storages
        self._room = MAX_KEPT_BYTES

    def __call__(self, op: Op, args: Any, kwargs: Any, result: Any) -> None:
        key = self.key(op)
        if not any(value.storage in self.reached for value in op.inputs):
            self.kept[key] = []
            return
        self.reached.update(value.storage for value in op.outputs)
        self._room -= sum(value.nbytes for value in op.outputs)
        if self._room > 0:
            self.kept[key] = [(value, t.detach().clone()) for value, t in _results(op, result)]


class _Comparer(_Pairing):
    def __init__(self, tape: _Tape, recorder: Recorder, trial: Trial, is_pooled: bool) -> None:
        super().__init__()
        self._tape, self._trial = tape, trial
        self._names, self._sizes = recorder.run().names, recorder.recording().sizes
        self.footprints: dict[Value, Footprint] = {}
        self._recent: dict[Value, Tensor] = {}  # which entries changed
        self._pairwise: set[Value] = set()
        self._is_pooled = is_pooled
        self.spreading: set[int] = set()
        self.patterns: dict[Value, Tensor] = {}
        self._room = _MAX_PATTERN_ENTRIES

    def __call__(self, op: Op, args: Any, kwargs: Any, result: Any) -> None:
        for value, tensor in zip(op.args, args, strict=False):
            if isinstance(value, Value) and value.op is None and is_ordinary(tensor):
                self.footprints.setdefault(value, Footprint(0))
                self._keep_if_pattern(value, tensor)
        for value, tensor in _results(op, result):
            self._keep_if_pattern(value, tensor)
        kept = self._tape.kept.pop(self.key(op), None)
        is_pairwise = self._is_pairwise(op)
        is_in_order = not is_pairwise and op.name != "sort"
        if kept == []:
            self.footprints.update(dict.fromkeys(op.outputs, Footprint(0)))
        for (value, now), (twin, before) in zip(_results(op, result), kept or (), strict=False):
            if now.shape == before.shape:
                axes = self._names.texts(twin.axes) if twin.axes and is_in_order else None
                layout = Layout.of(axes, now.shape, self._sizes) if axes else None
                self._recent[value] = _differing(before, now)
                self.footprints[value] = self.footprint(self._recent[value], layout, now)
        if is_pairwise:
            self._pairwise.update(op.outputs)
        if kept and op.outputs and not self._pairs_up(op) and self._spreads(op):
            if self._mixes(op, args[0]):
                self.spreading.add(op.index)
        while len(self._recent) > _RECENT:
            del self._recent[next(iter(self._recent))]

    def _keep_if_pattern(self, value: Value, tensor: Tensor) -> None:
        if value.kind == "weight" or tensor.is_complex() or not 0 < tensor.numel() < self._room:
            return
        corner = tensor[(0,) * (tensor.ndim - 1)] if tensor.ndim else tensor
        if len(corner.unique()) <= 2 and value not in self.patterns:
            first = tensor == corner.flatten()[0]
            if len(tensor[~first].unique()) <= 1:
                self.patterns[value] = first.cpu()
                self._room -= tensor.numel()

    def footprint(
        self, differs: Tensor, layout: Layout | None, now: Tensor | None = None
    ) -> Footprint:
        if not differs.numel():
            return Footprint(0)
        last_two = range(max(differs.ndim - 2, 0), differs.ndim)
        return Footprint(
            int(differs.sum()) / differs.numel(),
            self._is_tainted(differs, layout) if layout else None,
            tuple(torch.equal(differs.any(dim), differs.all(dim)) for dim in last_two),
            now is not None and now.is_floating_point() and bool((now <= BLOCKED).any()),
        )

    def _is_tainted(self, differs: Tensor, layout: Layout) -> bool | None:
        trial = self._trial
        frame = (
            Frame(trial.frame.batch, trial.frame.samples) if trial.whole_samples else trial.frame
        )
        layout = _with_sizes_read(layout, frame)
        if len(frame.batch_dims(layout)) != bool(frame.batch):
            return None
        tokens = len(frame.token_dims(layout))
        if self._is_pooled and not tokens and frame.starts:
            if any(is_length(word) for name in layout.names for word in re.findall(r"\w+", name)):
                return None
        elif tokens != bool(frame.starts):
            return None
        watched = trial.watched[:, : frame.length]
        if trial.scene.real is not None and trial.scene.real.shape == watched.shape:
            watched = watched & trial.scene.real
        return bool((differs.reshape(layout.shape) & frame.watched(layout, watched)).any())

    def _spreads(self, op: Op) -> bool:
        result = self.footprints.get(op.outputs[0]) if op.outputs else None
        written = [
            v for value in op.inputs for w in value.writes_before(op.index) for v in w.outputs
        ]
        operands = [self.footprints.get(value) for value in (*op.inputs, *written)]
        known = [each for each in operands if each is not None]
        if moves_only(op) or result is None or len(known) < len(operands):
            return False
        return result.share > _BY_CHANCE * max(each.share for each in known)

    def _mixes(self, op: Op, operand: Any) -> bool:
        """Whether an op that spread the change did more than fill out rows that it had reached."""
        if op.outputs[0].kind != "float":
            return False  # such as the order that sorts tokens by expert
        if op.name == "convolution":
            return op.shape[-1] <= op.inputs[0].shape[-1]  # else it is yet to be cropped
        dims, differs = op.arg("dim"), self._recent.get(op.inputs[0])
        if dims is None or differs is None or not operand.is_floating_point():
            return True
        is_live = ((operand != 0) & (operand > BLOCKED)).cpu()
        return bool((differs.any(dims) & (is_live & ~differs).any(dims)).any())

    def _pairs_up(self, op: Op) -> bool:
        """Every query against every key, which is no leak yet."""
        changed = [v for v in op.inputs if self.footprints.get(v, Footprint(0)).share]
        if op.name in _MATMULS and changed[-2:] == op.inputs[-2:]:
            left, right = (self.footprints[value].whole_along for value in changed[-2:])
            return left[-1] and right[0] and not all((*left, *right))
        is_broadcast = all(prod(value.shape) < prod(op.shape) for value in changed)
        return op.signature.is_pointwise and len(changed) > 1 and is_broadcast

    def _is_pairwise(self, op: Op) -> bool:
        """Scores, whose axes of tokens need not both have a name."""
        if self._trial.whole_samples or not op.outputs:
            return False
        if self._pairs_up(op):
            return True
        sizes = [prod(value.shape) for value in op.inputs if value in self._pairwise]
        return op.name not in _MATMULS and prod(op.shape) in sizes


def _with_sizes_read(layout: Layout, frame: Frame) -> Layout:
    """A scrambled tensor loses its names. Sizes will do here, where they only rank lines."""
    names = {}
    for i, (name, size) in enumerate(zip(layout.names, layout.shape, strict=True)):
        if name.startswith("?") and size > 1:
            if i == 0 and frame.batch and size == frame.samples and frame.batch not in layout.names:
                names[i] = frame.batch
            elif size == frame.length and frame.starts:
                names[i] = min(frame.starts, key=lambda each: frame.starts[each])
    return layout.renamed(names)


def _differing(before: Tensor, after: Tensor) -> Tensor:
    before, after = before.detach(), after.detach()
    if not (before.is_floating_point() or before.is_complex()):
        return (before != after).cpu()
    rounding = 4 * torch.finfo(before.dtype).eps
    sizes = before.abs()
    typical = sizes.where(sizes < -BLOCKED, 0).float().mean().item() if sizes.numel() else 0.0
    return ~torch.isclose(after, before, rounding, rounding * typical, equal_nan=True).cpu()
