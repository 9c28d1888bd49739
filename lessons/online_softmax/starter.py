"""Fold one block of keys into a running softmax, as FlashAttention does.

For each query, three running values sum up the scores s and values v so far:

    row_max   = max(s)                      batch q_seq
    row_sum   = sum(exp(s - row_max))       batch q_seq
    weighted  = sum(exp(s - row_max) * v)   batch q_seq d_head

Before the first block they are -inf, 0 and 0. After the last, the caller
divides weighted by row_sum. Given one more block, return the new
(row_max, row_sum, weighted), as defined over the old keys and the new
together. Scores are finite and already scaled, but may be in the hundreds,
of either sign.

    scores  batch q_seq block
    v       batch block d_head

Floats may be float64, and inputs need not be contiguous.

The maximum rises by log(2), so the old key now counts half:

>>> zero, one = torch.zeros(1, 1), torch.ones(1, 1)
>>> scores, v = torch.tensor([[[2.]]]).log(), torch.tensor([[[10.]]])
>>> online_softmax(scores, v, zero, one, weighted=torch.tensor([[[4.]]]))
(tensor([[0.6931]]), tensor([[1.5000]]), tensor([[[12.]]]))
"""

import torch
from jaxtyping import Float
from torch import Tensor


def online_softmax(
    scores: Float[Tensor, "batch q_seq block"],
    v: Float[Tensor, "batch block d_head"],
    row_max: Float[Tensor, "batch q_seq"],
    row_sum: Float[Tensor, "batch q_seq"],
    weighted: Float[Tensor, "batch q_seq d_head"],
) -> tuple[
    Float[Tensor, "batch q_seq"], Float[Tensor, "batch q_seq"], Float[Tensor, "batch q_seq d_head"]
]:
    raise NotImplementedError
