"""A padding mask that varies along the queries and not along the keys."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from shapes.tracer.algebra.axes import factors_of, has_role, pair_in, size_of
from shapes.tracer.checks.table import Complaint, NamedRun, check
from shapes.tracer.flow import (
    blocks,
    is_elementwise,
    is_reduction,
    keeps_axes,
    only_moves,
    origin,
    scores_or_mask,
    upstream,
)
from shapes.tracer.graph import Op, Value

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_REACH = 64


class _Term(NamedTuple):
    """One of the tensors that masked scores were put together from."""

    value: Value
    masks: bool = False
    along: str | None = None  # "q" or "k", once it is seen to vary along just one of them
    placed: tuple[Op | None, Op] | None = None  # the op that shaped it so, and the one that used it


@check(
    "mask-on-queries", about_layout=False, priority=0, causes=("masked-row-nan", "mask-polarity")
)
def find(run: NamedRun) -> Iterator[Complaint]:
    for pair in run.space.pairs:
        if pair.softmax is None or not (start := scores_or_mask(op := run.ops[pair.softmax])):
            continue
        if size_of(pair.sides[pair.key_side or 0]) == 1:
            continue  # with one key there is nothing for a mask to vary along
        keys = -1
        if op.index != pair.op:
            sides = {f.side for f in op.source_axis() if f.pair is pair}
            keys = op.arg("dim") % len(op.shape) - len(op.shape)
            if sides != {pair.key_side} or keys < -2:
                continue
        masks = [term for term in _terms(start, op, keys) if term.masks]
        on_queries = next((term for term in masks if term.along == "q"), None)
        if on_queries and on_queries.placed and not any(map(_may_pad_keys, masks)):
            if _is_from_positions_alone(on_queries.value):
                continue
            yield Complaint(
                on_queries.placed[1],
                on_queries.placed,
                "This mask varies along the queries and is the same for every key, so real "
                "tokens still attend to padding.",
                "Put the mask's sequence on the key axis, which is usually the last: "
                "mask[:, None, None, :].",
            )


def _is_from_positions_alone(mask: Value) -> bool:
    """Then it is the same for every sample, and cannot say where their padding is."""
    makers = list(upstream(mask, lambda op: True))
    is_closed = all(value.op in makers for op in makers for value in op.inputs)
    leaves = {op.name for op in makers if not op.inputs} - {"scalar_tensor"}
    return is_closed and leaves == {"arange"}


def _may_pad_keys(term: _Term) -> bool:
    if term.along is not None:
        return term.along == "k"
    shape = term.value.shape
    return has_role(factors_of(term.value.axes), "batch") or any(n > 1 for n in shape[:-2])


def _terms(start: Value, softmax: Op, keys: int) -> Iterator[_Term]:
    queue = [_oriented(_Term(start), softmax, keys)]
    for term in islice(queue, _REACH):
        op, value = term.value.op, term.value
        if op is None:
            is_bias = value.kind == "float" and term.placed and term.placed[1].name == "add"
            yield term._replace(masks=term.masks or bool(is_bias))
        elif is_reduction(op):
            continue  # found from the mask, as rows with no key are
        elif _leads_on(op, term):
            for operand in op.inputs[: 1 if op.name == "baddbmm" else None]:
                is_scores = (pair := pair_in(operand.axes)) is not None and bool(pair.summed)
                masks = not is_scores and (term.masks or blocks(op))
                if operand.shape:
                    queue.append(_oriented(term._replace(value=operand, masks=masks), op, keys))
        else:
            yield term


def _leads_on(op: Op, term: _Term) -> bool:
    if only_moves(op):
        keeps_last_two = op.inputs[0].shape[-2:] == op.shape[-2:]
        return term.along is not None or keeps_last_two or op.name in ("expand", "repeat")
    if op.name in _COMPARISONS:
        return term.along is None and sum(bool(value.shape) for value in op.inputs) == 1
    return is_elementwise(op) or op.name == "baddbmm"


def _oriented(term: _Term, user: Op, keys: int) -> _Term:
    sizes = (1, 1, *term.value.shape)
    varies = {"k": sizes[keys] > 1, "q": sizes[-3 - keys] > 1}
    if term.along is not None or varies["k"] == varies["q"]:
        return term
    shaped_by = origin(term.value, keeps_axes).op
    placed = (shaped_by if shaped_by and only_moves(shaped_by) else None, user)
    return term._replace(along="k" if varies["k"] else "q", placed=placed)
