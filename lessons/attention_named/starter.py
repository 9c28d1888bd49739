"""Write multi-head attention with first-class dims, in place of axis numbers.

q, k and v are already projected, and hold their heads side by side. In every
head, each token attends to all tokens (no mask), with scores divided by
sqrt(d_head). Join the heads again, and return a plain tensor.

    q, k, v  batch seq n_heads*d_head
    result   batch seq n_heads*d_head

Floats may be float64, and inputs need not be contiguous.

Rule: split, join and move axes only with functorch.dim, so no view, reshape,
flatten, chunk, permute, transpose or .mT. No built-in attention functions.

Indexing binds an axis to a dim, and a tuple of dims splits it. Operations
line tensors up by dim, and the methods .sum and .softmax take a dim as their
axis (F.softmax does not). The method .order turns dims back into plain axes,
and there a tuple joins them:

>>> row, pair, item = dims(3)
>>> item.size = 2
>>> t = torch.tensor([[0, 1, 2, 3, 4, 5]])[row, (pair, item)]
>>> pair.size
3
>>> t.sum(item).order(row, pair).tolist()
[[1, 5, 9]]
>>> t.order(row, (item, pair)).tolist()
[[0, 2, 4, 1, 3, 5]]

With zero queries all scores are equal, so each token gets the average:

>>> v = torch.tensor([[[2., 0.], [4., 6.]]])
>>> attention_named(0 * v, v, v, n_heads=2).tolist()
[[[3.0, 3.0], [3.0, 3.0]]]
"""

import torch
from functorch.dim import dims
from jaxtyping import Float
from torch import Tensor


def attention_named(
    q: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    k: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    v: Float[Tensor, "batch seq n_heads*d_head=d_q"],
    n_heads: int,
) -> Float[Tensor, "batch seq n_heads*d_head=d_q"]:
    raise NotImplementedError
