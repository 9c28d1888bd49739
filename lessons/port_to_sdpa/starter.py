"""Port hand-written attention to F.scaled_dot_product_attention (SDPA).

Compute what this code does:

    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / d_head**0.5
    scores = scores.masked_fill(blocked[:, None], -torch.inf)
    return torch.einsum("bhqk,bkhd->bqhd", scores.softmax(dim=-1), v)

As in nn.MultiheadAttention, blocked is True where a query may NOT attend.
Every query has at least one key that is not blocked.

    q        batch q_seq n_heads d_head
    k, v     batch kv_seq n_heads d_head
    blocked  batch q_seq kv_seq
    result   batch q_seq n_heads d_head

Floats may be float64, and inputs need not be contiguous.

Rule: SDPA does both matrix products.

>>> q, k = torch.zeros(1, 1, 1, 1), torch.zeros(1, 2, 1, 1)
>>> v = torch.tensor([[[[2.]], [[6.]]]])
>>> port_to_sdpa(q, k, v, blocked=torch.tensor([[[True, False]]])).tolist()
[[[[6.0]]]]
"""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor


def port_to_sdpa(
    q: Float[Tensor, "batch q_seq n_heads d_head"],
    k: Float[Tensor, "batch kv_seq n_heads d_head"],
    v: Float[Tensor, "batch kv_seq n_heads d_head"],
    blocked: Bool[Tensor, "batch q_seq kv_seq"],
) -> Float[Tensor, "batch q_seq n_heads d_head"]:
    raise NotImplementedError
