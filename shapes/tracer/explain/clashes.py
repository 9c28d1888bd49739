"""Which axes clash in a failed op, and the likely fix. Each claim is checked against the sizes."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from itertools import combinations
from math import prod

from shapes.common.source import Location
from shapes.tracer.algebra.axes import Axis, Layout, has_role, size_of
from shapes.tracer.algebra.vocabulary import role_of
from shapes.tracer.checks.table import NamedRun
from shapes.tracer.explain.advice import broadcast_advice, matmul_advice
from shapes.tracer.explain.failure import Cause, Failure, op_that_made
from shapes.tracer.flow import dropping_reduction, is_elementwise, origin
from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.matmul import einsum_indices

_MATMULS = ("mm", "bmm", "mv", "dot", "addmm", "baddbmm", "addmv")


def _at(op: Op | None) -> tuple[Location, ...]:
    return (op.site.location,) if op else ()


def _view(run: NamedRun, failure: Failure) -> Cause | None:
    op = failure.op
    if op is None and failure.name in ("reshape", "view") and "invalid for input" in failure.error:
        return _wrong_count(run, failure.values[0], failure.error.split("'")[1])
    if op is None or op.name not in ("view", "_unsafe_view") or op.signature.overload:
        return None
    value, asked = op.inputs[0], op.args[1]
    have, want = prod(value.shape), prod(size for size in asked if size != -1)
    if asked.count(-1) > 1 or not want:
        return None
    if have % want if -1 in asked else have != want:
        return _wrong_count(run, value, str(asked))
    culprit = op_that_made(value, lambda each: not each.is_contiguous)
    how = "It came into the trace that way."
    if culprit:
        how = f"Line {failure.line_of(culprit.site.location)} made it so."
    return Cause(
        "view-not-contiguous",
        f"view cannot join these axes, since the tensor is not contiguous in memory. {how}",
        "Use reshape, which copies when it must, or call contiguous() first.",
        _at(culprit),
    )


def _wrong_count(run: NamedRun, value: Value, asked: str) -> Cause:
    sizes = " × ".join(f"({run.sized(axis)})" for axis in value.axes)
    return Cause(
        "view-size",
        f"{sizes} is {prod(value.shape):,} elements, which do not fill the shape {asked}.",
        "Check the size that you gave for each axis. Keys and values have n_kv_heads heads."
        if any(role_of(name) == "kv_heads" for name in run.space.sizes)
        else "Check the size that you gave for each axis.",
        axes=value.axes,
    )


def _matmul(run: NamedRun, failure: Failure) -> Cause | None:
    op = failure.op
    if failure.name in ("matmul", *_MATMULS) and len(failure.values) == 2:
        left, right = failure.values
    elif op is not None and op.name in _MATMULS:
        left, right = op.inputs[-2:]
    else:
        return None
    ranks = {"mm": 2, "bmm": 3}.get(failure.name)
    if ranks and {len(left.shape), len(right.shape)} != {ranks}:
        advice = "Use @, which takes any number of batch axes, or fold them into one first."
        return Cause("matmul-error", f"{failure.name} takes tensors with {ranks} axes.", advice)
    if not (left.shape and right.shape):
        return None
    inner = right.axes[-2:][0]
    if size_of(inner) != left.shape[-1]:
        return Cause(
            "matmul-error",
            f"A matmul sums the left operand's last axis ({run.sized(left.axes[-1])}) against "
            f"the right operand's rows ({run.sized(inner)}), and they differ.",
            matmul_advice(failure, left, right),
            axes=(left.axes[-1], inner),
        )
    return _batch_clash(run, left.axes[:-2], right.axes[:-2])


def _batch_clash(run: NamedRun, left: Layout, right: Layout) -> Cause | None:
    clash = _first_clash(left, right)
    if clash is None:
        return None
    few, many = sorted(clash, key=size_of)
    advice = "The axes before the last two must agree or be 1."
    if size_of(many) % size_of(few) == 0 and not has_role(few, "length"):
        times = size_of(many) // size_of(few)
        advice += f" If they are shared heads, repeat_interleave({times}) the smaller."
    what = f"The batch axes differ: {_against(run, clash)}."
    return Cause("matmul-error", what, advice, axes=clash)


def _first_clash(left: Layout, right: Layout) -> tuple[Axis, Axis] | None:
    for ours, theirs in zip(reversed(left), reversed(right), strict=False):
        if size_of(ours) != size_of(theirs) and 1 not in (size_of(ours), size_of(theirs)):
            return ours, theirs
    return None


def _attention(run: NamedRun, failure: Failure) -> Cause | None:
    if failure.name != "scaled_dot_product_attention" or len(failure.values) < 3:
        return None
    q, k, v, *mask = failure.values
    if min(len(value.shape) for value in (q, k, v)) < 2:
        return None
    if clash := _first_clash((q.axes[-1], k.axes[-2]), (k.axes[-1], v.axes[-2])):
        what = f"Axes that attention sums against each other differ: {_against(run, clash)}."
        return Cause("matmul-error", what, "Each of q, k and v ends in `seq d_head`.", axes=clash)
    cause = _batch_clash(run, q.axes[:-2], k.axes[:-2])
    if cause and not (failure.op and is_elementwise(failure.op) and mask):
        is_grouped = len(q.shape) == len(k.shape) and q.shape[-3] % k.shape[-3] == 0
        return cause._replace(advice=cause.advice + " Or pass enable_gqa=True." * is_grouped)
    if mask and (clash := _first_clash((*q.axes[:-1], k.axes[-2]), mask[0].axes)):
        scores = copy(q)
        scores.shape, scores.axes = (*q.shape[:-1], k.shape[-2]), (*q.axes[:-1], k.axes[-2])
        what = f"The mask lines up with the scores from the right: {_against(run, clash)}."
        return Cause(
            "broadcast-error", what, broadcast_advice(run, "the mask", mask[0], scores), axes=clash
        )
    return None


def _against(run: NamedRun, clash: tuple[Axis, Axis]) -> str:
    return " against ".join(run.sized(axis) for axis in clash)


def _einsum(run: NamedRun, failure: Failure) -> Cause | None:
    equation = next((text for text in failure.literals if isinstance(text, str)), "")
    if failure.name != "einsum" or equation.count(",") + 1 != len(failure.values):
        return None
    if "einsum()" not in failure.error or re.search(r"\w +\w", equation):  # einops has words
        return None
    terms, _ = einsum_indices(equation, [len(value.shape) for value in failure.values])
    seen: dict[str, Axis] = {}
    for term, (text, value) in zip(terms, failure.operands, strict=True):
        if len(term) != len(value.shape):
            what = f"{text} has {len(value.shape)} axes, but {len(term)} indices in the equation."
            return Cause("einsum-error", what, "Give each axis one index.")
        for index, axis in zip(term, value.axes, strict=True):
            if clash := _first_clash((seen.setdefault(index, axis),), (axis,)):
                sizes = " and for ".join(run.sized(side) for side in clash)
                advice = "Give different axes different indices, in each operand's own order."
                return Cause(
                    "einsum-error", f"The index {index} stands for {sizes}.", advice, axes=clash
                )
    return None


def _join(run: NamedRun, failure: Failure) -> Cause | None:
    op = failure.op
    if op is None or op.name not in ("cat", "stack") or not op.inputs:
        return None
    first, rank = op.inputs[0], len(op.inputs[0].shape)
    along = op.arg("dim") % rank if op.name == "cat" and rank else None
    for other in op.inputs[1:]:
        if len(other.shape) != rank:
            what = (
                f"{op.name} needs pieces with equally many axes, not {rank} and {len(other.shape)}."
            )
            return Cause("cat-error", what, "Insert the missing axis with None or unsqueeze.")
        differing = [i for i in range(rank) if first.shape[i] != other.shape[i] and i != along]
        if differing:
            i = differing[0]
            can_join = along is not None and len(differing) == 1
            fits = can_join and first.shape[along or 0] == other.shape[along or 0]
            return Cause(
                "cat-error",
                f"The pieces differ on axis {i}, which {op.name} does not join: "
                f"{run.sized(first.axes[i])} against {run.sized(other.axes[i])}.",
                f"Join along that axis: dim={i}." if fits else "All other axes must agree.",
                axes=(first.axes[i], other.axes[i]),
            )
    return None


def _missing_axis(run: NamedRun, failure: Failure) -> Cause | None:
    if "Dimension out of range" not in failure.error:
        return None
    value = failure.op.inputs[0] if failure.op and failure.op.inputs else failure.values[0]
    asked = failure.error.rpartition("got ")[2].rstrip(")")
    return Cause(
        "axis-out-of-range",
        f"There is no axis {asked} in a tensor of {run.shape(value)}.",
        "Count the axes again; -1 is always the last.",
        _at(_dropped_an_axis(value)),
    )


def _dropped_an_axis(value: Value) -> Op | None:
    op = origin(value, lambda op: len(op.inputs[0].shape) == len(op.shape)).op
    return op if op and op.inputs and len(op.inputs[0].shape) > len(op.shape) else None


def _classes(run: NamedRun, failure: Failure) -> Cause | None:
    is_loss = failure.op is not None and failure.op.name.startswith("nll_loss")
    if not (is_loss or "Expected target size" in failure.error or "batch_size" in failure.error):
        return None
    if len(failure.values) < 2:
        return None
    logits, targets = failure.values[:2]
    if len(logits.shape) < 2 or targets.kind != "int":
        return None
    if targets.shape == logits.shape[:1] + logits.shape[2:]:
        return None
    wanted = " ".join(run.names.labels(logits.axes[:1] + logits.axes[2:]))
    return Cause(
        "class-axis-error",
        f"The loss takes axis 1 ({run.sized(logits.axes[1])}) as the classes, so it wants "
        f"targets of {wanted}.",
        "Flatten both: logits.flatten(0, -2) and targets.flatten()."
        if targets.shape == logits.shape[:-1]
        else "Give one target for each row of logits.",
        axes=(logits.axes[0], *targets.axes[:1]) if targets.shape[:1] != logits.shape[:1] else (),
    )


def _is_plain_mismatch(failure: Failure) -> bool:
    """Two operands that torch refused to broadcast before the op itself ran."""
    is_early = failure.op is None or failure.op.name == "expand"
    is_call = failure.name != "?" and len(failure.values) == 2
    return is_early and is_call and "must match" in failure.error


def _broadcast(run: NamedRun, failure: Failure) -> Cause | None:
    op = failure.op
    values: Sequence[Value] = failure.values
    if op is not None and is_elementwise(op):
        values = op.inputs
    elif not _is_plain_mismatch(failure):
        return None
    for one, other in combinations(values, 2):
        if clash := _first_clash(one.axes, other.axes):
            small, full = sorted((other, one), key=lambda v: (len(v.shape), prod(v.shape)))
            what = f"Operands line up from the right, which puts {_against(run, clash)}."
            advice = broadcast_advice(run, failure.text_of(small), small, full)
            return Cause("broadcast-error", what, advice, _at(dropping_reduction(small)), clash)
    if op is not None and op.signature.in_place and "broadcast shape" in failure.error:
        what = f"Broadcasting would make {run.shape(values[0])} grow, which in place it cannot."
        return Cause(
            "broadcast-error", what, "Check the other operand's axes, or drop the in-place form."
        )
    return None


def _expand(run: NamedRun, failure: Failure) -> Cause | None:
    """Also what an assignment to a slice does to its right-hand side."""
    op = failure.op
    if op is None or op.name != "expand":
        return None
    for axis, size in zip(reversed(op.source), reversed(op.args[1]), strict=False):
        if size not in (-1, size_of(axis)) and size_of(axis) != 1:
            what = f"{run.sized(axis)} lines up with the {size} of {op.args[1]}."
            return Cause(
                "broadcast-error",
                what,
                "Only an axis of size 1 stretches. Insert one with None, or transpose.",
                axes=(axis,),
            )
    return None


def _layer_width(run: NamedRun, failure: Failure) -> Cause | None:
    """A layer that is given its features on another axis than the one it expects."""
    is_last = "normalized_shape" in failure.error
    is_second = "channels, but got" in failure.error or "running_mean should" in failure.error
    value = failure.values[0]
    if not (is_last or is_second) or len(value.shape) < 3:
        return None
    place, axis = ("the last axis", value.axes[-1]) if is_last else ("axis 1", value.axes[1])
    return Cause(
        "layer-width-error",
        f"This layer takes {place} as its features, but {run.sized(axis)} is not its width.",
        "Move the features there with transpose or permute, or build the layer with that width.",
        axes=(axis,),
    )


CLASHES: tuple[Callable[[NamedRun, Failure], Cause | None], ...] = (
    _view,
    _missing_axis,
    _attention,
    _matmul,
    _einsum,
    _join,
    _classes,
    _layer_width,
    _broadcast,
    _expand,
)
