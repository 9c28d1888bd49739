"""Store new keys in a ring buffer, and read the window back in order.

The cache has `window` slots, and the token at position t lives in slot
t % window. `past` tokens (there may be none) were stored before; a slot that
was never written holds junk. k holds the next `seq` tokens; seq <= window.

Write k into the cache, in place. Then return the keys that the cache holds,
oldest first: those of the last kv_seq = min(past + seq, window) tokens.

    cache   batch n_kv_heads window d_head
    k       batch n_kv_heads seq d_head
    result  batch n_kv_heads kv_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over tokens or slots.

Here each key is its own position. Token 4 takes the slot of token 1:

>>> cache = torch.tensor([3., 1., 2.]).view(1, 1, 3, 1)
>>> k = torch.tensor([4.]).view(1, 1, 1, 1)
>>> sliding_window_cache(cache, k, past=4).flatten().tolist()
[2.0, 3.0, 4.0]
>>> cache.flatten().tolist()
[3.0, 4.0, 2.0]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def sliding_window_cache(
    cache: Float[Tensor, "batch n_kv_heads window d_head"],
    k: Float[Tensor, "batch n_kv_heads seq d_head"],
    past: int,
) -> Float[Tensor, "batch n_kv_heads kv_seq d_head"]:
    raise NotImplementedError
