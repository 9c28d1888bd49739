import pytest
import torch

import shapes
from tests.tracer.real_models import BATCH_ONE, COLLIDING, score, traced


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "gpt_neox", "phi3", "bert", "mixtral"])
def test_names_predict_another_run(family, attention):
    for regime in (COLLIDING, BATCH_ONE):
        counts = score(family, regime, attention)
        assert (counts["wrong"], counts["findings"]) == (0, 0)
        assert counts["right"] > max(100, 20 * counts["unknown"])


@pytest.mark.parametrize("n_kv_heads", [2, 1])
def test_equal_widths_are_told_apart(n_kv_heads):
    trace, _, _ = traced("llama", COLLIDING | {"n_kv_heads": n_kv_heads})
    widths = {step.module: step.axes[-1] for step in trace.steps if step.module.endswith("proj")}
    assert widths["layers.0.self_attn.q_proj"] == "n_heads*d_head"
    assert widths["layers.0.self_attn.k_proj"] == "n_kv_heads*d_head"
    assert widths["layers.0.self_attn.o_proj"] == "d_model"


@pytest.mark.parametrize("past", [4, 16])
def test_a_decode_step_sees_the_cache(past):
    _, model, sizes = traced("llama", COLLIDING)
    prefill = model(torch.ones(4, past, dtype=torch.long), use_cache=True)
    keyword = "cache" if "cache" in list(prefill) else "past_key_values"  # it varies by release
    cache = prefill[keyword]
    token = torch.ones(4, 1, dtype=torch.long)
    with shapes.trace({token: "batch seq"}, sizes | {"seq": 1, "past": past}) as trace:
        output = model(token, output_attentions=True, **{keyword: cache})
    assert trace.axes(output.attentions[1]) == ("batch", "n_heads", "seq", "past+seq")
    assert trace.axes(cache.layers[1].keys) == ("batch", "n_kv_heads", "past+seq", "d_head")
    assert trace.findings == ()
