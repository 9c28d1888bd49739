"""Write a whole GPT, from tokens to logits.

Add a learned embedding of each token and one of its position, which counts
from 0 and is below max_seq. Pass the sum through n_layers blocks, as in
transformer_block, and a last layer norm. The head is tied: a token's logit is
the dot product with that token's embedding, and has no bias.

    tokens  batch seq
    result  batch seq vocab

Names, order and layout are yours, and so is every other bias. Write helper
classes above GPT, or import your own with
`from transformer_block import Block`.

Inputs need not be contiguous.

Rule: no nn.MultiheadAttention or nn.TransformerEncoderLayer.

One more token in the vocabulary costs one row of one table:

>>> def count(model): return sum(p.numel() for p in model.parameters())
>>> count(GPT(12, 16, 8, 2, 3)) - count(GPT(11, 16, 8, 2, 3))
8
>>> tuple(GPT(11, 16, 8, 2, 3)(torch.tensor([[3, 1, 4, 1, 5]])).shape)
(1, 5, 11)
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn


class GPT(nn.Module):
    def __init__(self, vocab: int, max_seq: int, d_model: int, n_heads: int, n_layers: int) -> None:
        super().__init__()

    def forward(self, tokens: Int[Tensor, "batch seq"]) -> Float[Tensor, "batch seq vocab"]:
        raise NotImplementedError
