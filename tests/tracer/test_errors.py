import runpy

import pytest
import torch
import torch.nn.functional as F

import shapes
from tests.tracer.programs import DISTINCT, run

X = "batch seq d_model"
HEADS = "batch n_heads seq d_head"
KV = "batch n_kv_heads seq d_head"


def keys_not_transposed(q=HEADS, k=HEADS):
    return q @ k


def heads_not_repeated(q=HEADS, k=KV):
    return torch.matmul(q, k.transpose(-2, -1))


def heads_not_repeated_in_sdpa(q=HEADS, k=KV):
    return F.scaled_dot_product_attention(q, k, k)


def heads_not_merged(q=HEADS, w="weight: d_model d_model"):
    return F.linear(q, w)


def bmm_on_four_axes(q=HEADS):
    return torch.bmm(q, q.mT)


def mask_not_unsqueezed(q=HEADS, keep="bool: batch seq"):
    return (q @ q.mT).masked_fill(~keep, 0)


def mask_not_folded(q=HEADS, keep="bool: batch 1 seq"):
    q = q.flatten(0, 1)
    return q @ q.mT + keep


def no_keepdim(x=X):
    mean = x.mean(-1)
    return x - mean


def wrong_head_count(n_heads, d_head, k="batch seq n_kv_heads*d_head"):
    return k.view(len(k), k.shape[1], n_heads, d_head)


def wrong_head_count_in_reshape(n_heads, d_head, k="batch seq n_kv_heads*d_head"):
    return k.reshape(len(k), k.shape[1], n_heads, d_head)


def view_after_transpose(q=HEADS):
    out = q.transpose(1, 2)
    out = out * 2
    return out.view(len(q), q.shape[2], -1)


def cache_joined_on_heads(q=HEADS, cache="batch n_heads past d_head"):
    return torch.cat([cache, q], dim=1)


def einsum_letters_swapped(q=HEADS):
    return torch.einsum("bhqd,bkhd->bhqk", q, q)


def classes_last(logits="batch seq vocab", targets="int: batch seq"):
    return F.cross_entropy(logits, targets)


def axis_is_gone(x=X):
    return x.mean(1).softmax(2)


def classes_last_in_a_module(logits="batch seq vocab", targets="int: batch seq"):
    criterion = torch.nn.CrossEntropyLoss()
    return criterion(logits, targets)


def every_axis_reversed(x=X):
    return x @ x.permute(2, 1, 0)


def cache_written_tokens_first(q=HEADS):
    q.clone()[:, :, :] = q.transpose(1, 2)


def convolution_over_the_tokens(d_model, x=X):
    return torch.nn.Conv1d(d_model, 4, 3)(x)


def index_too_large(x=X):
    return x[:, 99]


