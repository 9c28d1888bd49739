"""The few looks at real numbers that checks need, taken while the tensors exist."""

from typing import Any

import torch
from torch import Tensor

from shapes.tracer.graph import Op
from shapes.tracer.rules.attention import FUSED_ATTENTION, FUSED_LAYERS
from shapes.tracer.rules.reductions import SOFTMAXES

BLOCKED = -9e3  # scores below this are masked: -1e4, -1e9, finfo.min and -inf are all in use

# The symptoms.
ONLY_FUTURE = "only future"
LOOKS_AHEAD = "itself and the future"
ONLY_PADDING = "only padding"
TOP_LEFT = "top left"
EMPTY_CACHE = "empty cache"
ZEROS_AND_ONES = "zeros and ones"
NAN_ROW = "nan row"
NAN_SPREAD = "nan spread"

EXAMINED = frozenset({*SOFTMAXES, *FUSED_ATTENTION, *FUSED_LAYERS, "div"})


def examine(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> str | None:
    if op.name == "div" and not _is_softmax_by_hand(op):
        return None
    if not _is_readable(args[0]):
        return None
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():  # and below autograd
        if op.name == "div":
            all_nan = args[1].isnan() | (args[1] == 0)
            return NAN_ROW if all_nan.any() else None
        if op.name in SOFTMAXES:
            return _in_scores(args[0], args[1], gives_nan=op.name != "_safe_softmax")
        if op.name in FUSED_LAYERS:
            return _in_layer_mask(op, args)
        if op.arg("is_causal"):
            unused = args[1][..., args[0].shape[-2] :, :]
            return EMPTY_CACHE if unused.numel() and not unused.any() else None
        mask = kwargs.get("attn_mask", args[3] if len(args) > 3 else None)
        return _in_mask(mask) if isinstance(mask, Tensor) else None


def holds_nan(tensor: Tensor) -> bool:
    if not (_is_readable(tensor) and tensor.is_floating_point()):
        return False
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        return bool(tensor.isnan().any())


def _is_readable(tensor: Any) -> bool:
    is_plain = type(tensor) in (Tensor, torch.nn.Parameter) and not tensor.is_nested
    return is_plain and not tensor.is_meta and tensor.numel() > 0


def _is_softmax_by_hand(op: Op) -> bool:
    makers = [value.op.name for value in op.inputs if value.op is not None]
    return makers == ["exp", "sum"]


def _in_scores(scores: Tensor, dim: int, gives_nan: bool) -> str | None:
    if scores.dim() < 2:
        return None
    scores = scores.movedim(dim, -1)
    # Most of the mistakes leave some query without a key, which is quick to rule out.
    best = scores.amax(-1)
    if best.min().item() > BLOCKED:
        return _odd_triangle(scores[(0,) * (scores.dim() - 2)])
    inverted = _inverted(scores > BLOCKED) if not best.isnan().any() else None
    return inverted or (NAN_ROW if gives_nan and best.isneginf().any() else None)


def _odd_triangle(scores: Tensor) -> str | None:
    """In a sound causal mask the last query sees the first key and the last."""
    queries, keys = scores.shape
    if queries > keys or scores[-1].min().item() > BLOCKED:
        return None
    allowed = scores > BLOCKED
    if queries == keys:
        return LOOKS_AHEAD if allowed.equal(torch.ones_like(allowed).triu()) else None
    return TOP_LEFT if allowed.equal(torch.ones_like(allowed).tril()) else None


def _in_mask(mask: Tensor) -> str | None:
    low, high = (bound.item() for bound in mask.aminmax())
    if (low, high) == (0, 1) and ((mask == 0) | (mask == 1)).all():
        return ZEROS_AND_ONES
    return _in_scores(mask, -1, gives_nan=False) if low <= BLOCKED else None


def _in_layer_mask(op: Op, args: tuple[Any, ...]) -> str | None:
    position = op.signature.parameters["mask"][0]
    if position >= len(args) or args[position] is None:
        return None
    allowed = args[position] == 0
    is_padding = op.arg("mask_type") == 1  # (batch, key)
    allowed = allowed[:, None] if is_padding else allowed
    return None if allowed.any(-1).all() else _inverted(allowed)


def _inverted(allowed: Tensor) -> str | None:
    """Whether `allowed`, of (..., query, key), is the opposite of a causal or a padding mask."""
    queries, keys = allowed.shape[-2:]
    if not allowed.any():
        return None
    seen = torch.ones(queries, keys, dtype=torch.bool, device=allowed.device).tril(keys - queries)
    if 1 < queries <= keys and not (allowed & seen).any():
        return ONLY_FUTURE
    # The longest sample has no padding, so inverted it has no key; the others keep their tails.
    same_for_all_queries = allowed.dim() > 2 and (allowed == allowed[..., :1, :]).all()
    only_tails = not allowed[..., 0].any() and (allowed[..., 1:] >= allowed[..., :-1]).all()
    return ONLY_PADDING if same_for_all_queries and only_tails else None
