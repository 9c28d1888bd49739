"""Write the backward pass of a softmax.

probs is scores.softmax(dim=-1), and grad_out is the gradient of a loss
with respect to probs. Return the gradient with respect to the scores.
Masked keys have a probability of exactly 0.

    grad_out, probs  batch q_seq kv_seq
    result           batch q_seq kv_seq

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd, and no built-in backward function.
Rule: no Jacobian, so no tensor with kv_seq twice, and no loop over
batch, q_seq or kv_seq.

Raising the first score moves probability from the second to the first:

>>> probs = torch.tensor([[[0.5, 0.5]]])
>>> softmax_backward(torch.tensor([[[1., 0.]]]), probs).tolist()
[[[0.25, -0.25]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def softmax_backward(
    grad_out: Float[Tensor, "batch q_seq kv_seq"], probs: Float[Tensor, "batch q_seq kv_seq"]
) -> Float[Tensor, "batch q_seq kv_seq"]:
    raise NotImplementedError
