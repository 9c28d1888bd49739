"""Keep only the likeliest tokens whose probabilities reach p (nucleus sampling).

In each row, take tokens from the likeliest down, until their softmax
probabilities sum to at least p. The token that reaches p is kept, so one
always is. Return a new tensor in which kept tokens have their logit and their
place, and all others have -inf. 0 < p <= 1, and no row has two equal logits.

    logits  batch vocab
    result  batch vocab

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch or vocab.

0.5 is not yet 0.7, and 0.5 + 0.3 is enough:

>>> logits = torch.tensor([[0.3, 0.05, 0.5, 0.15]]).log()
>>> top_p_filter(logits, p=0.7).exp()
tensor([[0.3000, 0.0000, 0.5000, 0.0000]])
"""

import torch
from jaxtyping import Float
from torch import Tensor


def top_p_filter(
    logits: Float[Tensor, "batch vocab"],
    p: float,
) -> Float[Tensor, "batch vocab"]:
    raise NotImplementedError
