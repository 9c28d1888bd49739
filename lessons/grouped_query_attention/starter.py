"""Write causal self-attention in which query heads share keys and values.

It is multi_head_attention with fewer key and value heads. n_heads is a
multiple of n_kv_heads, and consecutive query heads share: with 4 and 2, query
heads 0 and 1 use key head 0. Weights apply as x @ w, and scores are divided
by sqrt(d_head).

    x         batch seq d_model
    w_q       d_model n_heads*d_head
    w_k, w_v  d_model n_kv_heads*d_head
    w_o       n_heads*d_head d_model
    result    batch seq d_model

n_heads*d_head need not equal d_model.

Floats may be float64, and inputs need not be contiguous.

Rule: any spelling but the built-in attention functions.

A lone token attends to itself, so each query head returns its value head:

>>> x = torch.tensor([[[5., 7., 0., 0.]]])
>>> eye = torch.eye(4)
>>> narrow = eye[:, :2]
>>> grouped_query_attention(x, eye, narrow, narrow, eye, 4, 2).tolist()
[[[5.0, 5.0, 7.0, 7.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def grouped_query_attention(
    x: Float[Tensor, "batch seq d_model"],
    w_q: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_k: Float[Tensor, "d_model n_kv_heads*d_head=d_kv"],
    w_v: Float[Tensor, "d_model n_kv_heads*d_head=d_kv"],
    w_o: Float[Tensor, "n_heads*d_head=d_q d_model"],
    n_heads: int,
    n_kv_heads: int,
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
