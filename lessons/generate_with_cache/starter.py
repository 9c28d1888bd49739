"""Generate greedily from a model with a KV cache.

    logits, cache = model(tokens, cache)

reads tokens that follow those in the cache, and gives their logits, as
(batch, seq, vocab), and a new cache. Pass None as the first cache, and
do not look inside the others.

At each step every row takes its likeliest next token. A row that has
generated eos is finished, and gets eos from then on; an eos in the
prompt does not count. Stop when all rows are finished, or after
max_new_tokens >= 1 steps. Return the prompt and the new tokens.

    prompt  batch seq
    result  batch seq+n_steps

Inputs need not be contiguous.

Rule: the model reads no token twice.

>>> def count_up(tokens, cache):
...     return F.one_hot((tokens + 1) % 4, 4).float(), cache
>>> prompt = torch.tensor([[0], [2]])
>>> generate_with_cache(count_up, prompt, 9, eos=3).tolist()
[[0, 1, 2, 3], [2, 3, 3, 3]]
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Int
from torch import Tensor


def generate_with_cache(
    model: Callable[[Tensor, Any], tuple[Tensor, Any]],
    prompt: Int[Tensor, "batch seq"],
    max_new_tokens: int,
    eos: int,
) -> Int[Tensor, "batch total_seq"]:
    raise NotImplementedError
