"""Turn attention scores into weights that ignore padding.

scores[b, h, i, j] is the score of query i for key j, already scaled. mask is
True at real tokens and False at padding, which may be anywhere; each sequence
has at least one real token. A query's weights are the softmax of its scores
for the real keys, and 0 for padded keys. Mask only keys: a padded query gets
weights like any other. There is no causal mask. Scores may be in the
hundreds, of either sign. Leave the arguments as they are.

    scores  batch n_heads seq seq
    mask    batch seq
    result  batch n_heads seq seq

Floats may be float64, and inputs need not be contiguous.

>>> scores = torch.zeros(2, 1, 2, 2)
>>> mask = torch.tensor([[True, True], [True, False]])
>>> padding_mask(scores, mask).tolist()
[[[[0.5, 0.5], [0.5, 0.5]]], [[[1.0, 0.0], [1.0, 0.0]]]]
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def padding_mask(
    scores: Float[Tensor, "batch n_heads seq seq"], mask: Bool[Tensor, "batch seq"]
) -> Float[Tensor, "batch n_heads seq seq"]:
    raise NotImplementedError
