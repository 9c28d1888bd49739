"""Turn attention scores into weights that never look ahead.

scores[b, h, i, j] is the score of query i for key j, already scaled. Query i
may attend to key j when j <= i. Its weights are the softmax of those scores,
and 0 for every later key. Scores may be in the hundreds, of either sign.
Leave them as they are.

    scores  batch n_heads seq seq
    result  batch n_heads seq seq

Floats may be float64, and inputs need not be contiguous.

>>> scores = torch.tensor([[[[0., 500.],
...                          [3., 3.]]]])
>>> causal_mask(scores).tolist()
[[[[1.0, 0.0], [0.5, 0.5]]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def causal_mask(
    scores: Float[Tensor, "batch n_heads seq seq"],
) -> Float[Tensor, "batch n_heads seq seq"]:
    raise NotImplementedError
