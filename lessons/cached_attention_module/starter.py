"""Write causal attention as a module that remembers its keys and values.

CachedAttention(d_model, n_heads) is the Attention of attention_module,
with a KV cache. Each call brings one or more new tokens, which follow
those of the calls before. It returns their results alone: what they
would get if all the tokens came at once. There are at most 64 in all.

reset() forgets them, and the next call may have another batch size. A
new module starts empty.

    x       batch seq d_model
    result  batch seq d_model

Names, order and layout are yours, as in attention_module.

Floats may be float64, and inputs need not be contiguous.

Rule: no nn.MultiheadAttention. F.scaled_dot_product_attention is fine.

>>> attention, x = CachedAttention(8, 2).eval(), torch.randn(3, 5, 8)
>>> at_once = attention(x)
>>> _ = attention.reset()
>>> pieces = [attention(x[:, :3]), attention(x[:, 3:])]
>>> torch.allclose(torch.cat(pieces, dim=1), at_once, atol=1e-3)
True
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn


class CachedAttention(nn.Module):
    def __init__(self, d_model: int, n_heads: int) -> None:
        super().__init__()

    def reset(self) -> None:
        raise NotImplementedError

    def forward(self, x: Float[Tensor, "batch seq d_model"]) -> Float[Tensor, "batch seq d_model"]:
        raise NotImplementedError
