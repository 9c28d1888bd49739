"""BERT on right-padded rows, time-major, with the heads folded into the batch for bmm."""

import torch
import torch.nn.functional as F


def linear(x, w, name):
    return F.linear(x, w[name + ".weight"], w[name + ".bias"])


def norm(x, w, name, eps):
    return F.layer_norm(x, x.shape[-1:], w[name + ".weight"], w[name + ".bias"], eps)


def attention(x, w, at, bias, heads):
    seq, batch, width = x.shape
    size = width // heads

    def fold(t):
        return t.reshape(seq, batch * heads, size).transpose(0, 1)

    q = fold(linear(x, w, at + "self.query")) * size**-0.5
    k = fold(linear(x, w, at + "self.key"))
    v = fold(linear(x, w, at + "self.value"))
    scores = torch.baddbmm(bias, q, k.transpose(1, 2))
    probs = torch.softmax(scores, dim=2)
    mixed = torch.bmm(probs, v).transpose(0, 1).reshape(seq, batch, width)
    return linear(mixed, w, at + "output.dense")


def model(w, config, ids, mask):
    eps, heads = config.layer_norm_eps, config.num_attention_heads
    table = w.under("embeddings.")
    x = F.embedding(ids.T, table["word_embeddings.weight"])
    x = x + table["position_embeddings.weight"][: ids.shape[1], None]
    x = x + table["token_type_embeddings.weight"][0]
    x = norm(x, table, "LayerNorm", eps)
    blocked = (1 - mask.to(x.dtype)) * -1e9
    bias = blocked.repeat_interleave(heads, dim=0)[:, None, :]
    for i in range(config.num_hidden_layers):
        at = f"encoder.layer.{i}."
        attended = attention(x, w, at + "attention.", bias, heads)
        x = norm(x + attended, w, at + "attention.output.LayerNorm", eps)
        inner = F.gelu(linear(x, w, at + "intermediate.dense"))
        x = norm(x + linear(inner, w, at + "output.dense"), w, at + "output.LayerNorm", eps)
    return x.transpose(0, 1) * mask[..., None]
