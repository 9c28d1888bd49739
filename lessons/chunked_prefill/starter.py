"""Attend causally for a chunk of a prompt whose start is already cached.

k and v hold every token so far: `past` cached ones (there may be none), then
the chunk's own q_seq. q holds only the chunk's queries. Each attends to its
own token and all earlier ones, with scores divided by sqrt(d_head). Built-in
attention is allowed.

    q       batch n_heads q_seq d_head
    k, v    batch n_heads kv_seq d_head     kv_seq = past + q_seq
    result  batch n_heads q_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over the queries.

Zero queries average what they see. With one cached token, the chunk's two
queries see two values and three:

>>> q, k = torch.zeros(1, 1, 2, 1), torch.ones(1, 1, 3, 1)
>>> v = torch.tensor([0., 2., 7.]).view(1, 1, 3, 1)
>>> chunked_prefill(q, k, v).flatten().round()
tensor([1., 3.])
"""

import torch
from jaxtyping import Float
from torch import Tensor


def chunked_prefill(
    q: Float[Tensor, "batch n_heads q_seq d_head"],
    k: Float[Tensor, "batch n_heads kv_seq d_head"],
    v: Float[Tensor, "batch n_heads kv_seq d_head"],
) -> Float[Tensor, "batch n_heads q_seq d_head"]:
    raise NotImplementedError
