"""One line each, at sizes that all collide and at batch one, where only structure gives names."""

import einops
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import shapes

COLLIDING = {"batch": 4, "seq": 4, "past": 4, "n_heads": 4, "d_head": 4, "n_kv_heads": 2}
BATCH_ONE = {"batch": 1, "seq": 5, "past": 7, "n_heads": 4, "d_head": 6, "n_kv_heads": 2}
INPUTS = {
    "x": "batch seq d_model",
    "q": "batch n_heads seq d_head",
    "k": "batch n_kv_heads seq d_head",
    "cache": "batch n_heads past d_head",
    "packed": "batch seq n_heads*3*d_head",
    "ids": "batch seq",
}
CASES = {
    "x.view(batch, seq, n_heads, -1)": "batch seq n_heads d_head",
    "x.view(batch, seq, -1, 2)": "batch seq d_model/2 2",
    "x.view(-1, d_model).view(batch, seq, -1)": "batch seq d_model",
    "q.transpose(0, 1).flatten(0, 1)": "n_heads*batch seq d_head",
    "q.permute(0, 2, 1, 3).reshape(batch, seq, -1)": "batch seq n_heads*d_head",
    "packed.view(batch, seq, n_heads, 3, d_head)[:, :, :, 0]": "batch seq n_heads d_head",
    "packed.chunk(n_heads, -1)[1]": "batch seq 3*d_head",
    "x[None, ..., None]": "1 batch seq d_model 1",
    "x[:, -1]": "batch d_model",
    "x[:, 1:]": "batch seq-1 d_model",
    "x[:, :-1]": "batch seq-1 d_model",
    "q[..., ::2]": "batch n_heads seq d_head/2",
    "q.chunk(2, -1)[0]": "batch n_heads seq d_head/2",
    "x[torch.arange(batch), ids[:, 0]]": "batch d_model",
    "x[:, ids[0]]": "batch seq d_model",
    "x.gather(1, ids[..., None].expand(-1, -1, d_model))": "batch seq d_model",
    "F.embedding(ids, x[0])": "batch seq d_model",
    "torch.cat([cache, q], 2)": "batch n_heads past+seq d_head",
    "torch.cat([x, x + 1], -1)": "batch seq 2*d_model",
    "torch.stack([x, -x])": "2 batch seq d_model",
    "F.pad(x, (0, 0, 1, 0))": "batch seq+1 d_model",
    "k.repeat_interleave(2, 1) + q": "batch n_heads seq d_head",
    "q.repeat(1, 1, 2, 1)": "batch n_heads 2*seq d_head",
    "x.mean(1, keepdim=True)": "batch 1 d_model",
    "x.max(1).indices": "batch d_model",
    "F.layer_norm(x, (d_model,))": "batch seq d_model",
    "F.rms_norm(x, (d_model,))": "batch seq d_model",
    "F.group_norm(x.mT, 2)": "batch d_model seq",
    "q @ cache.mT": "batch n_heads seq past",
    "x @ x[0, 0]": "batch seq",
    "torch.einsum('bhqd,bhkd->qbkh', q, cache)": "seq batch past n_heads",
    "torch.einsum('...d,...d', q, q)": "batch n_heads seq",
    "einops.rearrange(x, 'b t (h d) -> (b h) t d', h=n_heads)": "batch*n_heads seq d_head",
    "einops.reduce(q, 'b h t d -> t b', 'mean')": "seq batch",
    "q.as_strided(q.mT.shape, q.mT.stride())": "batch n_heads d_head seq",
    "F.scaled_dot_product_attention(q, k, k, enable_gqa=True)": "batch n_heads seq d_head",
    "F.scaled_dot_product_attention(q, cache, cache, dropout_p=0.1)": "batch n_heads seq d_head",
    "x.clone().transpose_(0, 2).mul_(2)": "d_model seq batch",
    "x.new_zeros(batch, seq, d_model) + x": "batch seq d_model",
    "nn.Linear(d_model, 3 * d_model)(x)": "batch seq 3*d_model",
    "nn.MultiheadAttention(d_model, n_heads, batch_first=True)(x, x, x)[0]": "batch seq d_model",
    "nn.MultiheadAttention(d_model, n_heads, batch_first=True)"
    "(x, x, x, average_attn_weights=False)[1]": "batch n_heads seq seq",
    "F.avg_pool1d(q.flatten(0, 1), 2)": "batch*n_heads seq d_head/2",
    "F.pixel_unshuffle(F.pixel_shuffle(q.repeat(1, 4, 1, 1), 2), 2)[:, 0]": "batch seq d_head",
    "F.grid_sample(q, cache[..., :2], align_corners=True)": "batch n_heads n_heads past",
    "F.cross_entropy(x.mT, ids, reduction='none')": "batch seq",
}


