"""Decode one token with multi-head latent attention, as in DeepSeek-V2.

The cache holds one latent vector a token, and one rotary key that all
heads share. For head h,

    keys = latent @ w_uk[:, h]
    values = latent @ w_uv[:, h]
    scores = (q[h] . keys + q_rope[h] . k_rope) / sqrt(d_head + d_rope)

where . is a dot product, and the result is softmax(scores) @ values.
There is one query a head, and it sees every token. RoPE is already
applied.

    q, result   batch n_heads d_head
    q_rope      batch n_heads d_rope
    latent      batch kv_seq d_latent
    k_rope      batch kv_seq d_rope
    w_uk, w_uv  d_latent n_heads d_head

Floats may be float64, and inputs need not be contiguous.

Rule: never build the keys or the values, and no loop over the heads.

A zero query averages the latents, to 2. Each head then has its value:

>>> q, latent = torch.zeros(1, 2, 1), torch.tensor([[[1.], [3.]]])
>>> w = torch.tensor([[[1.], [10.]]])
>>> latent_attention(q, q, latent, latent, w, w).tolist()
[[[2.0], [20.0]]]
"""

import torch
from jaxtyping import Float
from torch import Tensor


def latent_attention(
    q: Float[Tensor, "batch n_heads d_head"],
    q_rope: Float[Tensor, "batch n_heads d_rope"],
    latent: Float[Tensor, "batch kv_seq d_latent"],
    k_rope: Float[Tensor, "batch kv_seq d_rope"],
    w_uk: Float[Tensor, "d_latent n_heads d_head"],
    w_uv: Float[Tensor, "d_latent n_heads d_head"],
) -> Float[Tensor, "batch n_heads d_head"]:
    raise NotImplementedError
