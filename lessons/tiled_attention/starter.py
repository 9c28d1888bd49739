"""Write causal attention that goes through the keys a block at a time.

Each token attends to itself and to earlier ones, with scores divided by
sqrt(d_head). Take `block` keys at a time, and keep a running softmax,
as in online_softmax. The last block may be short. Scores may be in the
hundreds, of either sign.

    q, k, v  batch seq d_head
    result   batch seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no tensor with seq twice, not even a mask.
Rule: no built-in softmax or attention functions.

With zero queries all scores are equal, so each token averages its past:

>>> v = torch.tensor([[[0.], [2.], [7.]]])
>>> tiled_attention(0 * v, v, v, block=2).round().tolist()
[[[0.0], [1.0], [3.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def tiled_attention(
    q: Float[Tensor, "batch seq d_head"],
    k: Float[Tensor, "batch seq d_head"],
    v: Float[Tensor, "batch seq d_head"],
    block: int,
) -> Float[Tensor, "batch seq d_head"]:
    raise NotImplementedError
