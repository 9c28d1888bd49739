"""Write causal multi-head self-attention as a module.

Attention(d_model, n_heads) owns four projections from d_model to d_model:
queries, keys, values and the output. n_heads divides d_model. In every head, a
token attends to itself and to earlier tokens, with scores divided by
sqrt(d_head). One module must take any batch, and any seq up to 64.

    x       batch seq d_model
    result  batch seq d_model

Names, order and layout are yours: fused or separate projections, nn.Linear or
nn.Parameter, biases or none. The grader calls eval(), works out which of your
parameters does what, and puts its own numbers in them.

Floats may be float64, and inputs need not be contiguous.

Rule: no nn.MultiheadAttention. F.scaled_dot_product_attention passes, but an
interviewer will ask you to write it out.

Later tokens do not change the results of earlier ones:

>>> attention, x = Attention(8, 2).eval(), torch.randn(3, 5, 8)
>>> tuple(attention(x).shape)
(3, 5, 8)
>>> torch.allclose(attention(x)[:, :2], attention(x[:, :2]), atol=1e-3)
True
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, d_model: int, n_heads: int) -> None:
        super().__init__()

    def forward(self, x: Float[Tensor, "batch seq d_model"]) -> Float[Tensor, "batch seq d_model"]:
        raise NotImplementedError
