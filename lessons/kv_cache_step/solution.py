import torch
from jaxtyping import Float
from shapes.lessons.kv_cache_step.given import rope
from torch import Tensor


def kv_cache_step(
    q: Float[Tensor, "batch n_heads 1 d_head"],
    k: Float[Tensor, "batch n_heads 1 d_head"],
    v: Float[Tensor, "batch n_heads 1 d_head"],
    k_cache: Float[Tensor, "batch n_heads past d_head"],
    v_cache: Float[Tensor, "batch n_heads past d_head"],
) -> tuple[
    Float[Tensor, "batch n_heads 1 d_head"],
    Float[Tensor, "batch n_heads past+1 d_head"],
    Float[Tensor, "batch n_heads past+1 d_head"],
]:
    past, d_head = k_cache.shape[2:]
    position = torch.arange(past, past + 1, device=q.device)  # (1,)
    q = rope(q, position)  # batch n_heads 1 d_head
    k = rope(k, position)  # batch n_heads 1 d_head
    keys = torch.cat([k_cache, k], dim=2)  # batch n_heads past+1 d_head
    values = torch.cat([v_cache, v], dim=2)  # batch n_heads past+1 d_head
    scores = q @ keys.mT / d_head**0.5  # batch n_heads 1 past+1
    out = scores.softmax(dim=-1) @ values  # batch n_heads 1 d_head
    return out, keys, values
