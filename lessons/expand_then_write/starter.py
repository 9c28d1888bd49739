"""Give each batch entry its own copy of a template, with one row replaced.

Entry b of the result is the template, except that its row positions[b] is
rows[b]. Leave the arguments as they are.

    template   seq d_model
    positions  batch
    rows       batch d_model
    result     batch seq d_model

Floats may be float64, and inputs need not be contiguous.

Rule: the result has memory of its own, so that the caller may write to it.

>>> template = torch.tensor([[1.], [2.]])
>>> positions, rows = torch.tensor([0, 1]), torch.tensor([[7.], [8.]])
>>> expand_then_write(template, positions, rows).tolist()
[[[7.0], [2.0]], [[1.0], [8.0]]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def expand_then_write(
    template: Float[Tensor, "seq d_model"],
    positions: Int[Tensor, " batch"],
    rows: Float[Tensor, "batch d_model"],
) -> Float[Tensor, "batch seq d_model"]:
    raise NotImplementedError
