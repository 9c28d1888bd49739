"""Read each sequence's keys out of a paged KV cache.

All sequences share one pool of blocks, each with `block` slots. Row b
of the table lists the blocks of sequence b, oldest first; they fill up
in order, and the rest of the row is -1. Sequence b has lengths[b] >= 1
tokens. A slot that holds no token may hold anything, even NaN.

Return the keys in order, with zeros after each sequence's end. kv_seq
is the largest of the lengths. Leave the arguments as they are.

    pool     n_blocks n_kv_heads block d_head
    table    batch max_blocks
    lengths  batch
    result   batch n_kv_heads kv_seq d_head

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over the sequences or their blocks.

>>> pool = torch.tensor([[0., 1.], [10., 11.], [20., 21.]])
>>> pool = pool.view(3, 1, 2, 1)
>>> table = torch.tensor([[2, 0], [1, -1]])
>>> keys = paged_cache_gather(pool, table, torch.tensor([3, 1]))
>>> keys.flatten(1).tolist()
[[20.0, 21.0, 0.0], [10.0, 0.0, 0.0]]
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def paged_cache_gather(
    pool: Float[Tensor, "n_blocks n_kv_heads block d_head"],
    table: Int[Tensor, "batch max_blocks"],
    lengths: Int[Tensor, "batch"],
) -> Float[Tensor, "batch n_kv_heads kv_seq d_head"]:
    raise NotImplementedError
