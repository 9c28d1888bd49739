"""The encoder of T5, with einsum and a table of relative positions."""

import math

import torch


def rms(x, gain, eps):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt() * gain


def buckets(length, count, farthest):
    steps = torch.arange(length)
    offset = steps[None, :] - steps[:, None]
    half = count // 2
    exact = half // 2
    distance = offset.abs()
    scaled = torch.log(distance.clamp(min=1) / exact) / math.log(farthest / exact)
    coarse = (exact + (scaled * (half - exact)).long()).clamp(max=half - 1)
    return torch.where(distance < exact, distance, coarse) + half * (offset > 0)


def attend(x, p, bias, heads):
    q, k, v = ((x @ p[f"{name}.weight"].T).unflatten(-1, (heads, -1)) for name in "qkv")
    scores = torch.einsum("bihd,bjhd->bhij", q, k)
    probs = (scores + bias).softmax(dim=-1)
    mixed = torch.einsum("bhij,bjhd->bihd", probs, v)
    return mixed.flatten(2) @ p["o.weight"].T


def model(w, config, ids, mask):
    eps = config.layer_norm_epsilon
    x = w["shared.weight"][ids]
    table = w["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
    index = buckets(ids.shape[1], len(table), config.relative_attention_max_distance)
    bias = table[index].permute(2, 0, 1)
    bias = bias + (1.0 - mask[:, None, None, :]) * -1e9
    for i in range(config.num_layers):
        p = w.under(f"encoder.block.{i}.layer.")
        h = rms(x, p["0.layer_norm.weight"], eps)
        x = x + attend(h, p.under("0.SelfAttention."), bias, config.num_heads)
        h = rms(x, p["1.layer_norm.weight"], eps)
        h = torch.relu(h @ p["1.DenseReluDense.wi.weight"].T)
        x = x + h @ p["1.DenseReluDense.wo.weight"].T
    x = rms(x, w["encoder.final_layer_norm.weight"], eps)
    return x * mask.unsqueeze(-1)
