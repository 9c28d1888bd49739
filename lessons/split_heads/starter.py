"""Give each attention head its own slice of every token.

The last axis of x holds the heads side by side: the d_head numbers of head 0,
then those of head 1, and so on. Return the same numbers with the heads in
front of the tokens, so that a matmul treats each head as a batch entry.

    x       batch seq n_heads*d_head
    result  batch n_heads seq d_head

Floats may be float64, and inputs need not be contiguous.

>>> x = torch.tensor([[[0., 1., 2., 3.],
...                    [4., 5., 6., 7.]]])
>>> split_heads(x, n_heads=2).tolist()
[[[[0.0, 1.0], [4.0, 5.0]], [[2.0, 3.0], [6.0, 7.0]]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def split_heads(
    x: Float[Tensor, "batch seq n_heads*d_head=d_q"], n_heads: int
) -> Float[Tensor, "batch n_heads seq d_head"]:
    raise NotImplementedError
