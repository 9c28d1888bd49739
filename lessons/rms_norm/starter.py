"""Normalise each token by its root mean square, safely in half precision.

    result = x / sqrt(mean(x**2) + eps) * weight

The mean runs over d_model. x and weight share a dtype, which may be float16
or bfloat16, and the result has that dtype too. It must stay accurate for
float16 entries in the hundreds or thousands, which real models have.

    x       batch seq d_model
    weight  d_model
    result  batch seq d_model

Floats may be float64, and inputs need not be contiguous.

Rule: do not call the built-in rms_norm or nn.RMSNorm.

>>> x = torch.tensor([[[100., 700.]]], dtype=torch.float16)
>>> rms_norm(x, torch.tensor([5., 10.], dtype=torch.float16), eps=1e-6).round()
tensor([[[ 1., 14.]]], dtype=torch.float16)
"""

import torch
from jaxtyping import Float
from torch import Tensor


def rms_norm(
    x: Float[Tensor, "batch seq d_model"],
    weight: Float[Tensor, "d_model"],
    eps: float,
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
