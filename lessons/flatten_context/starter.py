"""Join the embeddings of a window into one row, without a needless copy.

Each row of the result holds the d_embed numbers of the window's first token,
then those of the second, and so on.

    embedded  batch context d_embed
    result    batch context*d_embed

Floats may be float64.

Rule: if embedded is contiguous, the result is a view of it. If it is not, you
may copy, but the values must still be right.

>>> embedded = torch.tensor([[[1., 2.], [3., 4.], [5., 6.]]])
>>> flatten_context(embedded).tolist()
[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def flatten_context(
    embedded: Float[Tensor, "batch context d_embed"],
) -> Float[Tensor, "batch context*d_embed"]:
    raise NotImplementedError
