"""What one statement did: its steps, gathered into the few results worth reading."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from shapes.common.units import format_bytes, format_flops, plural
from shapes.render.trace.folding import stretches
from shapes.render.trace.statements import Statement
from shapes.tracer.results import Kind, Output, Step

RANK: dict[Kind, int] = {"view": 0, "copy": 1, "math": 2}

BACKWARD = "←"

_FEWEST_TURNS = 3
_MOST_STAGES = 8
_MOST_BACKWARD_STAGES = 12
_MOST_RESULTS = 4
_INDEXING = ("select", "slice")
_OP_NAMES = {
    **dict.fromkeys(("mm", "bmm", "addmm", "baddbmm", "mv", "dot"), "matmul"),
    "to_copy": "to",
    "embedding_dense_backward": "embedding",
    "t": "transpose",
    "split_with_sizes": "split",
}
# Methods that reach the tracer under the name of the op that does their work.
_WRITTEN_AS = {
    "view": ("view_as", "reshape", "flatten", "unflatten", "rearrange"),
    "clone": ("contiguous", "reshape", "flatten", "rearrange", "repeat_interleave"),
}


class Stage(Struct, frozen=True):
    label: str  # the ops or modules, such as q_proj
    kind: Kind
    results: list[tuple[str, ...]]  # the words for each different result; mostly there is one
    notes: list[str]
    flops: int
    is_cast: bool = False
    hidden_copy: str = ""  # the note, if it has one, on a copy inside math

    @property
    def word(self) -> str:
        return "cast" if self.is_cast else self.kind


def stages_of(
    steps: Sequence[Step], statement: Statement, module: str, with_sizes: bool
) -> list[Stage]:
    """`module` is the one whose code the statement is in."""
    if steps[-1].phase == "optimizer":
        return [_update(steps)]
    if len(steps) == 1:
        return [_stage(steps, module, with_sizes)]
    repeat_note = ""
    if [step.op for step in steps].count(steps[0].op) >= _FEWEST_TURNS:
        steps, repeat_note = _one_turn(steps)
    groups: list[list[Step]] = [[steps[0]]]
    for step in steps[1:]:
        if _ends_before(groups[-1], step, statement.has_several_results):
            groups.append([step])
        else:
            groups[-1].append(step)
    if len(groups) > _MOST_STAGES:
        groups[_MOST_STAGES - 1 :] = [[s for group in groups[_MOST_STAGES - 1 :] for s in group]]
    stages = [_stage(group, module, with_sizes) for group in groups]
    if repeat_note:
        stages[-1].notes.append(repeat_note)
    return stages


def _update(steps: Sequence[Step]) -> Stage:
    flops = sum([step.flops for step in steps])
    words = (f"updates {plural(len(steps[-1].outputs), 'tensor')}",)
    return Stage(steps[-1].op, "math", [words], [format_flops(flops)] if flops else [], flops)


def backward_stages(steps: Sequence[Step], module: str, with_sizes: bool) -> list[Stage]:
    """One statement's backward pass, in the order that it ran. Each label starts with an arrow."""
    groups: list[list[Step]] = []
    for step in sorted(steps, key=lambda step: step.outputs[0].id):
        if groups and _reads_as_one(groups[-1], step):
            groups[-1].append(step)
        else:
            groups.append([step])
    stages = [_backward_stage(group, module, with_sizes) for group in groups]
    if len(stages) > _MOST_BACKWARD_STAGES:
        stages[_MOST_BACKWARD_STAGES - 1 :] = stages[-1:]
        stages[-1].notes.append(f"the last of {len(groups):,}")
    return stages


def _reads_as_one(group: list[Step], step: Step) -> bool:
    last = group[-1]
    if "recomputes" in (last.role, step.role):
        return last.role == step.role
    is_same = [o.labels for o in last.outputs] == [o.labels for o in step.outputs]
    goes_on = last.outputs[0].id in step.operands or not any(s.sums_over for s in group)
    return is_same and goes_on and not step.sums_over and last.module == step.module


def _backward_stage(steps: list[Step], module: str, with_sizes: bool) -> Stage:
    stage = _stage(steps, module, with_sizes)
    label = ", ".join(dict.fromkeys(_op_name(step).partition("_backward")[0] for step in steps))
    if steps[0].role == "recomputes":
        label = "run again"
    is_inside = steps[0].module != module and steps[0].module.startswith(module)
    if is_inside and steps[0].role != "adds":
        label = f"{steps[0].module[len(module) :].lstrip('.')}: {label}"
    if any(step.role == "adds" for step in steps):
        stage.notes.append("adds to an earlier gradient")
    if any(step.role == "stores" for step in steps):
        stage.notes.append("into .grad")
    return replace(stage, label=f"{BACKWARD} {label}")


