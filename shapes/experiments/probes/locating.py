"""Ranking the lines that may be at fault, around the op where a leak gets through."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from shapes.common.bindings import Binding, bindings_of
from shapes.common.frames import is_citable
from shapes.common.source import Location, called_name, expression_at
from shapes.experiments.lineage import ancestors, descendants, moves_only
from shapes.experiments.probes.bench import Trial
from shapes.experiments.probes.footprints import Footprint, Spread
from shapes.experiments.probes.masks import MaskJudge
from shapes.experiments.probes.results import FUTURE, PADDING, SAMPLES, SEGMENTS, Citation
from shapes.experiments.probes.setting import Setting
from shapes.tracer.graph import Op, Value
from shapes.tracer.results import Finding

MOST_SUSPECTS = 14
_INDEXING = ("index", "index_select", "gather", "index_put", "scatter", "index_add", "embedding")
_NEAR = 6  # ops of the data's path between a mask and the gate


class Surroundings:
    """What is known around the gate. `citations` is the ranking."""

    def __init__(self, setting: Setting, spread: Spread, trial: Trial, check: str) -> None:
        assert spread.gate is not None
        self._spread, self._gate, self._check = spread, spread.gate, check
        ops, real = spread.ops, trial.scene.real
        self._data = descendants(ops, (spread.inputs[p] for p in setting.bench.data))
        older = {value for op in ops for value in op.inputs if value.op is None}
        self._stored_masks = (older & spread.patterns.keys()).difference(spread.inputs)
        weights = older.difference(spread.patterns, spread.inputs)
        self._weighted = descendants(ops, (v for v in weights if v.kind in ("weight", "float")))
        declared = {PADDING: setting.made.padding, SEGMENTS: setting.made.segments}
        told = {
            k: descendants(ops, [spread.inputs[p]]) for k, p in declared.items() if p is not None
        }
        self._own, self._told = told.get(check), set().union(*told.values())
        groups = setting.documents if check == SEGMENTS else None if check == FUTURE else real
        self._judge = MaskJudge(spread, groups, real)
        self._ran = {op.site.location for op in ops}
        self._path = [op for op in ancestors(self._gate, set(spread.region)) if self._is_data(op)]
        self._uses = [
            (op, value)
            for op in self._near_path()
            for value in op.inputs
            if self._is_side_operand(op, value)
        ]
        # Beside a real mask, a bias such as ALiBi's is no suspect, though made from the padding.
        self._uses = [use for use in self._uses if use[1] in spread.patterns] or self._uses

    def citations(self, findings: Sequence[Finding]) -> list[Citation]:
        gate, behind = self._gate, list(ancestors(self._gate))
        lines = {line for op in behind for line in op.site.stack}
        traced = [
            Citation(finding.locations[0], f"the tracer's {finding.check} points here")
            for finding in findings
            if finding.locations and finding.locations[0] in lines
        ][:1]
        through = Citation(gate.site.location, f"it gets through here, in {_title(gate)}")
        masks = self._masks()
        # A write into a cache is nearly all that can go wrong between it and the gate.
        near = sorted(
            self._path[1:16], key=lambda op: (not op.signature.writes, not moves_only(op))
        )
        ranked = [*traced, *self._thrown_away()]
        if self.lacks_its_mask:
            ranked += [through, *masks]
        elif not self._has_a_sound_mask():
            ranked += masks[:4]
        movers = (op for op in behind[:40] if self._is_data(op) and moves_only(op))
        ranked += [through, *self._lines(near, 2), *masks, *self._lines(near, 5)]
        ranked += self._lines(movers, 3)
        ranked += self._plain_lines(gate)
        ranked += [Citation(line, "calls it") for line in gate.site.callers[:2]]
        for op in behind[:60]:
            if self._is_data(op) or (op.outputs and op.outputs[0].storage not in self._weighted):
                ranked += [self._cite(op), *self._plain_lines(op)]
        # A line with several roles is cited for the most telling one.
        telling = {each.location: each for each in reversed([through, *traced, *masks, *ranked])}
        lines_in_order = dict.fromkeys(each.location for each in ranked)
        citable = (line for line in lines_in_order if line.line and is_citable(line.file))
        return [telling[line] for line in citable][:MOST_SUSPECTS]

    @property
    def lacks_its_mask(self) -> bool:
        """Nothing made from the padding, or from the documents, is applied on the way."""
        own = self._own
        applied = [mask for _, mask in self._uses] + [
            value
            for op in self._path[_NEAR:]
            for value in op.inputs
            if value in self._spread.patterns
        ]
        return own is not None and not any(value.storage in own for value in applied)

    @property
    def hides_nothing(self) -> bool:
        """A mask was applied to the scores, yet none of them is low enough to get no weight."""
        footprint = self._spread.footprints.get(self._gate.inputs[0])
        is_softmax = "softmax" in self._gate.name
        return is_softmax and bool(self._uses) and footprint is not None and not footprint.hides

    def _near_path(self) -> Iterator[Op]:
        """Back from the gate as far as the matmul that made the scores."""
        for op in [op for op in self._path if not op.signature.is_view or op is self._gate][:_NEAR]:
            yield op
            if op.site is not self._gate.site and op.name in ("mm", "bmm", "einsum", "baddbmm"):
                return

    def _has_a_sound_mask(self) -> bool:
        """Then it is more likely the tokens that are out of place, or the axis that is wrong."""
        is_sound = any(self._judge.keeps(mask) for _, mask in self._uses)
        return self._check == FUTURE and is_sound and not self.hides_nothing

    def _lines(self, ops: Iterable[Op], most: int) -> list[Citation]:
        """Of the ops that are not on the gate's line, one for each line."""
        firsts = {op.site.location: op for op in ops}
        firsts.pop(self._gate.site.location, None)
        return [self._cite(op) for op in firsts.values()][:most]

    def _thrown_away(self) -> list[Citation]:
        """As in `scores.masked_fill(...)` on a line by itself."""
        used = {value for op in self._spread.ops for value in op.inputs}
        return [
            Citation(op.site.location, "its result is never used")
            for op in self._spread.ops[: self._gate.index]
            if op.site.call is self._gate.site.call and op.name in ("masked_fill", "where", "add")
            if self._is_data(op) and not op.signature.writes and used.isdisjoint(op.outputs)
        ]

    def _masks(self) -> list[Citation]:
        """For each mask or index near the gate, the lines that made it and that apply it."""
        ranked: list[Citation] = []
        later: list[Citation] = []
        for op, value in sorted(self._uses, key=lambda use: not self._is_relevant(use[1])):
            is_index = op.name in _INDEXING and value.kind == "int"
            noun = "index" if is_index else "mask"
            applies = Citation(op.site.location, f"applies the {noun}")
            makers = self._makers(value, is_index)
            lines = [each.site.location for each in makers]
            if not is_index and not self._judge.keeps(value):
                stored = self._handed_on(op, value, makers)
                is_judged = any(self._judge.keeps(v) for each in makers for v in each.inputs)
                lines = [*lines[:1], *stored, *lines] if is_judged else [*stored, *lines]
            made = [Citation(line, f"makes the {noun}") for line in dict.fromkeys(lines)]
            made += [line for each in (op, *makers) for line in self._plain_lines(each)]
            if is_index and value.storage not in self._told:
                ranked, later = [*ranked, applies], [*later, *made]
            else:
                first = 0 if self.hides_nothing else 1 if self._judge.keeps(value) else 2
                ranked += [*made[:first], applies, *made[first:]]
        return ranked + later

    def _makers(self, value: Value, is_index: bool) -> list[Op]:
        makers = [op for op in ancestors(value.op) if not self._is_data(op)] if value.op else []
        makers = [op for op in makers if op.outputs]
        if self._check == SAMPLES:  # the op that hands one sample's mask to another
            return sorted(makers, key=lambda op: not self._loses_its_sample(op))
        makers.sort(key=lambda op: not self._is_relevant(op.outputs[0]))
        if is_index or self.lacks_its_mask:
            return sorted(makers, key=lambda op: op.site.location == self._gate.site.location)
        relevant = [op for op in makers if self._is_relevant(op.outputs[0])]
        return [*self._judge.in_order(value, relevant), *makers[len(relevant) :]]

    def _loses_its_sample(self, op: Op) -> bool:
        now, *before = (self._spread.footprints.get(v) for v in (op.outputs[0], *op.inputs))
        most = max((each.share for each in before if each), default=0)
        if now is None or not most:
            return False
        is_reshared = moves_only(op) and abs(now.share - most) > 0.01
        return (
            op.name == "repeat"
            or is_reshared
            or bool(now.is_tainted and not any(each and each.is_tainted for each in before))
        )

    def _is_relevant(self, value: Value) -> bool:
        if self._own is not None:
            return value.storage in self._own
        if self._check == SAMPLES:
            return self._spread.footprints.get(value, Footprint(0)).share > 0
        return True

    def _is_data(self, op: Op) -> bool:
        return bool(op.outputs) and op.outputs[0].storage in self._data

    def _is_side_operand(self, op: Op, value: Value) -> bool:
        """A mask or an index: no activation, no weight and no mere number."""
        if value.kind in ("bool", "int"):
            return op.name != "embedding" and bool(op.outputs) and op.outputs[0].kind == "float"
        if value.storage in self._weighted:  # a learned bias, which a mask may be added to
            is_added = op.name in ("add", "baddbmm") or "attention" in op.name
            return is_added and value.storage not in self._data and len(value.shape) > 2
        return value.storage not in self._data and len(value.shape) > 1

    def _cite(self, op: Op) -> Citation:
        if not self._is_data(op):
            return Citation(op.site.location, "makes an operand")
        is_layout = moves_only(op) and _is_alone(op, self._spread.ops)
        return Citation(op.site.location, "lays the tensor out" if is_layout else "leads up to it")

    def feeding(self, line: Location) -> list[Citation]:
        """The lines that make the numbers and masks which `line` reads."""
        ops = [op for op in ancestors(self._gate) if op.site.location == line]
        made = [
            Citation(parent.site.location, "makes an operand")
            for op in ops
            for parent in op.parents
            if parent.site.location != line and not self._is_data(parent) and parent.outputs
            if parent.outputs[0].storage not in self._weighted
        ]
        return [
            *made,
            *(each for op in ops if not self._is_data(op) for each in self._plain_lines(op)),
        ]

    def _plain_lines(self, op: Op) -> list[Citation]:
        """Lines that ran no op, such as `past = 0`."""
        settings = (each for each in self._bindings(op) if not _is_a_layer_or_shape(each))
        return [Citation(each.location, f"sets {each.name}") for each in settings][:3]

    def _handed_on(self, use: Op, mask: Value, makers: list[Op]) -> list[Location]:
        """A mask that was built in `__init__`, or only given another name, is on no op's line."""
        readers = [op for op in makers if not self._stored_masks.isdisjoint(op.inputs)]
        readers += [use] * (mask in self._stored_masks)
        stored = (b for op in readers for b in self._bindings(op) if isinstance(b.value, ast.Call))
        renamed = (b for b in self._bindings(use) if isinstance(b.value, ast.Name))
        found = [
            *(b for b in stored if b.name.startswith("self.")),
            *(b for b in renamed if "." not in b.name),
        ]
        return [binding.location for binding in found[:1]]

    def _bindings(self, op: Op) -> list[Binding]:
        expression = expression_at(op.site.code, op.site.offset)
        if expression is None:
            return []
        found = bindings_of(expression, op.site.stack, lambda line: line not in self._ran)
        return [each for each in found if not each.is_argument]


def _is_alone(move: Op, ops: list[Op]) -> bool:
    """Whether its line does nothing but move."""
    nearby = ops[max(move.index - 8, 0) : move.index + 8]
    return all(moves_only(op) for op in nearby if op.site.location == move.site.location)


def _is_a_layer_or_shape(binding: Binding) -> bool:
    calls = (called_name(node) for node in ast.walk(binding.value))
    return getattr(binding.value, "attr", "") == "shape" or any(c[:1].isupper() for c in calls)


def _title(op: Op) -> str:
    written = called_name(expression_at(op.site.code, op.site.offset))
    return written or ("a matmul" if op.name in ("mm", "bmm", "addmm") else op.title)
