"""Average per-token losses over the real tokens of a padded batch.

mask is True at real tokens and False at padding. Every real token in the
batch counts equally, whichever sequence it is in. The losses at padding may
be anything, even NaN. If there is no real token at all, the mean is 0. Return
a tensor with no axes, and leave the arguments as they are.

    losses  batch seq
    mask    batch seq

Floats may be float64, and inputs need not be contiguous.

>>> losses = torch.tensor([[1., 2.], [6., 99.]])
>>> masked_mean(losses, torch.tensor([[True, True], [True, False]])).item()
3.0
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def masked_mean(
    losses: Float[Tensor, "batch seq"], mask: Bool[Tensor, "batch seq"]
) -> Float[Tensor, ""]:
    raise NotImplementedError
