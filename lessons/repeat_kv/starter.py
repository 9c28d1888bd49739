"""Give every query head its own copy of the key head that it shares.

In grouped-query attention, `group` consecutive query heads share one key head
(and one value head): query heads 0 to group-1 use key head 0, the next
`group` use key head 1, and so on. Return the key head for each query head.

    k       batch n_kv_heads kv_seq d_head
    result  batch n_kv_heads*group kv_seq d_head

Floats may be float64, and inputs need not be contiguous.

>>> k = torch.tensor([10., 20.]).view(1, 2, 1, 1)
>>> repeat_kv(k, group=3).flatten().tolist()
[10.0, 10.0, 10.0, 20.0, 20.0, 20.0]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def repeat_kv(
    k: Float[Tensor, "batch n_kv_heads kv_seq d_head"],
    group: int,
) -> Float[Tensor, "batch n_kv_heads*group=n_heads kv_seq d_head"]:
    raise NotImplementedError
