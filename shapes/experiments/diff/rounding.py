"""Telling rounding from a difference, by running the tapes again with more exact floats."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from shapes.experiments.diff.numbers import MASKED
from shapes.experiments.diff.tape import Node, ancestry, as_real_pairs, compute, replay

HALVES = (torch.float16, torch.bfloat16)
_CHOICES = (torch.long, torch.bool)
_PIECE = 2**18  # entries compared at a time, so that large logits are not copied whole


def gap(have: Tensor, want: Tensor) -> float:
    """The largest difference, as a share of the right entry plus a typical one."""
    if have.shape != want.shape:
        return math.inf
    have, want = have.detach().cpu(), want.detach().cpu()
    if have.dtype == want.dtype and torch.equal(have, want):
        return 0.0
    if have.is_complex() or want.is_complex():
        have, want = as_real_pairs(have), as_real_pairs(want)
    if not (want.is_floating_point() or have.is_floating_point()):
        return 0.0 if (have == want).all() else math.inf
    pieces = list(zip(have.flatten().split(_PIECE), want.flatten().split(_PIECE), strict=True))
    squares, count = 0.0, 0
    for _, right in pieces:
        usable = right[right.isfinite() & (right > MASKED)].double()
        squares, count = squares + usable.square().sum().item(), count + len(usable)
    typical = math.sqrt(squares / count) if squares else 1.0
    return max(_gap(own.double(), right.double(), typical) for own, right in pieces)


def _gap(have: Tensor, want: Tensor, typical: float) -> float:
    shares = (have - want).abs_().div_(want.abs().add_(typical)).nan_to_num_(math.inf, math.inf)
    same = (have == want) | (have.isnan() & want.isnan())
    return shares.masked_fill_(same, 0).max().item() if len(shares) else 0.0


def largest_gap(pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    return max((gap(have, want) for have, want in pairs), default=0.0)


def epsilon(tensors: Iterable[Tensor | Node]) -> float:
    """Of the coarsest float among them. Right code may use float32 inside, so never less."""
    floats = [t.dtype for t in tensors if t.dtype.is_floating_point or t.dtype.is_complex]
    return max(torch.finfo(dtype).eps for dtype in (*floats, torch.float32))


def plain_rounding(results: Iterable[Tensor]) -> float:
    """A gap so small that there is no need to measure how much the run rounds."""
    unit = epsilon(results)
    return 2 * unit if unit > 1e-4 else 100 * unit


def exactly(ends: Sequence[Node]) -> list[Tensor]:
    """The results with next to no rounding: in float64, or in float32 for half precision."""
    nodes, wanted = ancestry(ends), set(ends)
    precision = torch.float32 if any(n.dtype in HALVES for n in nodes) else torch.float64
    with torch.no_grad():
        values = {node: value for node, value in replay(nodes, precision) if node in wanted}
    return [values[end] for end in ends]


def first_imprecise(ends: Sequence[Node], error: float) -> tuple[Node, Tensor, Tensor] | None:
    """The first step whose rounding comes near `error`, with its value and its exact value."""
    nodes = ancestry(ends)
    for (node, value), (_, exact) in zip(
        replay(nodes, None), replay(nodes, torch.float64), strict=True
    ):
        if node.site and node.is_float and not node.is_view:
            value, exact = (
                t.masked_fill(t.real <= MASKED, 0) if "mask" in node.name else t
                for t in (value, exact)
            )
            loses_digits = node.dtype in HALVES and epsilon(node.parents) < epsilon([node])
            if gap(value, exact) > min(error, 1) / (100 if loses_digits else 10) or _underflows(
                value, exact
            ):
                return node, value, exact
    return None


def choice_of_rounding(ends: Iterable[Node]) -> Node | None:
    """The first step, such as a router's topk, that picks otherwise with more exact floats."""
    nodes = ancestry(ends)
    picks = [n for n in nodes if n.function and n.held is not None and n.dtype in _CHOICES]
    picks = [n for n in picks if n.shape and not n.is_random and epsilon(ancestry([n])) > 1e-4]
    operands = [parent for node in picks for parent in node.parents]
    values = dict(zip(operands, exactly(operands), strict=True))
    for node in picks:
        assert node.held is not None
        if not compute(node, values, torch.float32).equal(node.held):
            return node
    return None


def _underflows(value: Tensor, exact: Tensor) -> bool:
    return bool(exact.count_nonzero() and not value.count_nonzero())


def weights_dtype(nodes: Iterable[Node]) -> torch.dtype | None:
    """That of the largest float tensor that the run was given or found ready."""
    given = [n for n in nodes if n.site is None and n.dtype.is_floating_point]
    return max(given, key=lambda node: (not node.is_input, node.size)).dtype if given else None


def round_weights_alike(mine: Sequence[Node], reference: Sequence[Node]) -> bool:
    """If one model was cast to half precision, cast the other's tape too; say whether one was."""
    own, theirs = weights_dtype(mine), weights_dtype(reference)
    if own is None or theirs is None or own == theirs or not {own, theirs} & {*HALVES}:
        return False
    coarse, fine = (own, reference) if own in HALVES else (theirs, mine)
    for node in fine:
        if isinstance(node.held, torch.nn.Parameter) and node.dtype.is_floating_point:
            node.held = torch.nn.Parameter(node.held.detach().to(coarse), requires_grad=False)
    return True
