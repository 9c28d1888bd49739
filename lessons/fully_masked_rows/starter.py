"""Write masked attention that survives a query with no key to attend to.

A query attends to the keys where mask is True, with scores divided by
sqrt(d_head). Some queries have no such key, as when left padding meets a
causal mask. Their result is all zeros, and they add nothing to any gradient:
no NaN may come out, forwards or backwards.

    q       batch q_seq d_head
    k, v    batch kv_seq d_head
    mask    batch q_seq kv_seq
    result  batch q_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: any spelling but the built-in attention functions.

>>> q = k = torch.zeros(1, 2, 1)
>>> v = torch.tensor([[[2.], [6.]]])
>>> mask = torch.tensor([[[False, False], [True, True]]])
>>> fully_masked_rows(q, k, v, mask).tolist()
[[[0.0], [4.0]]]
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def fully_masked_rows(
    q: Float[Tensor, "batch q_seq d_head"],
    k: Float[Tensor, "batch kv_seq d_head"],
    v: Float[Tensor, "batch kv_seq d_head"],
    mask: Bool[Tensor, "batch q_seq kv_seq"],
) -> Float[Tensor, "batch q_seq d_head"]:
    raise NotImplementedError