@pytest.mark.parametrize(
    ("program", "check", "phrases"),
    [
        (keys_not_transposed, "matmul-error", ["d_head = 8", "seq = 10", "two axes of k"]),
        (heads_not_repeated, "matmul-error", ["n_kv_heads = 3", "repeat_interleave(2)"]),
        (heads_not_repeated_in_sdpa, "matmul-error", ["n_kv_heads = 3", "enable_gqa"]),
        (heads_not_merged, "matmul-error", ["d_head = 8", "Merge the heads"]),
        (bmm_on_four_axes, "matmul-error", ["3 axes", "batch n_heads d_head seq"]),
        (mask_not_unsqueezed, "broadcast-error", ["batch = 2", "[:, None, None, :]"]),
        (mask_not_folded, "broadcast-error", ["batch*n_heads = 12", "repeat_interleave(6)"]),
        (no_keepdim, "broadcast-error", ["d_model = 48", "keepdim=True", "mean = x.mean(-1)"]),
        (wrong_head_count, "view-size", ["n_kv_heads*d_head = 24", "[2, 10, 6, 8]"]),
        (wrong_head_count_in_reshape, "view-size", ["n_kv_heads*d_head = 24", "[2, 10, 6, 8]"]),
        (view_after_transpose, "view-not-contiguous", ["out = q.transpose(1, 2)", "reshape"]),
        (cache_joined_on_heads, "cat-error", ["past = 7", "dim=2"]),
        (einsum_letters_swapped, "einsum-error", ["index h", "n_heads = 6", "seq = 10"]),
        (classes_last, "class-axis-error", ["seq = 10", "flatten"]),
        (classes_last_in_a_module, "class-axis-error", ["seq = 10", "flatten"]),
        (every_axis_reversed, "matmul-error", ["d_model = 48", "seq = 10"]),
        (cache_written_tokens_first, "broadcast-error", ["n_heads = 6"]),
        (convolution_over_the_tokens, "layer-width-error", ["axis 1", "seq = 10"]),
        (axis_is_gone, "axis-out-of-range", ["no axis 2", "batch d_model"]),
        (index_too_large, "raised", ["batch seq d_model", "out of bounds"]),
    ],
)
def test_an_error_is_explained_in_axis_names(program, check, phrases):
    trace, _ = run(program, DISTINCT, raises=(RuntimeError, IndexError))
    (finding,) = trace.findings
    assert (finding.check, finding.severity) == (check, "error")
    assert [phrase for phrase in phrases if phrase not in finding.message] == []
    assert finding.locations[0] == (__file__, max(line for *_, line in program.__code__.co_lines()))


def test_the_same_exception_comes_through_with_a_note_and_the_steps_before_it():
    x = torch.randn(2, 5, 12)
    with pytest.raises(RuntimeError) as plain:
        x.relu() @ x
    with pytest.raises(RuntimeError) as traced, shapes.trace({x: X}) as trace:
        x.relu() @ x
    assert str(traced.value) == str(plain.value)
    assert trace.findings[0].message in traced.value.__notes__[0]
    assert trace.steps[0].op == "relu"
    assert "x.relu() @ x" in str(trace)


def test_an_error_that_a_silent_mistake_caused_is_one_finding():
    def program(x="batch seq 1"):
        scores = x.squeeze()
        return scores.softmax(1)

    (finding,) = run(program, DISTINCT | {"batch": 1}, raises=(IndexError,))[0].findings
    first = program.__code__.co_firstlineno
    assert finding.check == "bare-squeeze"
    assert [place.line - first for place in finding.locations] == [1, 2]


def test_errors_that_are_not_about_tensors_get_no_note():
    x = torch.randn(2)
    with pytest.raises(ValueError, match="mine") as caught, shapes.trace({x: "batch"}) as trace:
        raise ValueError("mine", x + 1)
    assert not hasattr(caught.value, "__notes__")
    assert trace.findings == ()


def test_an_error_that_the_code_handles_is_no_finding():
    x = torch.randn(2, 3).T
    with shapes.trace({x: "seq batch"}) as trace:
        try:
            x.view(-1)
        except RuntimeError:
            x.reshape(-1)
    assert trace.findings == ()


def test_a_line_of_another_file_is_named_with_its_file(tmp_path):
    helper = tmp_path / "heads.py"
    helper.write_text("def swap(x):\n    return x.transpose(0, 1)\n")
    x, swap = torch.randn(2, 3, 4), runpy.run_path(str(helper))["swap"]
    with pytest.raises(RuntimeError), shapes.trace({x: X}) as trace:
        swap(x).view(-1)
    assert "Line 2 of heads.py made it so" in " ".join(trace.findings[-1].message.split())


def test_what_an_einsum_makes_inside_is_no_operand():
    x, w = torch.randn(2, 3, 4), torch.randn(2, 4, 5).double()
    with pytest.raises(RuntimeError), shapes.trace({x: X}) as trace:
        torch.einsum("btd,bde->bte", x, w)
    assert "dtypes" in trace.findings[-1].message
    assert "a scalar" not in trace.findings[-1].message
