"""Write causal multi-head self-attention.

Project x to queries, keys and values (x @ w), and split each into heads. In
every head, a token attends to itself and to earlier tokens, with scores
divided by sqrt(d_head). Join the heads again and apply w_o.

    x              batch seq d_model
    w_q, w_k, w_v  d_model n_heads*d_head
    w_o            n_heads*d_head d_model
    result         batch seq d_model

n_heads*d_head need not equal d_model.

Floats may be float64, and inputs need not be contiguous.

Rule: any spelling but the built-in attention functions.

With zero queries all scores are equal, so each token averages its past:

>>> x = torch.tensor([[[2., 0.], [4., 6.]]])
>>> zero, eye = torch.zeros(2, 2), torch.eye(2)
>>> multi_head_attention(x, zero, eye, eye, eye, n_heads=2).tolist()
[[[2.0, 0.0], [3.0, 3.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def multi_head_attention(
    x: Float[Tensor, "batch seq d_model"],
    w_q: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_k: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_v: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_o: Float[Tensor, "n_heads*d_head=d_q d_model"],
    n_heads: int,
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
