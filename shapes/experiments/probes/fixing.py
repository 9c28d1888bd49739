"""A tried fix for a leak: an edit that closes it, and takes nothing else away.

Many edits close a leak, such as deleting the attention. With no reference to rule them out, an edit
must leave the arithmetic and its wiring alone, and change only masks, indices, axes and layout.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from shapes.common.source import Location
from shapes.experiments.lineage import ancestors, descendants, moves_only
from shapes.experiments.probes.bench import Bench, Scene, Trial
from shapes.experiments.probes.promises import Plan
from shapes.experiments.probes.results import Picture
from shapes.experiments.probes.witness import Narrowed, token_picture
from shapes.tracer.graph import Op, Site

# These mix tokens only by mistake. Through any other op, earlier tokens are meant to be seen.
_STATISTICS = ("mean", "var", "std", "sum", "norm", "amax", "amin", "max", "min")
_MASKING = ("masked_fill", "where", "tril", "triu")
_LOGIC = {
    *_MASKING, "lt", "le", "gt", "ge", "eq", "ne", "bitwise_and", "bitwise_or", "bitwise_not",
    "logical_not", "add", "sub", "rsub", "neg", "mul", "arange", "scalar_tensor", "ones", "zeros",
    "full", "repeat_interleave",
}  # fmt: skip


@dataclass(frozen=True)
class _Work:
    """What the results of one run were computed by."""

    arithmetic: set[tuple[object, ...]]  # on activations
    other_ops: set[str]
    weights: set[tuple[Location, tuple[int, ...]]]
    inputs: set[int]
    behind: dict[Location, set[Location]]  # for each line, the lines that it depends on
    masks: set[Location]  # lines that read no activation

    def is_kept_by(self, edited: "_Work") -> bool:
        return (
            edited.arithmetic == self.arithmetic
            and edited.other_ops <= self.other_ops | _LOGIC
            and edited.weights >= self.weights
            and edited.inputs >= self.inputs
            and all(edited.behind.get(at, set()) >= lines for at, lines in self.behind.items())
            and edited.masks >= self.masks
        )


def _work(bench: Bench, scene: Scene, is_attention: bool) -> _Work:
    call = bench.subject.recorded(scene.arguments)
    call.run()
    results = (call.recorder.value(tensor) for tensor in call.originals.values())
    ends = [value.op for value in results if value and value.op]
    ops = sorted({op for end in ends for op in ancestors(end)}, key=lambda op: op.index)
    data = descendants(call.recorder.ops, (call.inputs[position] for position in bench.data))
    reading = [op for op in ops if op.outputs and op.outputs[0].storage in data]
    # Zeroing a token's values hides them from attention, but it still takes its share of weight.
    by_arithmetic = ("add",) if is_attention else ("add", "mul")

    def is_arithmetic(op: Op) -> bool:
        sides = (v.storage not in data and v.kind != "weight" and v.shape for v in op.inputs)
        is_masking = op.name in _MASKING or (op.name in by_arithmetic and any(sides))
        return op.signature.writes or _truncates(op) or not (moves_only(op) or is_masking)

    used = {value for op in ops for value in op.inputs}
    return _Work(
        {_step(op) for op in reading if is_arithmetic(op)},
        {op.name for op in set(ops).difference(reading) if _truncates(op) or not moves_only(op)},
        {(op.site.location, v.shape) for op in ops for v in op.inputs if v.kind == "weight"},
        {position for position, value in enumerate(call.inputs) if value in used},
        _wiring(ops),
        {op.site.location for op in ops} - {op.site.location for op in reading},
    )


def _step(op: Op) -> tuple[object, ...]:
    numbers = [arg for arg in op.args if type(arg) in (int, float) and op.signature.is_pointwise]
    return op.site.location, op.name, op.signature.writes, op.arg("ord"), *numbers


def _truncates(op: Op) -> bool:
    """A cast of something computed to whole numbers or booleans."""
    if op.name != "_to_copy" or op.outputs[0].kind in ("float", op.inputs[0].kind):
        return False
    return any(not moves_only(each) and each.name not in _LOGIC for each in ancestors(op))


def _wiring(ops: list[Op]) -> dict[Location, set[Location]]:
    """As each line first ran, since in a second layer every line depends on every other."""
    behind: dict[Op, frozenset[Location]] = {}
    first_runs: dict[tuple[int, int], Site] = {}
    wiring: dict[Location, set[Location]] = defaultdict(set)
    for op in ops:
        line = op.site.location
        behind[op] = frozenset([line]).union(*(behind.get(each, ()) for each in op.parents))
        if first_runs.setdefault((id(op.site.code), op.site.offset), op.site) is op.site:
            wiring[line] |= behind[op]
    return wiring


class Closure:
    """The tests that an edit must pass. They run while it is live."""

    def __init__(
        self,
        bench: Bench,
        plans: list[Plan],
        kept: list[Plan],
        failed: list[Trial],
        found: Narrowed,
        gate: Op,
    ) -> None:
        """`failed` must pass now, and so must every trial of the plans in `kept`."""
        self._bench, self._plans, self._kept, self._failed = bench, plans, kept, failed
        self._found, self._scene = found, found.trial.scene
        self._is_statistic = any(word in gate.title.split("_") for word in _STATISTICS)
        self._shapes = {key: each.shape for key, each in bench.before(self._scene).items()}
        self._is_attention = any(word in gate.name for word in ("softmax", "attention"))
        self._work = _work(bench, self._scene, self._is_attention)
        self._before = self._picture(self._scene)
        self._scenes: dict[Scene, Scene] = {}

    def closes(self) -> bool:
        self._scenes = {}
        outputs = self._bench.before(self._fresh(self._scene))
        if {key: each.shape for key, each in outputs.items()} != self._shapes:
            return False
        return all(map(self._passes, self._failed))

    def keeps_the_rest(self) -> bool:
        if not self._work.is_kept_by(_work(self._bench, self._scene, self._is_attention)):
            return False
        trials = (replace(t, seed=t.seed + 100) for plan in self._kept for t in plan.trials)
        is_closed = all(map(self._passes, trials))
        return is_closed and self._sees_enough(self._picture(self._fresh(self._scene)))

    def _fresh(self, scene: Scene) -> Scene:
        """The scene without the outputs of other code."""
        return self._scenes.setdefault(scene, replace(scene, outputs=None))

    def _passes(self, trial: Trial) -> bool:
        trial = replace(trial, scene=self._fresh(trial.scene))
        is_finite = all(self._bench.is_finite(trial.scene, key) for key in trial.keys)
        return is_finite and not self._bench.moved(trial)

    def _picture(self, scene: Scene) -> Picture:
        """Within the sample whose output moved."""
        trial, output = replace(self._found.trial, scene=scene), self._found.output
        if not trial.frame.starts:
            own = trial.frame.grid()
            own[output[0]] = True
            seen = bool(self._bench.moved(replace(trial, changed=own, watched=own, masks=False)))
            return Picture("sample", "", (0,), (0,), ((seen,),), ((True,),))
        source = (output[0], self._found.source[1])
        return token_picture(self._bench, self._plans, trial, source, output)

    def _sees_enough(self, after: Picture) -> bool:
        """All that it rightly saw before; and if it saw only the wrong tokens, some right ones."""
        before = self._before
        saw_others = sees_others = False
        for index, row in enumerate(before.rows):
            saw, sees, allowed = before.seen[index], after.seen[index], before.allowed[index]
            for column, then, now, may in zip(before.columns, saw, sees, allowed, strict=True):
                is_due = row in (column, None) or not self._is_statistic
                if then and may and is_due and not now:
                    return False
                saw_others |= then and row != column
                sees_others |= now and row != column
            if any(saw) and not any(sees):
                return False
        return sees_others or not saw_others or self._is_statistic
