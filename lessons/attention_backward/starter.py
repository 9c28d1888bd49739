"""Write the backward pass of attention.

The forward pass has no mask:

    out = softmax(q @ k.mT / sqrt(d_head), over the keys) @ v

grad_out is the gradient of a loss with respect to out. Return
(grad_q, grad_k, grad_v). Work out again whatever you need of the forward pass.

    grad_out, q, k, v       batch n_heads seq d_head
    grad_q, grad_k, grad_v  batch n_heads seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd.

With zero queries both keys get a weight of 0.5. Only the first token's output
has a gradient, and it grows as its query turns to the second key:

>>> def column(*numbers): return torch.tensor(numbers).view(1, 1, 2, 1)
>>> q, k, v = column(0., 0.), column(1., 3.), column(0., 4.)
>>> gradients = attention_backward(column(1., 0.), q, k, v)
>>> [(gradient + 0).flatten().tolist() for gradient in gradients]
[[2.0, 0.0], [0.0, 0.0], [0.5, 0.5]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def attention_backward(
    grad_out: Float[Tensor, "batch n_heads seq d_head"],
    q: Float[Tensor, "batch n_heads seq d_head"],
    k: Float[Tensor, "batch n_heads seq d_head"],
    v: Float[Tensor, "batch n_heads seq d_head"],
) -> tuple[
    Float[Tensor, "batch n_heads seq d_head"],
    Float[Tensor, "batch n_heads seq d_head"],
    Float[Tensor, "batch n_heads seq d_head"],
]:
    raise NotImplementedError
