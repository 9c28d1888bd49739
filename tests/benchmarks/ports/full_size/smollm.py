"""SmolLM2 on a checkpoint's own tensors, with the heads after the positions, and einsum."""

import torch
import torch.nn.functional as F


def norm(x, gain):
    return gain * x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt()


def rotate(x, angles):
    low, high = x.chunk(2, dim=-1)
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)


def attention(x, w, angles):
    q, k, v = (F.linear(x, w[f"{part}_proj.weight"]).unflatten(-1, (-1, 64)) for part in "qkv")
    q, k = rotate(q, angles), rotate(k, angles)
    k = k.repeat_interleave(3, dim=2)
    v = v.repeat_interleave(3, dim=2)
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / 8
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    weights = scores.masked_fill(future, -torch.inf).softmax(dim=-1)
    z = torch.einsum("bhqk,bkhd->bqhd", weights, v)
    return F.linear(z.flatten(2), w["o_proj.weight"])


def model(w, config, ids):
    angles = torch.arange(ids.size(1))[:, None] / 1e5 ** (torch.arange(0, 64, 2) / 64)
    x = w["model.embed_tokens.weight"][ids]
    for number in range(30):
        own = w.under(f"model.layers.{number}.")
        x = x + attention(norm(x, own["input_layernorm.weight"]), own.under("self_attn."), angles)
        h = norm(x, own["post_attention_layernorm.weight"])
        gate, up = F.linear(h, own["mlp.gate_proj.weight"]), F.linear(h, own["mlp.up_proj.weight"])
        x = x + F.linear(F.silu(gate) * up, own["mlp.down_proj.weight"])
    x = norm(x, w["model.norm.weight"])
    return F.linear(x, w["lm_head.weight"])
