"""Write the backward pass of an embedding lookup.

The forward pass is out = embedding[tokens], and grad_out is the
gradient of a loss with respect to out. Return the gradient with
respect to the embedding. A token may occur many times, or never.

    grad_out  batch seq d_model
    tokens    batch seq
    result    vocab d_model

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd, and no loop over batch, seq or vocab.

>>> grad_out = torch.tensor([[[1.], [10.], [100.]]])
>>> tokens = torch.tensor([[2, 0, 2]])
>>> embedding_backward(grad_out, tokens, vocab=4).tolist()
[[10.0], [0.0], [101.0], [0.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def embedding_backward(
    grad_out: Float[Tensor, "batch seq d_model"], tokens: Int[Tensor, "batch seq"], vocab: int
) -> Float[Tensor, "vocab d_model"]:
    raise NotImplementedError
