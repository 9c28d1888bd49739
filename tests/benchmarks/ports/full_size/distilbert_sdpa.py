"""DistilBERT with a fused QKV projection and scaled_dot_product_attention."""

import torch
import torch.nn.functional as F


def norm(x, p):
    return F.layer_norm(x, x.shape[-1:], p["weight"], p["bias"], eps=1e-12)


def dense(x, p):
    return F.linear(x, p["weight"], p["bias"])


def attend(x, p, keep, heads):
    batch, length, width = x.shape
    weight = torch.cat([p[f"{name}_lin.weight"] for name in "qkv"])
    bias = torch.cat([p["q_lin.bias"], p["k_lin.bias"], p["v_lin.bias"]])
    fused = F.linear(x, weight, bias).view(batch, length, 3, heads, -1)
    q, k, v = fused.permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=keep)
    merged = mixed.transpose(1, 2).reshape(batch, length, width)
    return dense(merged, p.under("out_lin."))


def model(w, config, ids, mask):
    e = w.under("embeddings.")
    places = e["position_embeddings.weight"][: ids.shape[1]]
    x = F.embedding(ids, e["word_embeddings.weight"]) + places
    x = norm(x, e.under("LayerNorm."))
    keep = mask.bool()[:, None, None, :]
    for i in range(config.n_layers):
        p = w.under(f"transformer.layer.{i}.")
        attended = attend(x, p.under("attention."), keep, config.n_heads)
        x = norm(x + attended, p.under("sa_layer_norm."))
        h = F.gelu(dense(x, p.under("ffn.lin1.")))
        x = norm(x + dense(h, p.under("ffn.lin2.")), p.under("output_layer_norm."))
    return x * mask[:, :, None]
