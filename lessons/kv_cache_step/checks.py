import torch
import torch.nn.functional as F

from shapes.practice.grader.checks import Checks


def inputs(draw, batch=2, n_heads=3, past=5, d_head=4):
    draw.require(d_head % 2 == 0)
    return {
        "q": draw.normal(batch, n_heads, 1, d_head),
        "k": draw.normal(batch, n_heads, 1, d_head),
        "v": draw.normal(batch, n_heads, 1, d_head),
        "k_cache": draw.normal(batch, n_heads, past, d_head),
        "v_cache": draw.normal(batch, n_heads, past, d_head),
    }


def reference(q, k, v, k_cache, v_cache):
    past, d_head = k_cache.shape[2:]
    turns = torch.exp(1j * past / 10000 ** (2 * torch.arange(d_head // 2) / d_head))
    turned = (torch.complex(*x.chunk(2, dim=-1)) * turns for x in (q, k))
    q, k = (torch.cat([z.real, z.imag], dim=-1) for z in turned)
    keys = torch.stack([*k_cache.unbind(2), k[:, :, 0]], dim=2)
    values = torch.stack([*v_cache.unbind(2), v[:, :, 0]], dim=2)
    return F.scaled_dot_product_attention(q, keys, values), keys, values


CHECKS = Checks(
    inputs,
    reference,
    parts="out k_cache v_cache",
    cases=[{"coarse": True}, {"past": 0}, {"past": 17, "d_head": 8}],
)
