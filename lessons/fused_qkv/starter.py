"""Get queries, keys and values from one fused projection.

x @ w_qkv computes all three at once. Checkpoints pack its columns in
different orders. GPT-2 has all the queries, then all the keys, then all the
values. This weight is packed as in GPT-NeoX, head by head:

    q of head 0, k of head 0, v of head 0, q of head 1, k of head 1, ...

where each piece is d_head wide. Return (q, k, v), split into heads.

    x        batch seq d_model
    w_qkv    d_model n_heads*3*d_head
    q, k, v  batch n_heads seq d_head

Floats may be float64, and inputs need not be contiguous.

>>> x, w_qkv = torch.ones(1, 1, 1), torch.tensor([[0., 1., 2., 3., 4., 5.]])
>>> [t.flatten().tolist() for t in fused_qkv(x, w_qkv, n_heads=2)]
[[0.0, 3.0], [1.0, 4.0], [2.0, 5.0]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def fused_qkv(
    x: Float[Tensor, "batch seq d_model"],
    w_qkv: Float[Tensor, "d_model n_heads*3*d_head=d_qkv"],
    n_heads: int,
) -> tuple[
    Float[Tensor, "batch n_heads seq d_head"],
    Float[Tensor, "batch n_heads seq d_head"],
    Float[Tensor, "batch n_heads seq d_head"],
]:
    raise NotImplementedError
