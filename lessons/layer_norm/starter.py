"""Write LayerNorm as a module.

LayerNorm(d_model, eps) owns a gain and a bias, each with one number for
each feature. The gain starts at 1, and the bias at 0. With the mean and
the variance of each token's own features,

    result = (x - mean) / sqrt(variance + eps) * gain + bias

The variance divides by d_model. It may be 0, or tiny beside the mean.

    x       batch seq d_model
    result  batch seq d_model

The names are yours. The grader works out which of your parameters does
what, and puts its own numbers in them.

Floats may be float64, and inputs need not be contiguous.

Rule: no built-in layer_norm or nn.LayerNorm.

>>> LayerNorm(2, eps=0.)(torch.tensor([[[1., 5.], [7., 3.]]])).tolist()
[[[-1.0, 1.0], [1.0, -1.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class LayerNorm(nn.Module):
    def __init__(self, d_model: int, eps: float) -> None:
        super().__init__()

    def forward(self, x: Float[Tensor, "batch seq d_model"]) -> Float[Tensor, "batch seq d_model"]:
        raise NotImplementedError
