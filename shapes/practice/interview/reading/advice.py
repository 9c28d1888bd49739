"""What to practise after a wrong answer in a Read round, by the operation that was misread."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shapes.tracer.results import Output, Step


class Practice(NamedTuple):
    kata: str | None
    drill: str


_REORDERING = ("transpose", "permute")
_BY_OP = {
    **dict.fromkeys(_REORDERING, Practice("split_heads", "permute")),
    **dict.fromkeys(("sum", "amax"), Practice("normalise_rows", "shape")),
    "select": Practice("fused_qkv", "shape"),
    "unsqueeze": Practice("padding_mask", "align"),
    "expand": Practice("repeat_kv", "shape"),
    "cat": Practice("kv_cache_step", "shape"),
    "stack": Practice("sinusoidal_positions", "shape"),
    "mm": Practice("mlp_logits", "matmul"),
    "bmm": Practice("cross_attention", "matmul"),
    "einsum": Practice("attention_einsum", "einsum"),
}
_RESHAPING = ("view", "clone")


def for_wrong_sizes(
    line: Sequence[Step], made: Mapping[int, Output], fits: Callable[[Sequence[int]], bool]
) -> Practice:
    """`made` has every output of the passage by id, and `fits` holds a shape against the answer."""

    def changes_shape(step: Step) -> bool:
        is_known = step.op in _BY_OP or step.op in _RESHAPING
        return is_known and not any(made[i].shape == step.shape for i in step.operands if i in made)

    steps = [step for step in line if changes_shape(step)]
    if not steps:
        is_broadcast = any(len(step.operands) > 1 for step in line)
        return Practice("padding_mask", "broadcast") if is_broadcast else Practice(None, "shape")
    step = _misread(steps, fits)
    if step.op in _BY_OP:
        return _BY_OP[step.op]
    # The signatures' own tensors are only ever split.
    before = made.get(step.operands[0])
    if before and len(before.shape) >= len(step.shape):
        return for_joined([axis for axis in step.axes if axis not in before.names])
    return Practice("split_heads", "shape")


def for_joined(axes: Sequence[str]) -> Practice:
    """For axes that were made by joining others."""
    factors = {factor for axis in axes for factor in axis.split("*")}
    if "batch" not in factors and any(axis.endswith("*d_head") for axis in axes):
        return Practice("merge_heads", "element")
    if "group" in factors or list(axes) == ["n_heads"]:
        return Practice("repeat_kv", "repeat")
    return Practice("fold_for_bmm", "element")


def _misread(steps: list[Step], fits: Callable[[Sequence[int]], bool]) -> Step:
    """The step after the one whose shape was given, or else the last that can explain it."""
    for done, following in itertools.pairwise(steps):
        if fits(done.shape):
            return following
    if any(map(fits, itertools.permutations(steps[-1].shape))):
        return steps[-1]
    return ([step for step in steps if step.op not in _REORDERING] or steps)[-1]
