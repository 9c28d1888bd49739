"""Write Llama's feed-forward layer, SwiGLU.

Project x twice (x @ w), to a gate and to an "up" value. Pass the gate through
SiLU, which is silu(z) = z * sigmoid(z), and multiply it by the up value, entry
by entry. Project the product back with w_down. There are no biases.

    x             batch seq d_model
    w_gate, w_up  d_model d_ff
    w_down        d_ff d_model
    result        batch seq d_model

Floats may be float64, and inputs need not be contiguous.

A gate of 1 and an up value of 10 give silu(1) * 10:

>>> x, one = torch.ones(1, 1, 1), torch.ones(1, 1)
>>> swiglu(x, w_gate=one, w_up=10 * one, w_down=one)
tensor([[[7.3106]]])
"""

import torch
from jaxtyping import Float
from torch import Tensor


def swiglu(
    x: Float[Tensor, "batch seq d_model"],
    w_gate: Float[Tensor, "d_model d_ff"],
    w_up: Float[Tensor, "d_model d_ff"],
    w_down: Float[Tensor, "d_ff d_model"],
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
