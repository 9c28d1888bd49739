"""Split the heads, and fold them into the batch axis for torch.bmm.

bmm takes exactly three axes, so batch and n_heads must become one. Batch is
the outer factor: first come all heads of entry 0, then all heads of entry 1.

    x       batch seq n_heads*d_head
    result  batch*n_heads seq d_head

Floats may be float64, and inputs need not be contiguous.

>>> x = torch.tensor([[[0., 1.]],      # entry 0: one token, two heads
...                   [[10., 11.]]])   # entry 1
>>> fold_for_bmm(x, n_heads=2).tolist()
[[[0.0]], [[1.0]], [[10.0]], [[11.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def fold_for_bmm(
    x: Float[Tensor, "batch seq n_heads*d_head=d_q"], n_heads: int
) -> Float[Tensor, "batch*n_heads=folded seq d_head"]:
    raise NotImplementedError
