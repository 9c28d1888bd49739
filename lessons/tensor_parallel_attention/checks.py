import torch.nn.functional as F
from shapes.lessons.heads import projections

from shapes.practice.grader.checks import Checks


def inputs(
    draw, batch=5, seq=7, d_model=8, n_kv_heads=4, group=3, d_head=6, n_devices=2, place=0.99
):
    n_heads = n_kv_heads * group
    draw.require(n_heads % n_devices == 0)
    draw.require(n_kv_heads % n_devices == 0 or n_devices % n_kv_heads == 0)
    return {
        "x": draw.normal(batch, seq, d_model),
        **projections(draw, d_model, n_heads * d_head, n_kv_heads * d_head),
        "n_heads": n_heads,
        "n_kv_heads": n_kv_heads,
        "device": int(place * n_devices),
        "n_devices": n_devices,
    }


def reference(x, w_q, w_k, w_v, w_o, n_heads, n_kv_heads, device, n_devices):
    queries, outputs = (x @ w_q).chunk(n_heads, dim=-1), w_o.chunk(n_heads)
    keys, values = ((x @ w).chunk(n_kv_heads, dim=-1) for w in (w_k, w_v))
    result = 0
    for head in range(n_heads):
        if head * n_devices // n_heads == device:
            shared = head * n_kv_heads // n_heads
            out = F.scaled_dot_product_attention(
                queries[head], keys[shared], values[shared], is_causal=True
            )
            result = result + out @ outputs[head]
    return result


CHECKS = Checks(
    inputs,
    reference,
    cases=[
        {"place": 0.0},
        # More devices than key heads.
        {"n_kv_heads": 2, "group": 4, "n_devices": 4, "place": 0.25},
        {"n_kv_heads": 2, "group": 3, "n_devices": 6, "place": 0.5},
    ],
)
