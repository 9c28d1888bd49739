"""Reorder a query or key projection from interleaved to half-split RoPE.

The model that trained w pairs neighbouring features of a head: pair i is
(2i, 2i + 1). Yours expects pair i at (i, i + d_head/2). Reorder the columns
of w, within each head, so that x @ result holds every pair where your model
expects it, with its two members in the same order. d_head is even.

    w       d_model n_heads*d_head
    result  d_model n_heads*d_head

Floats may be float64, and inputs need not be contiguous.

>>> w = torch.arange(12.).view(1, 12)
>>> convert_rope_layout(w, n_heads=2).int().tolist()
[[0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def convert_rope_layout(
    w: Float[Tensor, "d_model n_heads*d_head=d_q"],
    n_heads: int,
) -> Float[Tensor, "d_model n_heads*d_head=d_q"]:
    raise NotImplementedError
