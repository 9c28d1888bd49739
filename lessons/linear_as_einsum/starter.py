"""Compute what an nn.Linear computes, with einsum.

weight and bias are laid out as the module stores them. Unlike the weights in
the other kata, this one has its output axis first.

    x       batch seq d_in
    weight  d_out d_in
    bias    d_out
    result  batch seq d_out

Floats may be float64, and inputs need not be contiguous.

Rule: einsum is the only matrix product.

>>> x = torch.tensor([[[1., 10.]]])
>>> weight = torch.tensor([[1., 2.],
...                        [3., 4.]])
>>> linear_as_einsum(x, weight, bias=torch.tensor([0.5, 0.])).tolist()
[[[21.5, 43.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def linear_as_einsum(
    x: Float[Tensor, "batch seq d_in"],
    weight: Float[Tensor, "d_out d_in"],
    bias: Float[Tensor, " d_out"],
) -> Float[Tensor, "batch seq d_out"]:
    raise NotImplementedError
