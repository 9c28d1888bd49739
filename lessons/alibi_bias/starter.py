"""Build ALiBi's bias, which lowers a score by its distance.

The keys stand at positions 0 to kv_seq-1. The queries are the last
q_seq of those tokens, and the ones before them are cached. For head h,
counted from 0,

    slope = 2 ** (-8 * (h + 1) / n_heads)
    bias  = -slope * (query's position - key's position)

and the bias is -inf where the key comes after the query. These are the
paper's slopes when n_heads is a power of 2; use them for any n_heads.
The result is float32.

    result  n_heads q_seq kv_seq

Rule: no loop over the queries or the keys.

Head 0 of 8 has the slope 1/2. One token is cached:

>>> alibi_bias(n_heads=8, q_seq=2, kv_seq=3)[0] + 0  # no -0.0
tensor([[-0.5000,  0.0000,    -inf],
        [-1.0000, -0.5000,  0.0000]])
"""

import torch
from jaxtyping import Float
from torch import Tensor


def alibi_bias(n_heads: int, q_seq: int, kv_seq: int) -> Float[Tensor, "n_heads q_seq kv_seq"]:
    raise NotImplementedError
