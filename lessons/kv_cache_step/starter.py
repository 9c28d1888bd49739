"""Decode one token with a KV cache and RoPE.

The caches hold the `past` tokens so far (there may be none), oldest first,
from position 0. Their keys are already rotated. q, k and v belong to the next
token. Rotate its q and k, and let it attend to the past and to itself, with
scores divided by sqrt(d_head). rope(x, positions) is given: x is (batch,
n_heads, seq, d_head), and positions is an integer tensor of shape (seq,).

Return (out, k_cache, v_cache), with the caches ready for the next step.
Built-in attention is allowed.

    q, k, v, out      batch n_heads 1 d_head
    k_cache, v_cache  batch n_heads past d_head; past+1 in the result

Floats may be float64, and inputs need not be contiguous.

A zero query averages the values. The new key is turned to position 1:

>>> def token(a, b): return torch.tensor([[[[a, b]]]])
>>> q, k, v = token(0., 0.), token(1., 0.), token(4., 6.)
>>> out, keys, values = kv_cache_step(q, k, v, token(1., 0.), token(2., 0.))
>>> out.tolist(), values.tolist()
([[[[3.0, 3.0]]]], [[[[2.0, 0.0], [4.0, 6.0]]]])
>>> keys[0, 0]
tensor([[1.0000, 0.0000],
        [0.5403, 0.8415]])
"""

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
    raise NotImplementedError
