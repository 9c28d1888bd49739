"""Turn one word into training examples for a next-character model.

Token 0 marks both ends of a word, and never occurs inside one. The targets
are the word's tokens and then one 0. The window of a target holds the
`context` tokens before it, oldest first, with 0 wherever that reaches back
past the start of the word. Return (windows, targets), both int64.

    word     seq
    windows  seq+1 context
    targets  seq+1

Inputs need not be contiguous.

>>> windows, targets = context_windows(torch.tensor([5, 6, 7]), context=2)
>>> windows.tolist()
[[0, 0], [0, 5], [5, 6], [6, 7]]
>>> targets.tolist()
[5, 6, 7, 0]
"""

import torch
import torch.nn.functional as F
from jaxtyping import Int
from torch import Tensor


def context_windows(
    word: Int[Tensor, "seq"], context: int
) -> tuple[Int[Tensor, "seq+1 context"], Int[Tensor, "seq+1"]]:
    raise NotImplementedError
