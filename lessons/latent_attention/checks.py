import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import AllocatesLessThan, NoLoopOver


def inputs(draw, batch=2, n_heads=3, kv_seq=7, d_head=5, d_rope=4, d_latent=6):
    return {
        "q": draw.normal(batch, n_heads, d_head),
        "q_rope": draw.normal(batch, n_heads, d_rope),
        "latent": draw.normal(batch, kv_seq, d_latent),
        "k_rope": draw.normal(batch, kv_seq, d_rope),
        "w_uk": draw.normal(d_latent, n_heads, d_head, std=d_latent**-0.5),
        "w_uv": draw.normal(d_latent, n_heads, d_head, std=d_latent**-0.5),
    }


def reference(q, q_rope, latent, k_rope, w_uk, w_uv):
    queries, heads = torch.cat([q, q_rope], dim=-1), []
    for head, query in enumerate(queries.split(1, dim=1)):
        keys = torch.cat([latent @ w_uk[:, head], k_rope], dim=-1)
        heads.append(F.scaled_dot_product_attention(query, keys, latent @ w_uv[:, head]))
    return torch.cat(heads, dim=1)


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"coarse": True}],
    rules=[
        AllocatesLessThan(
            lambda q, latent, **_: q.nbytes * latent.shape[1],
            at={"kv_seq": 128, "d_head": 32},
            because="That is the size of the keys, or of the values.",
        ),
        NoLoopOver("n_heads"),
    ],
)
