"""Attend with grouped queries, and never copy the keys or values.

A few new queries attend to a long cache. Consecutive query heads share one
key and value head, in groups of n_heads / n_kv_heads. Every query sees every
key (there is no mask), and scores are divided by sqrt(d_head).

    q       batch n_heads q_seq d_head
    k, v    batch n_kv_heads kv_seq d_head
    result  batch n_heads q_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no operation may allocate as many bytes as k holds, not even inside a
matmul. This is measured on contiguous inputs whose scores are smaller than k.
Rule: no built-in attention functions.

Zero queries average the values. Heads 0 and 1 use the first value head:

>>> q, k = torch.zeros(1, 4, 1, 1), torch.ones(1, 2, 2, 1)
>>> v = torch.tensor([[1., 3.], [10., 30.]]).view(1, 2, 2, 1)
>>> gqa_without_copies(q, k, v).flatten().tolist()
[2.0, 2.0, 20.0, 20.0]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def gqa_without_copies(
    q: Float[Tensor, "batch n_kv_heads*group=n_heads q_seq d_head"],
    k: Float[Tensor, "batch n_kv_heads kv_seq d_head"],
    v: Float[Tensor, "batch n_kv_heads kv_seq d_head"],
) -> Float[Tensor, "batch n_kv_heads*group=n_heads q_seq d_head"]:
    raise NotImplementedError
