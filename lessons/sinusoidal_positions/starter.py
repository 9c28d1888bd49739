"""Encode positions as sines and cosines, as the first Transformer did.

d_model is even. For a token at position p, and each i below d_model/2,

    angle = p / 10000 ** (2 * i / d_model)
    feature 2*i     = sin(angle)
    feature 2*i + 1 = cos(angle)

The positions need not be 0, 1, 2, ... The result is float32.

    positions  seq
    result     seq d_model

Inputs need not be contiguous.

Rule: no loop over seq or d_model.

At position 1 the two angles are 1 and 0.01:

>>> sinusoidal_positions(torch.tensor([1]), d_model=4)
tensor([[0.8415, 0.5403, 0.0100, 0.9999]])
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def sinusoidal_positions(
    positions: Int[Tensor, "seq"], d_model: int
) -> Float[Tensor, "seq d_model"]:
    raise NotImplementedError
