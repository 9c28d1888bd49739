"""Rotate queries or keys by their position (RoPE).

Within a head, feature i and feature i + d_head/2 form pair i, for i below
d_head/2 (d_head is even). Turn each pair (a, b) of each token by

    angle = position * theta ** (-2 * i / d_head)
    (a, b) -> (a*cos(angle) - b*sin(angle), a*sin(angle) + b*cos(angle))

and leave the two numbers in their places. The heads stand behind seq here.
`positions` gives each token's position, and need not be 0, 1, 2, ...

    x          batch seq n_heads d_head
    positions  seq
    result     batch seq n_heads d_head

Floats may be float64, and inputs need not be contiguous.

At position 1, pair 0 (features 0 and 2) turns by 1 radian and pair 1 by 0.1:

>>> x = torch.tensor([1., 1., 0., 0.]).view(1, 1, 1, 4)
>>> apply_rope(x, torch.tensor([1]), theta=100.0).flatten()
tensor([0.5403, 0.9950, 0.8415, 0.0998])
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def apply_rope(
    x: Float[Tensor, "batch seq n_heads d_head"],
    positions: Int[Tensor, "seq"],
    theta: float,
) -> Float[Tensor, "batch seq n_heads d_head"]:
    raise NotImplementedError
