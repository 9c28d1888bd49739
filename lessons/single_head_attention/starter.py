"""Write scaled dot-product attention for one head, with no mask.

A score is the dot product of a query and a key, divided by sqrt(d_head). A
softmax turns each query's scores into weights over all the keys, and that
query's result is the weighted sum of the values.

    q, k, v  batch seq d_head
    result   batch seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: any spelling but the built-in attention functions.

The first query likes both keys equally; the second picks the second key:

>>> q = torch.tensor([[[0.], [99.]]])
>>> k = torch.tensor([[[0.], [1.]]])
>>> v = torch.tensor([[[2.], [6.]]])
>>> single_head_attention(q, k, v).tolist()
[[[4.0], [6.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def single_head_attention(
    q: Float[Tensor, "batch seq d_head"],
    k: Float[Tensor, "batch seq d_head"],
    v: Float[Tensor, "batch seq d_head"],
) -> Float[Tensor, "batch seq d_head"]:
    raise NotImplementedError
