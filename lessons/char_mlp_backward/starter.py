"""Write the backward pass of the character MLP.

The forward pass is that of mlp_logits:

    x = embedding[tokens].flatten(1)
    hidden = tanh(x @ w1 + b1)
    logits = hidden @ w2 + b2

grad_logits is the gradient of a loss with respect to the logits. Return
the gradients of (embedding, w1, b1, w2, b2), each in its own shape.

    grad_logits  batch vocab
    tokens       batch context
    embedding    vocab d_embed
    w1           context*d_embed d_hidden
    b1           d_hidden
    w2           d_hidden vocab

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd, and no loop over batch.

hidden is 0 here, where tanh has the slope 1. Token 0 occurs twice:

>>> one, tokens = torch.ones(1, 1), torch.tensor([[0, 0]])
>>> w1, b1 = torch.tensor([[1.], [2.]]), torch.tensor([-3.])
>>> grads = char_mlp_backward(one, tokens, one, w1, b1, w2=5 * one)
>>> [grad.flatten().tolist() for grad in grads]
[[15.0], [5.0, 5.0], [5.0], [0.0], [1.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def char_mlp_backward(
    grad_logits: Float[Tensor, "batch vocab"],
    tokens: Int[Tensor, "batch context"],
    embedding: Float[Tensor, "vocab d_embed"],
    w1: Float[Tensor, "context*d_embed d_hidden"],
    b1: Float[Tensor, "d_hidden"],
    w2: Float[Tensor, "d_hidden vocab"],
) -> tuple[
    Float[Tensor, "vocab d_embed"],
    Float[Tensor, "context*d_embed d_hidden"],
    Float[Tensor, "d_hidden"],
    Float[Tensor, "d_hidden vocab"],
    Float[Tensor, "vocab"],
]:
    raise NotImplementedError
