"""What is said of an answer that behaves like no listed one."""

import pytest

import shapes
from shapes.common.usercode import load_file
from shapes.practice.catalogue import find_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.judging import cases_to_study
from shapes.practice.grader.spec import define, load_spec
from shapes.render.console import plain_text
from shapes.render.verdict import verdict_view
from tests.practice.grader.helpers import FIXING, cited, grade_body, grade_edit

MHA = "multi_head_attention"
LOOPS = """
def merge_heads(x):
    rows = [[[x[b, h, t, d] for h in range(x.shape[1]) for d in range(x.shape[3])]
             for t in range(x.shape[2])] for b in range(len(x))]
    return torch.stack([torch.stack([torch.stack([n.clone().clone().clone().clone().clone()
        for n in row]) for row in sequence]) for sequence in rows])
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("x @ w_v", "x @ w_k", "with w_k in place of w_v."),
        ("    batch, seq", "    w_k, w_v = w_v, w_k\n    batch, seq", "w_k and w_v swapped"),
        ("merged @ w_o", "merged @ w_o.T", "w_o is used transposed"),
        ("x @ w_k", "x @ torch.nn.Parameter(w_k)", "cut off from w_k"),
        ("return merged", "out = merged", "without a return statement"),
    ],
)
def test_a_cause_that_is_certain_is_named(old, new, cause):
    assert cause in grade_edit(MHA, old, new).cause


def test_a_dropped_result_is_a_cause_but_a_printed_one_is_not():
    dropped = "scores.masked_fill(~mask[:, None, None], -torch.inf)\nreturn scores.softmax(-1)"
    verdict = grade_body("padding_mask", dropped)
    assert "not kept" in verdict.cause and cited(verdict)[0].startswith("scores.masked_fill")
    printed = grade_body("merge_heads", "print(x.sum())\nreturn x.transpose(1, 2).flatten(2) + 1")
    assert printed.cause is None and "print(x.sum())" not in cited(printed)


def test_the_example_is_never_single_numbers():
    example = grade_body("merge_heads", "return x.transpose(1, 2).flatten(2) + 1").example
    assert example.fails_at_size_one and set(example.sizes.values()) == {2}
    assert example.have.axes == example.want.axes


def test_two_errors_on_one_line_are_not_confused():
    verdict = grade_body("single_head_attention", "return q @ k.T / undefined")
    assert "RuntimeError" in verdict.symptom


def test_an_error_is_quoted_at_distinct_sizes():
    symptom = grade_edit(MHA, "w_q.shape[1]", "x.shape[-1]").symptom
    assert "[2, 5, 3, 2]" in symptom and "batch=2, seq=5, n_heads=3" in symptom


def test_a_global_that_a_local_hides_is_not_cited():
    kata = find_kata("merge_heads")
    source = "n = 1\ndef merge_heads(x):\n    for n in [7]:\n        return x.view(n, 11)"
    assert "n = 1" not in cited(grade(kata, define(kata, source, "answer")))


def test_an_answer_that_loops_over_entries_is_studied_on_small_inputs():
    kata = find_kata("merge_heads")
    answer = define(kata, LOOPS, "answer")
    assert max(max(c.sizes.values()) for c in cases_to_study(load_spec(kata), answer)) == 2
    assert grade(kata, answer).passed
    detached = define(kata, LOOPS.replace("n.clone()", "n.detach()"), "answer")
    assert grade(kata, detached).failure == "gradients"


def test_a_listed_cause_is_not_lent_by_a_coincidence_of_settings():
    squared = grade_edit("apply_rope", "theta**-exponents", "(theta * theta) ** -exponents")
    assert not squared.passed and squared.cause is None
    assert "theta" in grade_edit("apply_rope", "theta**-exponents", "1e4**-exponents").cause


def test_a_fix_is_found_and_never_shown():
    verdict = grade_edit("chunked_prefill", "kv_seq - q_seq", "q_seq - kv_seq", FIXING)
    assert cited(verdict)[0] == "past = q_seq - kv_seq"
    assert "past = kv_seq - q_seq" in verdict.fix.text
    assert "kv_seq - q_seq" not in plain_text(verdict_view(verdict))


def test_a_leak_is_put_into_words():
    assert "sees the future" in grade_edit(MHA, ".tril()", ".tril(2)").leak
    assert grade_edit(MHA, "d_head**0.5", "3").leak is None


def test_a_score_of_exactly_zero_is_among_the_inputs():
    verdict = grade_edit("causal_mask", "~allowed", "scores.tril() == 0")
    assert verdict.failure == "values"


def test_the_statements_example_is_among_the_inputs():
    kata = find_kata("split_heads")
    spec = load_spec(kata)
    shape = spec.examples[0].build(spec.inputs)["x"].shape
    is_example = f"x.shape == {tuple(shape)} and x.equal(x.round())"
    body = f"return x.unflatten(-1, (n_heads, -1)).transpose(1, 2) + int({is_example})"
    assert grade_body("split_heads", body).example.is_stated


@pytest.mark.parametrize("comment", [b"\x1b[2J", b"caf\xe9"], ids=["escape", "latin-1"])
def test_a_cited_line_is_shown_whatever_its_bytes(tmp_path, comment):
    file = tmp_path / "answer.py"
    file.write_bytes(b"def merge_heads(x):\n    return x.flatten(9)  # " + comment + b"\n")
    text = str(shapes.check("merge_heads", load_file(file).merge_heads))
    assert "answer.py:2  return x.flatten(9)" in text and "\x1b" not in text
