"""Build the causal mask for rows that pack several documents.

Each row of `tokens` holds documents one after another. The token `eos` ends a
document and belongs to the one that it ends. A row may hold any number of
them, and its last document may be unfinished.

result[b, i, j] is True when query i may attend to key j: when both are in the
same document, and j <= i.

    tokens  batch seq
    result  batch seq seq     boolean; queries, then keys

Inputs need not be contiguous.

Rule: no loop over batch or seq.

>>> packed_document_mask(torch.tensor([[7, 0, 8, 9]]), eos=0).int()
tensor([[[1, 0, 0, 0],
         [1, 1, 0, 0],
         [0, 0, 1, 0],
         [0, 0, 1, 1]]], dtype=torch.int32)
"""

import torch
from jaxtyping import Bool, Int
from torch import Tensor


def packed_document_mask(
    tokens: Int[Tensor, "batch seq"],
    eos: int,
) -> Bool[Tensor, "batch seq seq"]:
    raise NotImplementedError
