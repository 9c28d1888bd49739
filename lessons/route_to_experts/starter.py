"""Send tokens to their experts, and add up the results (mixture of experts).

The router has made a list of routes, in no particular order. Route r sends
x[token[r]] through the expert w[expert[r]], applied as x @ w, and scales the
output by gate[r]. A token's result is the sum over its routes. It may have
several, each to a different expert, or none, which gives zeros.

    x                    seq d_model
    w                    n_experts d_model d_model
    token, expert, gate  n_routes
    result               seq d_model

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over tokens or routes. A loop over the experts is fine.

Token 0 goes to both experts, and token 1 to neither:

>>> x, w = torch.ones(2, 1), torch.tensor([[[10.]], [[100.]]])
>>> token, expert = torch.tensor([0, 0]), torch.tensor([1, 0])
>>> route_to_experts(x, w, token, expert, torch.tensor([0.25, 0.5])).tolist()
[[30.0], [0.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def route_to_experts(
    x: Float[Tensor, "seq d_model"],
    w: Float[Tensor, "n_experts d_model d_model"],
    token: Int[Tensor, "n_routes"],
    expert: Int[Tensor, "n_routes"],
    gate: Float[Tensor, "n_routes"],
) -> Float[Tensor, "seq d_model"]:
    raise NotImplementedError
