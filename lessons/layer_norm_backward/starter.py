"""Write the backward pass of LayerNorm.

The forward pass, with the mean and the variance over d_model, is

    normed = (x - mean) / sqrt(variance + eps)
    out = normed * gain + bias

The variance is the biased one, which divides by d_model; it may be 0.
grad_out is the gradient of a loss with respect to out. Return
(grad_x, grad_gain, grad_bias).

    grad_out, x, grad_x         batch seq d_model
    gain, grad_gain, grad_bias  d_model

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd.

Here normed is (-1, 1). With two features it cannot be anything else
nearby, so grad_x is 0:

>>> x, grad_out = torch.tensor([[[0., 2.]]]), torch.tensor([[[3., 5.]]])
>>> grads = layer_norm_backward(grad_out, x, torch.ones(2), eps=0.)
>>> [grad.flatten().tolist() for grad in grads]
[[0.0, 0.0], [-3.0, 5.0], [3.0, 5.0]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def layer_norm_backward(
    grad_out: Float[Tensor, "batch seq d_model"],
    x: Float[Tensor, "batch seq d_model"],
    gain: Float[Tensor, "d_model"],
    eps: float,
) -> tuple[Float[Tensor, "batch seq d_model"], Float[Tensor, "d_model"], Float[Tensor, "d_model"]]:
    raise NotImplementedError
