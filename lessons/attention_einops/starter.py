"""Write multi-head attention with einops doing all the rearranging.

q, k and v are already projected, and hold their heads side by side. In every
head, each token attends to all tokens (no mask), with scores divided by
sqrt(d_head). Join the heads again in the same layout.

    q, k, v  batch seq n_heads*d_head
    result   batch seq n_heads*d_head

Floats may be float64, and inputs need not be contiguous.

Rule: split, join and move axes only with einops, so no view, reshape,
flatten, chunk, permute, transpose or .mT. Products may be @ or an einsum. No
built-in attention functions.

Parentheses in a pattern split or join an axis:

>>> rearrange(torch.arange(6), "(row col) -> row col", row=2).tolist()
[[0, 1, 2], [3, 4, 5]]

With zero queries all scores are equal, so each token gets the average:

>>> v = torch.tensor([[[2., 0.], [4., 6.]]])
>>> attention_einops(0 * v, v, v, n_heads=2).tolist()
[[[3.0, 3.0], [3.0, 3.0]]]
"""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor


def attention_einops(
    q: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    k: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    v: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    n_heads: int,
) -> Float[Tensor, "batch seq n_heads*d_head=d_q"]:
    raise NotImplementedError
