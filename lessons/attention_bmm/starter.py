"""Write masked multi-head attention with torch.bmm, which takes only 3 axes.

In every head, a query attends to the keys where mask is True, with scores
divided by sqrt(d_head). Each sequence has its own mask, which all its heads
share. Every query may attend to at least one key.

    q       batch n_heads q_seq d_head
    k, v    batch n_heads kv_seq d_head
    mask    batch q_seq kv_seq
    result  batch n_heads q_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: both matrix products are bmm or baddbmm, with no loop over batch or
n_heads. No built-in attention functions.

Both heads of the one query may see only the second key:

>>> q, k = torch.zeros(1, 2, 1, 1), torch.zeros(1, 2, 2, 1)
>>> v = torch.tensor([[[[1.], [2.]], [[3.], [4.]]]])
>>> attention_bmm(q, k, v, torch.tensor([[[False, True]]])).tolist()
[[[[2.0]], [[4.0]]]]
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def attention_bmm(
    q: Float[Tensor, "batch n_heads q_seq d_head"],
    k: Float[Tensor, "batch n_heads kv_seq d_head"],
    v: Float[Tensor, "batch n_heads kv_seq d_head"],
    mask: Bool[Tensor, "batch q_seq kv_seq"],
) -> Float[Tensor, "batch n_heads q_seq d_head"]:
    raise NotImplementedError
