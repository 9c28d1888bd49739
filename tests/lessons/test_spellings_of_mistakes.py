"""Feedback on answers that are spelled unlike the kata's own."""

import pytest

from tests.practice.grader.helpers import grade_body, grade_edit


@pytest.mark.parametrize(
    "write",
    [
        "grad[tokens] += grad_out",
        "grad[tokens] = grad_out",
        "grad[tokens.flatten()] += grad_out.flatten(0, 1)",
    ],
)
def test_a_lost_write_is_named_however_it_is_indexed(write):
    body = f"grad = grad_out.new_zeros(vocab, grad_out.shape[-1])\n{write}\nreturn grad"
    assert grade_body("embedding_backward", body).trap == "embedding_backward/one-write-survives"


def test_a_paged_mistake_is_named_when_the_table_is_clamped():
    body = """
    keys = pool[table.clamp(min=0)].transpose(1, 2).flatten(2, 3)[:, :, : lengths.max()]
    return keys * (torch.arange(keys.shape[2]) < lengths[:, None])[:, None, :, None]
    """
    assert grade_body("paged_cache_gather", body).trap == "paged_cache_gather/multiplies-by-mask"


def test_an_item_of_a_tuple_is_called_by_its_name():
    verdict = grade_edit("attention_backward", "grad_scores.mT @ q", "grad_scores @ q")
    assert verdict.symptom.startswith("result[1] (grad_k) has the right shape")
    assert "it is right" not in verdict.symptom


@pytest.mark.parametrize(
    ("old", "new", "ending"),
    [
        ("rows.new_zeros(", "torch.zeros(", "In float32 it is right at these sizes."),
        (
            "tokens.flatten()",
            "tokens.view(-1)",
            "On contiguous tensors it is right at these sizes.",
        ),
    ],
)
def test_a_failure_that_needs_a_dtype_or_a_layout_says_so(old, new, ending):
    assert grade_edit("embedding_backward", old, new).symptom.endswith(ending)


@pytest.mark.parametrize(
    ("old", "new", "symptom"),
    [
        ("nn.Parameter(torch.zeros(d_model))", "torch.zeros(d_model)", "self.bias is not an nn."),
        (" + self.bias", "", "self.gain is the gain, but no parameter is added"),
    ],
)
def test_a_norm_without_a_bias_is_not_told_that_its_gain_is_wrong(old, new, symptom):
    assert grade_edit("layer_norm", old, new).symptom.startswith(symptom)
