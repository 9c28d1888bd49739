"""Join batch and seq as a view, or return None if no view can do it.

x may be laid out in memory in any way: it may be a slice, or a transpose.
Try to decide from x.stride() and x.shape, before you ask PyTorch.

    x       batch seq d_model
    result  batch*seq d_model, or None

Floats may be float64.

Rule: a result that is a tensor shares the memory of x.

>>> x = torch.zeros(2, 3, 4)                 # strides (12, 4, 1)
>>> flatten_without_copy(x).stride()
(4, 1)
>>> flatten_without_copy(x[:, :, :2]).shape  # not contiguous, yet possible
torch.Size([6, 2])
>>> flatten_without_copy(x[:, :2]) is None   # rows start at 0, 4, 12, 16
True
"""

import torch
from jaxtyping import Float
from torch import Tensor


def flatten_without_copy(
    x: Float[Tensor, "batch seq d_model"],
) -> Float[Tensor, "batch*seq=tokens d_model"] | None:
    raise NotImplementedError