def traced(source, sizes):
    sizes = sizes | {"d_model": sizes["n_heads"] * sizes["d_head"]}
    tensors = {
        name: torch.randn([eval(word, {}, sizes) for word in axes.split()])
        for name, axes in INPUTS.items()
    }
    tensors["ids"] = (tensors["ids"] > 0).long()
    scope = {"torch": torch, "F": F, "nn": nn, "einops": einops, **sizes, **tensors}
    with shapes.trace({tensors[name]: axes for name, axes in INPUTS.items()}, sizes) as trace:
        result = eval(source, scope)
    return trace, result


@pytest.mark.parametrize("source", CASES)
def test_axes(source):
    for sizes in (COLLIDING, BATCH_ONE):
        for mode in (torch.enable_grad, torch.inference_mode):
            with mode():
                trace, result = traced(source, sizes)
            assert " ".join(trace.axes(result)) == CASES[source], (sizes, mode)


@pytest.mark.parametrize(
    "source", ["torch.zeros(5)", "nn.Linear(d_model, 11)(x)", "x[ids > 0].T", "torch.fft.fft(x)"]
)
def test_an_axis_that_nothing_names_is_unknown(source):
    trace, result = traced(source, BATCH_ONE)
    assert trace.axes(result)[-1] == f"?{result.shape[-1]}"


def test_an_op_without_a_rule_is_listed_and_later_ops_can_name_its_axes():
    trace, (unknown, _) = traced("(y := torch.fft.fft(x).real), y + x", COLLIDING)
    assert trace.axes(unknown) == ("batch", "seq", "d_model")
    assert "_fft_r2c" in str(trace)


@pytest.mark.parametrize(
    ("source", "kind", "copied", "flops"),
    [
        ("q.transpose(1, 2)", "view", 0, 0),
        ("x.reshape(-1)", "view", 0, 0),
        ("x.expand(3, -1, -1)", "view", 0, 0),
        ("q.mT.reshape(-1)", "copy", 4 * 120, 0),
        ("x.to(torch.float64)", "copy", 8 * 120, 0),
        ("torch.cat([q, q])", "copy", 4 * 240, 0),
        ("x.relu()", "math", 0, 0),
        ("q @ cache.mT", "math", 0, 2 * 120 * 7),
        ("torch.einsum('bhqd,bhkd->bhqk', q, cache)", "math", 0, 2 * 120 * 7),
        ("q.view(1, 2, 2, 5, 6) @ k[:, :, None].mT", "math", 4 * 120, 2 * 120 * 5),
        ("F.scaled_dot_product_attention(q, cache, cache)", "math", 0, 4 * 120 * 7),
    ],
)
def test_kind_and_cost(source, kind, copied, flops):
    step = traced(source, BATCH_ONE)[0].steps[-1]
    assert (step.kind, step.bytes_copied, step.flops) == (kind, copied, flops)


@pytest.mark.parametrize(
    "source",
    ["(q @ q.mT).softmax(-1) @ q", "(q @ q.mT).softmax(-2).mT @ q"],
    ids=["rows", "columns"],
)
def test_the_keys_are_the_axis_that_is_averaged(source):
    steps = traced(source, COLLIDING)[0].steps
    sides = ("seq(q)", "seq(k)") if "softmax(-1)" in source else ("seq(k)", "seq(q)")
    assert steps[1].outputs[0].labels == ("batch", "n_heads", *sides)
    assert (steps[1].sums_over, steps[1].batched_over) == (("d_head",), ("batch", "n_heads"))
    assert steps[-1].sums_over == ("seq(k)",)


def test_a_count_of_tokens_is_not_taken_for_whole_samples():
    x = torch.randn(3, 5, 4)
    with shapes.trace({x: "batch seq d_model"}) as trace:
        first, _ = pieces = x.flatten(0, 1).split([5, 10])
        whole = torch.cat(pieces)
    assert trace.axes(first)[0] != "seq" and trace.axes(whole)[0] == "batch*seq"
