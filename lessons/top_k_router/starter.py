"""Choose each token's experts and their weights, as Mixtral does.

A token's logits are x @ w_router. It goes to the k experts with the
largest, best first; k <= n_experts, and no two logits are equal. Its
gates are the softmax of those k logits. Return (gates, experts), with
the experts as int64. The router learns through the gates.

    x               batch seq d_model
    w_router        d_model n_experts
    gates, experts  batch seq k

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over batch or seq.

>>> w_router = torch.tensor([[2., 1., 6.]]).log()
>>> top_k_router(torch.ones(1, 1, 1), w_router, k=2)
(tensor([[[0.7500, 0.2500]]]), tensor([[[2, 0]]]))
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def top_k_router(
    x: Float[Tensor, "batch seq d_model"], w_router: Float[Tensor, "d_model n_experts"], k: int
) -> tuple[Float[Tensor, "batch seq k"], Int[Tensor, "batch seq k"]]:
    raise NotImplementedError
