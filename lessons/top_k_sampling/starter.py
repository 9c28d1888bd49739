"""Draw each sequence's next token from its k likeliest.

In each row, independently, keep the k largest logits and draw one of
their tokens, with the probabilities softmax(kept / temperature). Return
the tokens, as int64. 1 <= k <= vocab and temperature > 0. No row has
two equal logits, but they may be in the hundreds. Leave the logits as
they are.

    logits  batch vocab
    result  batch

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch. You may draw in any way: the grader passes
thousands of rows, and compares how often each token comes up.

>>> logits = torch.tensor([[0., 1., 99.], [2., 99., 0.]])
>>> top_k_sampling(logits, k=2, temperature=1.).tolist()
[2, 1]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def top_k_sampling(
    logits: Float[Tensor, "batch vocab"], k: int, temperature: float
) -> Int[Tensor, "batch"]:
    raise NotImplementedError
