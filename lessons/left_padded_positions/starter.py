"""Give each token of a left-padded batch its position.

For generation, short prompts are padded on the left, so that all end in the
last column. In `mask`, True marks a real token; each row has at least one.
Number each row's real tokens 0, 1, 2, ... as if it stood alone, and give the
padding position 0. The result is int64.

    mask    batch seq
    result  batch seq

Inputs need not be contiguous.

Rule: no loop over batch or seq.

>>> mask = torch.tensor([[False, False, True, True],
...                      [True, True, True, True]])
>>> left_padded_positions(mask).tolist()
[[0, 0, 0, 1], [0, 1, 2, 3]]
"""

import torch
from jaxtyping import Bool, Int
from torch import Tensor


def left_padded_positions(
    mask: Bool[Tensor, "batch seq"],
) -> Int[Tensor, "batch seq"]:
    raise NotImplementedError