def _one_turn(steps: Sequence[Step]) -> tuple[Sequence[Step], str]:
    """A loop round one statement shows only as ops that repeat, so it is the ops that we count."""
    _, period, times = next(stretches([step.op for step in steps], _FEWEST_TURNS))
    if period * times < len(steps):
        return steps, ""
    results = [[output.axes for output in step.outputs] for step in steps]
    is_exact = results[period:] == results[:-period]
    if not is_exact and len(steps) <= _MOST_STAGES:
        return steps, ""
    ops = ", ".join(dict.fromkeys(_OP_NAMES.get(step.op, step.op) for step in steps[:period]))
    return steps[-period:], f"{ops} × {times:,}" + ("" if is_exact else " (the last is shown)")


def _ends_before(group: list[Step], step: Step, has_several_results: bool) -> bool:
    """Is the group's result worth a line? An operand such as `k.mT` or `-x` is not."""
    last = group[-1]
    if step.flops and any(s.flops and s.sums_over != step.sums_over for s in group):
        return True
    if last.outputs[0].labels == step.outputs[0].labels:
        return False
    if has_several_results or any(s.sums_over or s.kind == "copy" for s in group):
        return True
    if last.op in _INDEXING and step.op in _INDEXING:  # one index after another, or two operands
        return False
    is_moved_on = last.kind == "view" and step.kind != "math"
    return last.op != "unsqueeze" and (is_moved_on or last.op == step.op)


def _stage(steps: Sequence[Step], module: str, with_sizes: bool) -> Stage:
    kind, main = steps[0].kind, steps[0]
    copied = flops = 0
    may_copy_more = changes_dtype = False
    names: dict[str, None] = {}
    for step in steps:
        may_copy_more |= step.may_copy_more
        changes_dtype |= step.changes_dtype
        copied += step.bytes_copied
        flops += step.flops
        if RANK[step.kind] > RANK[kind]:
            kind = step.kind
        if step.flops or (step.sums_over and not main.flops):
            main = step
        if step.module != module and step.module.startswith(module):
            names[step.module[len(module) :].lstrip(".")] = None
        else:
            names[_op_name(step)] = None
    notes = []
    if main.sums_over:
        verb = "sums over" if main.flops or main.op == "sum" else "along"
        notes.append(f"{verb} {', '.join(main.sums_over)}")
    if main.batched_over and main.flops:
        notes.append(f"batched over {', '.join(main.batched_over)}")
    if flops:
        notes.append(format_flops(flops))
    is_cast = False
    if changes_dtype and (note := _dtype_note(steps, kind)):
        is_cast = _is_cast(steps, kind)
        notes.append(note)
    moved = format_bytes(copied) if copied else ""
    hidden_copy = f"copies {moved}" if moved and kind == "math" else ""
    if may_copy_more:
        hidden_copy = f"{hidden_copy}, may copy more" if hidden_copy else "may copy"
    if hidden_copy or moved:
        notes.append(hidden_copy or moved)
    results = _results(steps[-1].outputs, with_sizes)
    return Stage(", ".join(names), kind, results, notes, flops, is_cast, hidden_copy)


def _is_cast(steps: Sequence[Step], kind: Kind) -> bool:
    return kind == "copy" and all(step.changes_dtype for step in steps if step.kind == kind)


def _dtype_note(steps: Sequence[Step], kind: Kind) -> str:
    # A comparison on the way to another dtype, as in `masked_fill(mask == 0, ...)`, says nothing.
    changes = [
        s for s in steps if s.changes_dtype and (s.kind == "copy" or s.dtype == steps[-1].dtype)
    ]
    verbs = {"copy": "to" if _is_cast(steps, kind) else "cast to"}
    told = (f"{verbs.get(step.kind, 'gives')} {step.dtype}" for step in changes)
    return ", ".join([text for text, _ in groupby(told)][-3:])


def _op_name(step: Step) -> str:
    is_renamed = step.written_as in _WRITTEN_AS.get(step.op, ())
    return step.written_as if is_renamed else _OP_NAMES.get(step.op, step.op)


def _results(outputs: tuple[Output, ...], with_sizes: bool) -> list[tuple[str, ...]]:
    if len(outputs) == 1:
        return [_words(outputs[0], with_sizes)]
    counts = Counter(_words(output, with_sizes) for output in outputs)
    results = [words if n == 1 else (f"{n:,} of", *words) for words, n in counts.items()]
    if len(results) > _MOST_RESULTS:
        hidden = sum(list(counts.values())[_MOST_RESULTS - 1 :])
        results[_MOST_RESULTS - 1 :] = [(f"({hidden:,} more)",)]
    return results


def _words(output: Output, with_sizes: bool) -> tuple[str, ...]:
    if not output.labels:
        return ("(scalar)",)
    words = []
    for axis in output.axes:
        word, size = axis.label, axis.size
        if with_sizes and word not in (f"{size}", f"?{size}"):
            word = f"{word}={size}"
        words.append(f"{word}?" if axis.is_guess else word)
    return tuple(words)
