"""The short cuts by which a class is cast and built must never change its verdict."""

import pytest
import torch
from torch import nn

from shapes.practice.catalogue import find_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.modules.loading import can_be_copied, copied
from shapes.practice.grader.spec import define
from tests.practice.grader.helpers import FIXING, PATIENT, grade_edit


def grade_edits(name, *edits):
    kata = find_kata(name)
    source = kata.solution
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return grade(kata, define(kata, source, "answer"), PATIENT)


def test_parameters_whose_order_of_use_depends_on_the_depth_are_cast_rightly():
    verdict = grade_edits(
        "gpt_model",
        ("in self.blocks:", "in self.in_order():"),
        (
            "class GPT(nn.Module):\n",
            """class GPT(nn.Module):
    def in_order(self):
        return [*self.blocks[-1:], *self.blocks[:-1]]
""",
        ),
    )
    assert verdict.passed


def test_a_fix_in_the_constructor_is_found():
    verdict = grade_edit(
        "attention_module", "self.n_heads = n_heads", "self.n_heads = n_heads - 1", FIXING
    )
    assert verdict.fix and "self.n_heads" in verdict.fix.text


def test_what_a_class_prints_is_shown_once_and_fails_no_example(capsys):
    made, used = "self.n_heads = n_heads", "        return "
    edits = (made, f"{made}; print('built')"), (used, f"        print(x.shape)\n{used}")
    assert grade_edits("attention_module", *edits).passed
    assert capsys.readouterr().out == "built\ntorch.Size([2, 5, 12])\n"


def holding(**attributes):
    module = nn.Sequential(nn.Linear(2, 2), nn.GELU())
    for name, value in attributes.items():
        setattr(module[0], name, value)
    return module


def test_a_copy_keeps_ties_and_shares_no_state():
    module = holding(cache=torch.zeros(2), length=0, mask=nn.Buffer(torch.ones(2)))
    module.append(module[0])
    assert can_be_copied(module)
    twin = copied(module, {})
    assert twin[0] is twin[2] and twin[0] is not module[0]
    twin[0].cache += 1
    twin[0].mask.zero_()
    twin[0].length = 5
    twin[0].register_forward_hook(pytest.fail)
    module(torch.ones(2))
    assert (module[0].cache.sum(), module[0].mask.sum(), module[0].length) == (0, 2, 0)


def test_what_a_copy_would_change_is_built_anew():
    both, hooked = torch.zeros(2, 2), holding()
    hooked.register_forward_hook(lambda *_: None)
    odd = [holding(cache=[]), holding(act=lambda x: x), holding(k=both[0], v=both[1]), hooked]
    assert not any(map(can_be_copied, odd))


NORM = """
class {name}(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.g = nn.Parameter(torch.{start}(d_model))
        self.b, self.eps = nn.Parameter(torch.zeros(d_model)), eps
    def forward(self, x):
        x = x - x.mean(-1, keepdim=True)
        return x * (x.square().mean(-1, keepdim=True) + self.eps).rsqrt() * {gain} + self.b
"""


def grade_norm(start, gain):
    kata = find_kata("layer_norm")
    source = NORM.format(name=kata.answer_name, start=start, gain=gain)
    return grade(kata, define(kata, source, "answer"), PATIENT)


def test_a_gain_must_still_start_at_one():
    assert "does not start at 1" in grade_norm("zeros", "self.g").symptom
    assert grade_norm("ones", "(1 + self.g)").failure == "values"


def grade_lora(forward, delta="(self.a @ self.b).T"):
    kata = find_kata("lora_linear")
    source = f"""
class {kata.answer_name}(nn.Module):
    def __init__(self, d_in, d_out, rank, alpha):
        super().__init__()
        self.w = nn.Parameter(torch.randn(d_out, d_in), requires_grad=False)
        self.a = nn.Parameter(torch.randn(d_in, rank))
        self.b, self.scale = nn.Parameter(torch.zeros(rank, d_out)), alpha / rank
    def delta(self):
        return self.scale * {delta}
    def forward(self, x):
        return {forward}
    def merged_weight(self):
        return self.w + self.delta()
"""
    return grade(kata, define(kata, source, "answer"), PATIENT)


@pytest.mark.parametrize(
    "forward",
    [
        "x @ self.w.T + x @ self.delta().T",
        "x @ (self.w + self.delta()).T",
        "x @ (self.delta() + self.w).T",
    ],
)
@pytest.mark.parametrize(
    "delta", ["torch.einsum('ir,ro->oi', self.a, self.b)", "(self.a @ self.b).T"]
)
def test_factors_may_be_multiplied_before_they_meet_the_input(forward, delta):
    assert grade_lora(forward, delta).passed


