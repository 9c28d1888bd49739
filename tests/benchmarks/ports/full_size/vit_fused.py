"""ViT with patches cut by reshape, one fused QKV matmul and fused attention."""

import torch
import torch.nn.functional as F


def norm(x, p, eps):
    return F.layer_norm(x, x.shape[-1:], p["weight"], p["bias"], eps)


def embed(w, pixels, side):
    batch, colours, height, width = pixels.shape
    grid = pixels.reshape(batch, colours, height // side, side, width // side, side)
    patches = grid.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
    kernel = w["patch_embeddings.projection.weight"].flatten(1)
    tokens = patches @ kernel.T + w["patch_embeddings.projection.bias"]
    tokens = torch.cat([w["cls_token"].expand(batch, -1, -1), tokens], dim=1)
    return tokens + w["position_embeddings"]


def attention(x, p, heads):
    weight = torch.cat([p[f"{n}_proj.weight"] for n in "qkv"])
    bias = torch.cat([p[f"{n}_proj.bias"] for n in "qkv"])
    packed = F.linear(x, weight, bias).unflatten(-1, (3, heads, -1))
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(q, k, v)
    merged = mixed.transpose(1, 2).flatten(2)
    return F.linear(merged, p["o_proj.weight"], p["o_proj.bias"])


def mlp(x, p):
    hidden = F.gelu(F.linear(x, p["fc1.weight"], p["fc1.bias"]))
    return F.linear(hidden, p["fc2.weight"], p["fc2.bias"])


def model(w, config, pixels):
    eps = config.layer_norm_eps
    x = embed(w.under("embeddings."), pixels, config.patch_size)
    for i in range(config.num_hidden_layers):
        at = f"layers.{i}."
        h = norm(x, w.under(at + "layernorm_before."), eps)
        x = x + attention(h, w.under(at + "attention."), config.num_attention_heads)
        h = norm(x, w.under(at + "layernorm_after."), eps)
        x = x + mlp(h, w.under(at + "mlp."))
    return norm(x, w.under("layernorm."), eps)
