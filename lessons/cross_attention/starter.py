"""Write multi-head attention from one sequence to another.

Queries come from x, and keys and values from memory (all as x @ w). Split
each into heads. In every head, each query attends to all of memory, with
scores divided by sqrt(d_head) and no mask. Join the heads and apply w_o.

    x              batch q_seq d_model
    memory         batch kv_seq d_model
    w_q, w_k, w_v  d_model n_heads*d_head
    w_o            n_heads*d_head d_model
    result         batch q_seq d_model

n_heads*d_head need not equal d_model.

Floats may be float64, and inputs need not be contiguous.

Rule: any spelling but the built-in attention functions.

A zero query gives equal scores, so it averages the two tokens of memory:

>>> x, memory = torch.zeros(1, 1, 2), torch.tensor([[[2., 0.], [4., 6.]]])
>>> eye = torch.eye(2)
>>> cross_attention(x, memory, eye, eye, eye, eye, n_heads=2).tolist()
[[[3.0, 3.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def cross_attention(
    x: Float[Tensor, "batch q_seq d_model"],
    memory: Float[Tensor, "batch kv_seq d_model"],
    w_q: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_k: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_v: Float[Tensor, "d_model n_heads*d_head=d_q"],
    w_o: Float[Tensor, "n_heads*d_head=d_q d_model"],
    n_heads: int,
) -> Float[Tensor, "batch q_seq d_model"]:
    raise NotImplementedError
