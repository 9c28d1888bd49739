"""Write multi-head self-attention with einsum for every product.

The weights keep n_heads as an axis of its own, so nothing needs a reshape.
Head h has the queries x @ w_q[:, h], and keys and values likewise. Each token
attends to all tokens (no mask), with scores divided by sqrt(d_head). The
result is the sum, over heads, of each head's output @ w_o[h].

    x              batch seq d_model
    w_q, w_k, w_v  d_model n_heads d_head
    w_o            n_heads d_head d_model
    result         batch seq d_model

Floats may be float64, and inputs need not be contiguous.

Rule: every matrix product is an einsum (torch's or einops'), the projections
too. No built-in attention functions.

With zero queries all scores are equal, so each token gets the average:

>>> x = torch.tensor([[[2., 0.], [4., 6.]]])
>>> w, w_o = torch.eye(2).view(2, 2, 1), torch.eye(2).view(2, 1, 2)
>>> attention_einsum(x, 0 * w, w, w, w_o).tolist()
[[[3.0, 3.0], [3.0, 3.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def attention_einsum(
    x: Float[Tensor, "batch seq d_model"],
    w_q: Float[Tensor, "d_model n_heads d_head"],
    w_k: Float[Tensor, "d_model n_heads d_head"],
    w_v: Float[Tensor, "d_model n_heads d_head"],
    w_o: Float[Tensor, "n_heads d_head d_model"],
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
