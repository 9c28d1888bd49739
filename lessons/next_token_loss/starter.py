"""Compute a language model's loss from its logits and its input tokens.

The logits at position t predict the token at position t+1 of the same
sequence. The last position has nothing to predict, and seq is at least 2.
Return the mean cross-entropy of all batch*(seq-1) predictions, as a tensor
with no axes. F.cross_entropy is allowed.

    logits  batch seq vocab
    tokens  batch seq

Floats may be float64, and inputs need not be contiguous.

Only the first row counts here, and it gives token 1 a probability of 1/2:

>>> logits = torch.tensor([[[0., 0.], [9., 0.]]])
>>> round(next_token_loss(logits, torch.tensor([[0, 1]])).item(), 4)
0.6931
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor


def next_token_loss(
    logits: Float[Tensor, "batch seq vocab"], tokens: Int[Tensor, "batch seq"]
) -> Float[Tensor, ""]:
    raise NotImplementedError
