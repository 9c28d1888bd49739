"""Turn each row of counts into probabilities that sum to 1.

Every count is positive. Leave counts as it is.

    counts  rows columns
    result  rows columns

Floats may be float64, and inputs need not be contiguous.

>>> counts = torch.tensor([[1., 3.],
...                        [4., 4.]])
>>> normalise_rows(counts).tolist()
[[0.25, 0.75], [0.5, 0.5]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def normalise_rows(counts: Float[Tensor, "rows columns"]) -> Float[Tensor, "rows columns"]:
    raise NotImplementedError
