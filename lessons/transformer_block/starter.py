"""Write a pre-norm transformer block as a module.

Block(d_model, n_heads) has two halves: causal multi-head self-attention, as in
attention_module, and then an MLP. Each half reads a layer norm of its own, and
its result is added to the stream that the norm was given. The MLP widens to
4*d_model, applies GELU (exact or tanh) and narrows again.

    x       batch seq d_model
    result  batch seq d_model

Names, order and layout are yours, and so is every bias. Each norm has a gain.
Write helper classes above Block, or import your own with
`from attention_module import Attention`. seq is at most 64.

Floats may be float64, and inputs need not be contiguous.

Rule: no nn.MultiheadAttention or nn.TransformerEncoderLayer.

With every parameter at zero both halves add nothing, and x passes through:

>>> block, x = Block(8, 2).eval(), torch.randn(3, 5, 8)
>>> _ = [nn.init.zeros_(parameter) for parameter in block.parameters()]
>>> torch.equal(block(x), x)
True
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, d_model: int, n_heads: int) -> None:
        super().__init__()

    def forward(self, x: Float[Tensor, "batch seq d_model"]) -> Float[Tensor, "batch seq d_model"]:
        raise NotImplementedError
