"""distilgpt2 that reads a prompt, then one token at a time with a growing KV cache."""

import torch
import torch.nn.functional as F

PROMPT = 11


def norm(x, p, eps):
    centred = x - x.mean(-1, keepdim=True)
    spread = centred.square().mean(-1, keepdim=True)
    return centred * torch.rsqrt(spread + eps) * p["weight"] + p["bias"]


def dense(x, p):
    return x @ p["weight"] + p["bias"]


def attend(x, w, name, cache, n_heads):
    batch, new, width = x.shape
    packed = dense(x, w.under(name + "c_attn."))
    q, k, v = packed.view(batch, new, 3, n_heads, -1).unbind(2)
    if name in cache:
        old_k, old_v = cache[name]
        k = torch.cat([old_k, k], dim=1)
        v = torch.cat([old_v, v], dim=1)
    cache[name] = (k, v)
    total = k.shape[1]
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5
    allowed = torch.ones(new, total, dtype=torch.bool).tril(total - new)
    probs = scores.masked_fill(~allowed, float("-inf")).softmax(-1)
    mixed = torch.einsum("bhqk,bkhd->bqhd", probs, v)
    return dense(mixed.reshape(batch, new, width), w.under(name + "c_proj."))


def step(w, config, ids, start, cache):
    eps = config.layer_norm_epsilon
    places = torch.arange(start, start + ids.shape[1])
    x = w["transformer.wte.weight"][ids] + w["transformer.wpe.weight"][places]
    for i in range(config.n_layer):
        at = f"transformer.h.{i}."
        h = norm(x, w.under(at + "ln_1."), eps)
        x = x + attend(h, w, at + "attn.", cache, config.n_head)
        h = norm(x, w.under(at + "ln_2."), eps)
        h = F.gelu(dense(h, w.under(at + "mlp.c_fc.")), approximate="tanh")
        x = x + dense(h, w.under(at + "mlp.c_proj."))
    x = norm(x, w.under("transformer.ln_f."), eps)
    return x @ w["transformer.wte.weight"].T


def model(w, config, ids):
    cache = {}
    logits = [step(w, config, ids[:, :PROMPT], 0, cache)]
    for t in range(PROMPT, ids.shape[1]):
        logits.append(step(w, config, ids[:, t : t + 1], t, cache))
    return torch.cat(logits, dim=1)
