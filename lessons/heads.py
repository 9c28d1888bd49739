"""What the inputs and references of several attention kata share."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from shapes.experiments.cases import Draw


def projections(draw: Draw, d_model: int, d_q: int, d_kv: int) -> dict[str, Tensor]:
    return {
        "w_q": draw.weight(d_model, d_q),
        "w_k": draw.weight(d_model, d_kv),
        "w_v": draw.weight(d_model, d_kv),
        "w_o": draw.weight(d_q, d_model),
    }


def attend(q: Tensor, k: Tensor, v: Tensor, n_heads: int, **options: Any) -> Tensor:
    """The built-in attention, from joined heads to joined heads. k and v may have fewer."""
    d_head = q.shape[-1] // n_heads
    q, k, v = (each.unflatten(-1, (-1, d_head)).transpose(1, 2) for each in (q, k, v))
    heads = F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)
    return heads.transpose(1, 2).flatten(2)
