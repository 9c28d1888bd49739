"""GPT-2, decoded in chunks with a preallocated KV cache."""

import torch
import torch.nn.functional as F

CHUNK = 6


def norm(x, p, eps):
    return F.layer_norm(x, x.shape[-1:], p["weight"], p["bias"], eps)


def affine(x, p):
    return x @ p["weight"] + p["bias"]


def attend(x, p, keys, values, start):
    batch, length, width = x.shape
    heads, size = keys.shape[2:]
    end = start + length
    q, k, v = affine(x, p.under("c_attn.")).view(batch, length, 3, heads, size).unbind(2)
    keys[:, start:end] = k
    values[:, start:end] = v
    scores = torch.einsum("bqhd,bkhd->bhqk", q, keys[:, :end]) / size**0.5
    future = torch.arange(end)[None, :] > torch.arange(start, end)[:, None]
    probs = scores.masked_fill(future, float("-inf")).softmax(-1)
    mixed = torch.einsum("bhqk,bkhd->bqhd", probs, values[:, :end])
    return affine(mixed.reshape(batch, length, width), p.under("c_proj."))


def model(w, config, ids):
    w = w.under("transformer.")
    batch, total = ids.shape
    eps = config.layer_norm_epsilon
    shape = (config.n_layer, batch, total, config.n_head, config.n_embd // config.n_head)
    k_cache, v_cache = torch.zeros(shape), torch.zeros(shape)
    pieces = []
    for start in range(0, total, CHUNK):
        chunk = ids[:, start : start + CHUNK]
        positions = start + torch.arange(chunk.shape[1])
        x = w["wte.weight"][chunk] + w["wpe.weight"][positions]
        for i in range(config.n_layer):
            p = w.under(f"h.{i}.")
            h = norm(x, p.under("ln_1."), eps)
            x = x + attend(h, p.under("attn."), k_cache[i], v_cache[i], start)
            h = norm(x, p.under("ln_2."), eps)
            h = F.gelu(affine(h, p.under("mlp.c_fc.")), approximate="tanh")
            x = x + affine(h, p.under("mlp.c_proj."))
        pieces.append(norm(x, w.under("ln_f."), eps))
    return torch.cat(pieces, dim=1) @ w["wte.weight"].T
