"""SmolLM2 on a checkpoint's own tensors: a prompt of three tokens, and then one at a time."""

import torch
import torch.nn.functional as F


def rotate(x, start):
    speeds = 1e5 ** -(torch.arange(32) / 32)
    positions = start + torch.arange(x.size(2))
    turns = torch.polar(torch.ones(()), positions[:, None] * speeds)
    turned = torch.complex(x[..., :32], x[..., 32:]) * turns
    return torch.cat([turned.real, turned.imag], dim=-1)


def heads(x, weight):
    return F.linear(x, weight).unflatten(-1, (-1, 64)).transpose(1, 2)


def attention(x, w, cache, start):
    end = start + x.size(1)
    q = rotate(heads(x, w["q_proj.weight"]), start)
    k = rotate(heads(x, w["k_proj.weight"]), start)
    cache[0, :, :, start:end] = k
    cache[1, :, :, start:end] = heads(x, w["v_proj.weight"])
    keys = cache[0, :, :, :end].repeat_interleave(3, dim=1)
    values = cache[1, :, :, :end].repeat_interleave(3, dim=1)
    scores = q @ keys.mT / 8
    allowed = torch.ones(x.size(1), end, dtype=torch.bool).tril(start)
    weights = scores.masked_fill(~allowed, -torch.inf).softmax(dim=-1)
    return F.linear((weights @ values).transpose(1, 2).flatten(2), w["o_proj.weight"])


def norm(x, gain):
    return F.rms_norm(x, gain.shape, gain, eps=1e-5)


def step(w, ids, caches, start):
    x = w["model.embed_tokens.weight"][ids]
    for number, cache in enumerate(caches):
        own = w.under(f"model.layers.{number}.")
        h = norm(x, own["input_layernorm.weight"])
        x = x + attention(h, own.under("self_attn."), cache, start)
        h = norm(x, own["post_attention_layernorm.weight"])
        gate, up = F.linear(h, own["mlp.gate_proj.weight"]), F.linear(h, own["mlp.up_proj.weight"])
        x = x + F.linear(F.silu(gate) * up, own["mlp.down_proj.weight"])
    return F.linear(norm(x, w["model.norm.weight"]), w["lm_head.weight"])


def model(w, config, ids):
    caches = [torch.zeros(2, len(ids), 3, 64, 64) for _ in range(30)]
    logits, start = [], 0
    for chunk in (ids[:, :3], *ids[:, 3:].split(1, dim=1)):
        logits.append(step(w, chunk, caches, start))
        start += chunk.size(1)
    return torch.cat(logits, dim=1)