def test_a_gain_may_be_stored_less_one():
    assert grade_norm("zeros", "(1 + self.g)").passed
    own = NORM.format(name="Own", start="zeros", gain="(1 + self.g)")
    edits = ("self.norm_2 = nn.LayerNorm", "self.norm_2 = Own"), ("class GPT", f"{own}class GPT")
    assert grade_edits("gpt_model", *edits).passed


def test_a_weight_in_any_other_form_is_told_what_to_do():
    verdict = grade_norm("zeros", "self.g.exp()")
    assert "self.g is changed before" in verdict.guess and "store the weight" in verdict.guess


def test_fused_matrices_of_unequal_widths_are_told_what_to_do():
    both = "(y := x @ torch.cat([self.w.T, self.a], 1))"
    forward = f"{both}[..., : len(self.w)] + y[..., len(self.w) :] @ self.b * self.scale"
    assert "give each a matrix and a product of its own" in grade_lora(forward).symptom


def test_a_gain_may_meet_the_input_in_a_division():
    assert grade_norm("ones", "(self.g / (x.detach() * 0 + 1))").passed


def test_a_parameter_in_an_unusual_step_is_not_called_unused():
    verdict = grade_norm("ones", "torch.hypot(x, self.g)")
    assert not verdict.passed and "never used" not in f"{verdict.symptom} {verdict.cause}"


def grade_attention(made, qkv, mask="is_causal=True"):
    kata = find_kata("attention_module")
    source = f"""
class {kata.answer_name}(nn.Module):
    def __init__(self, d, n_heads):
        super().__init__()
        self.h, self.o = n_heads, nn.Linear(d, d)
        {made}
    def forward(self, x):
        heads = lambda y: y.unflatten(-1, (self.h, -1)).transpose(1, 2)
        seq = x.size(1)
        return self.o(F.scaled_dot_product_attention({qkv}, {mask}).transpose(1, 2).flatten(2))
"""
    return grade(kata, define(kata, source, "answer"), PATIENT)


FUSED, SPLIT = "self.w = nn.Linear(d, 3 * d)", "*heads(self.w(x)).chunk(3, -1)"


def test_keys_and_values_may_be_fused_head_by_head_beside_the_queries():
    made = "self.q, self.kv = nn.Linear(d, d), nn.Linear(d, 2 * d)"
    assert grade_attention(made, "heads(self.q(x)), *heads(self.kv(x)).chunk(2, -1)").passed


def test_the_scale_may_be_folded_into_a_transposed_matrix():
    made = "self.q, self.k, self.v = (nn.Parameter(torch.randn(d, d)) for _ in range(3))"
    weights = "self.q * (x.size(2) / self.h) ** -0.5, self.k, self.v"
    qkv = f"*(heads(x @ w.T) for w in ({weights}))"
    assert grade_attention(made, qkv, "is_causal=True, scale=1").passed


def test_a_complex_buffer_stays_complex_in_float64():
    made = f"{FUSED}; self.turn = nn.Buffer(torch.tensor(1j))"
    assert grade_attention(made, "*heads(self.w(x * self.turn.imag)).chunk(3, -1)").passed


def test_a_mask_must_reach_the_longest_stated_sequence():
    made = f"{FUSED}; self.mask = nn.Buffer(torch.ones(63, 63).tril().bool())"
    assert grade_attention(made, SPLIT, "self.mask[:seq, :seq]").example.sizes["seq"] == 64


def test_a_part_of_a_fused_matrix_is_not_taken_for_the_whole():
    qkv = "(y := heads(self.w(x)).chunk(3, -1))[0].detach(), *y[1:]"
    assert "reaches self.w.weight (its w_q part)" in grade_attention(FUSED, qkv).symptom


def test_a_lazy_layer_is_told_what_to_do():
    verdict = grade_attention("self.w = nn.LazyLinear(3 * d)", SPLIT)
    assert "Give it its sizes" in verdict.symptom and not verdict.citations


def test_a_tied_table_may_be_stored_as_the_head_reads_it():
    verdict = grade_edits(
        "gpt_model",
        ("nn.Embedding(vocab, d_model)", "nn.Parameter(torch.randn(d_model, vocab))"),
        ("self.embedding(tokens)", "self.embedding.T[tokens]"),
        ("self.embedding.weight.T", "self.embedding"),
    )
    assert verdict.passed
