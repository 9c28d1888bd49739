"""Put the heads of each token side by side again.

This undoes split_heads. In the result, a token's row holds the d_head numbers
that head 0 made for it, then those of head 1, and so on.

    x       batch n_heads seq d_head
    result  batch seq n_heads*d_head

Floats may be float64, and inputs need not be contiguous.

>>> x = torch.tensor([[[[0., 1.], [4., 5.]],     # head 0, two tokens
...                    [[2., 3.], [6., 7.]]]])   # head 1
>>> merge_heads(x).tolist()
[[[0.0, 1.0, 2.0, 3.0], [4.0, 5.0, 6.0, 7.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def merge_heads(
    x: Float[Tensor, "batch n_heads seq d_head"],
) -> Float[Tensor, "batch seq n_heads*d_head=d_q"]:
    raise NotImplementedError
