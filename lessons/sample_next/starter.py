"""Draw the next token of every sequence, and slide its window along.

For each row, independently, draw one token from the probabilities
softmax(logits / temperature), where temperature > 0. Return new windows: the
oldest token (the first) is dropped, and the drawn one is put at the end.
Leave the arguments as they are.

    logits  batch vocab
    window  batch context
    result  batch context

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch. You may draw in any way: the grader passes thousands
of rows, and compares how often each token comes up.

>>> logits = torch.tensor([[0., 0., 99.], [99., 0., 0.]])
>>> window = torch.tensor([[0, 0, 1], [1, 2, 1]])
>>> sample_next(logits, window, temperature=1.0).tolist()
[[0, 1, 2], [2, 1, 0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def sample_next(
    logits: Float[Tensor, "batch vocab"], window: Int[Tensor, "batch context"], temperature: float
) -> Int[Tensor, "batch context"]:
    raise NotImplementedError
