"""Split an MLP over devices, so that one all-reduce finishes it.

    out = gelu(x @ w1 + b1) @ w2 + b2

with F.gelu. Every device has all of x. Device 0 owns the first
d_ff / n_devices hidden units, device 1 the next, and so on; the
division is exact. Play every device here. Return (partials, out), where
partials[i] is what the hidden units of device i add to out.

    x, out    batch seq d_model
    w1        d_model d_ff
    b1        d_ff
    w2        d_ff d_model
    b2        d_model
    partials  n_devices batch seq d_model

Floats may be float64, and inputs need not be contiguous.

gelu leaves the hidden units 10 and 20 as they are:

>>> x, w1 = torch.ones(1, 1, 1), torch.tensor([[10., 20.]])
>>> b1, w2, b2 = torch.zeros(2), torch.ones(2, 1), torch.ones(1)
>>> partials, out = tensor_parallel_mlp(x, w1, b1, w2, b2, 2)
>>> partials.flatten().tolist(), out.item()
([10.0, 20.0], 31.0)
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor


def tensor_parallel_mlp(
    x: Float[Tensor, "batch seq d_model"],
    w1: Float[Tensor, "d_model d_ff"],
    b1: Float[Tensor, "d_ff"],
    w2: Float[Tensor, "d_ff d_model"],
    b2: Float[Tensor, "d_model"],
    n_devices: int,
) -> tuple[Float[Tensor, "n_devices batch seq d_model"], Float[Tensor, "batch seq d_model"]]:
    raise NotImplementedError
