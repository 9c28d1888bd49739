"""Write the backward pass of a broadcasting matmul.

For out = a @ b, grad_out is the gradient of a loss with respect to out.
Return (grad_a, grad_b), the gradients with respect to a and b, each in exactly
the shape of its operand.

Each operand has two or more axes. The axes before the last two broadcast as
usual: either operand may lack leading ones, or have size 1 in any of them.

    a, grad_a  ... rows inner
    b, grad_b  ... inner cols
    grad_out   ... rows cols

Floats may be float64, and inputs need not be contiguous.

Rule: no autograd.

b serves both batch entries of a, so its gradient has a part from each:

>>> a, b = torch.tensor([[[1.]], [[2.]]]), torch.tensor([[5.]])
>>> grad_a, grad_b = matmul_backward(a, b, torch.ones(2, 1, 1))
>>> grad_a.tolist(), grad_b.tolist()
([[[5.0]], [[5.0]]], [[3.0]])
"""

import torch
from jaxtyping import Float
from torch import Tensor


def matmul_backward(
    a: Float[Tensor, "*a_batch rows inner"],
    b: Float[Tensor, "*b_batch inner cols"],
    grad_out: Float[Tensor, "*batch rows cols"],
) -> tuple[Float[Tensor, "*a_batch rows inner"], Float[Tensor, "*b_batch inner cols"]]:
    raise NotImplementedError
