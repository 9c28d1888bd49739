"""Take one step of beam search, and make the KV cache follow.

scores[b, i, t] is the total log-probability of beam i of prompt b continued
by token t. For each prompt, the n_beams best of all its n_beams*vocab
continuations become the new beams, best first. No two scores are equal.

Return (tokens, cache): each new beam's token (int64), and a new cache in which
each new beam has the row of the beam that it continues. A cache has one row a
beam, with the beams of one prompt next to each other.

    scores  batch n_beams vocab
    cache   batch*n_beams n_kv_heads past d_head, and the same in the result
    tokens  batch n_beams

Floats may be float64, and inputs need not be contiguous.

Rule: no loop over prompts or beams.

Both winners continue beam 1, so beam 0's row is dropped:

>>> scores = torch.tensor([[[-5., -4., -6.], [-2., -9., -1.]]])
>>> cache = torch.tensor([10., 20.]).view(2, 1, 1, 1)
>>> tokens, cache = reorder_beams(scores, cache)
>>> tokens.tolist(), cache.flatten().tolist()
([[2, 0]], [20.0, 20.0])
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def reorder_beams(
    scores: Float[Tensor, "batch n_beams vocab"],
    cache: Float[Tensor, "batch*n_beams=rows n_kv_heads past d_head"],
) -> tuple[
    Int[Tensor, "batch n_beams"], Float[Tensor, "batch*n_beams=rows n_kv_heads past d_head"]
]:
    raise NotImplementedError
