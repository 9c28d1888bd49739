"""Write a frozen linear layer with a low-rank update that learns (LoRA).

LoRALinear(d_in, d_out, rank, alpha) owns a frozen layer from d_in to
d_out, with or without a bias. Its weights are parameters that get no
gradient. It also owns two factors, which learn and have no bias:

    result = frozen(x) + (x @ w_a) @ w_b * alpha / rank

w_a goes from d_in to rank, and w_b from rank to d_out. merged_weight()
returns the one weight with which an nn.Linear would compute the same.

    x              batch seq d_in
    result         batch seq d_out
    merged weight  d_out d_in

Names and layout are yours: nn.Linear or nn.Parameter. The grader works
out which of your parameters does what, and puts its own numbers there.

Floats may be float64, and inputs need not be contiguous.

Rule: as in the paper, w_a starts random and w_b at zero.

>>> layer = LoRALinear(d_in=5, d_out=3, rank=2, alpha=4.)
>>> sum(p.numel() for p in layer.parameters() if p.requires_grad)
16
>>> tuple(layer.merged_weight().shape)
(3, 5)
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class LoRALinear(nn.Module):
    def __init__(self, d_in: int, d_out: int, rank: int, alpha: float) -> None:
        super().__init__()

    def forward(self, x: Float[Tensor, "batch seq d_in"]) -> Float[Tensor, "batch seq d_out"]:
        raise NotImplementedError

    def merged_weight(self) -> Float[Tensor, "d_out d_in"]:
        raise NotImplementedError
