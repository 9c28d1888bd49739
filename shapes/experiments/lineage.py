"""What kind of work an op does, and what each tensor of a run was computed from."""

from collections.abc import Iterable, Iterator, Sequence

import torch

from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.table import rule_for


def moves_only(op: Op) -> bool:
    """It only picks, repeats or rearranges numbers."""
    rule = rule_for(op.signature)
    return op.signature.is_view or (rule is not None and rule.kind != "math")


def ancestors(op: Op, within: set[Op] | None = None) -> Iterator[Op]:
    """The op itself, and then those behind it, the nearest first."""
    found = {op: None}
    waiting = [op]
    for each in waiting:
        yield each
        for parent in each.parents:
            if parent not in found and (within is None or parent in within):
                found[parent] = None
                waiting.append(parent)


def descendants(ops: Sequence[Op], sources: Iterable[Value | None]) -> set[object]:
    """The storages that hold something computed from the sources' values."""
    reached: set[object] = {value.storage for value in sources if value}
    for op in ops:
        is_factory = op.name.startswith("new_") or op.name.endswith("_like")
        if not is_factory and any(value.storage in reached for value in op.inputs):
            reached.update(value.storage for value in op.outputs)
    return reached


def is_batch_statistic(op: Op) -> bool:
    """Instance norm runs the same kernel, on all its samples folded into one."""
    is_training = op.arg(
        "training", "with_update" in op.name or "no_stats" in op.signature.overload
    )
    return "batch_norm" in op.name and bool(is_training) and op.inputs[0].shape[0] > 1


def is_random(op: Op) -> bool:
    kernel = op.signature.kernel
    if torch.Tag.nondeterministic_seeded not in getattr(kernel, "tags", ()):
        return False
    return op.arg("dropout_p", 1) != 0 and op.arg("train", True) is not False
