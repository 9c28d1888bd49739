import pickle

import pytest
import torch

from shapes.practice.catalogue import find_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.spec import load_spec
from tests.practice.grader.helpers import cited, grade_body, grade_edit

MHA = "multi_head_attention"
SPLIT = "x.unflatten(-1, (n_heads, -1)).transpose(1, 2)"


def test_the_cases_cover_what_hides_bugs():
    spec = load_spec(find_kata(MHA))
    sizes = [case.sizes for case in spec.cases]
    assert any(len(set(each.values())) == len(each) for each in sizes)
    assert any(len(set(each.values())) == 1 for each in sizes)
    assert {each["batch"] == 1 for each in sizes} == {True, False}
    assert {each["n_heads"] * each["d_head"] == each["d_model"] for each in sizes} == {True, False}
    inputs = [case.build(spec.inputs)["x"] for case in spec.cases]
    assert {x.dtype for x in inputs} == {torch.float32, torch.float64}
    assert {x.is_contiguous() for x in inputs} == {True, False}


@pytest.mark.parametrize(
    ("result", "failure", "symptom"),
    [
        ("None", "type", "is None, not a tensor"),
        (f"({SPLIT},)", "type", "a sequence of 1"),
        (f"{SPLIT}.numpy()", "type", "ndarray"),
        (f"{SPLIT}.to_sparse()", "type", "not an ordinary dense tensor"),
        (f"{SPLIT}.to('meta')", "type", "on the device meta"),
        ("torch.nested.nested_tensor([x[0]])", "type", "not an ordinary dense tensor"),
        ("x[:0]", "shape", "has shape (0,"),
        (f"{SPLIT}.squeeze(0)", "shape", "has shape"),
        (f"{SPLIT}.float()", "dtype", "float32, not float64"),
        (f"{SPLIT}.cfloat()", "dtype", "complex64"),
        (f"{SPLIT} * 1.001", "values", "right shape"),
        (f"{SPLIT} * torch.nan", "values", "all NaN"),
        (f"{SPLIT} + torch.inf", "values", "all infinite"),
        (f"{SPLIT}.detach()", "gradients", "no gradient reaches x"),
        (f"2 * {SPLIT} - {SPLIT}.detach()", "gradients", "gradient of x is wrong"),
        (f"({SPLIT}.clone(), x.zero_())[0]", "changed-input", "argument x"),
        (f"({SPLIT}.clone(), x.data.zero_())[0]", "changed-input", "argument x"),
        (f"({SPLIT}, x.unsqueeze_(0))[0]", "changed-input", "argument x"),
        ("missing", "error", "NameError"),
        ("__import__('sys').exit()", "error", "sys.exit"),
        ("x.long().softmax(0)", "error", "not implemented for"),
        (f"(x.view(-1), {SPLIT})[1]", "error", "view size"),
    ],
)
def test_each_kind_of_failure_is_seen_and_cited(result, failure, symptom):
    verdict = grade_body("split_heads", f"return {result}")
    assert (verdict.passed, verdict.failure) == (False, failure)
    assert symptom in verdict.symptom
    assert cited(verdict)[0] == f"return {result}"
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_an_untouched_starter_is_unfinished():
    assert grade_body("split_heads", "raise NotImplementedError").failure == "unfinished"


def test_a_known_mistake_is_recognised_in_another_spelling():
    verdict = grade_body(
        "split_heads", "return einops.rearrange(x, 'b t (d h) -> b h t d', h=n_heads)"
    )
    assert verdict.trap == "split_heads/heads-inner"


@pytest.mark.parametrize("scale", ["seq**0.5", "2", "(d_head + 1) ** 0.5"])
def test_an_unlisted_mistake_borrows_no_diagnosis(scale):
    verdict = grade_edit(MHA, "d_head**0.5", scale)
    assert (verdict.failure, verdict.trap) == ("values", None)
    assert "softmax() are right but for a constant factor" in verdict.cause
    assert "factor" in verdict.difference.text
    assert scale in cited(verdict)[0]


def test_a_result_of_nothing_but_nan_is_no_evidence_of_a_cause():
    ones = "torch.ones(scores.shape[-2:], dtype=scores.dtype)"
    by_product = grade_body(
        "causal_mask", f"return (scores + {ones}.triu(1) * -torch.inf).softmax(-1)"
    )
    assert by_product.trap == "causal_mask/zero-times-infinity"
    all_blocked = grade_body("causal_mask", "return (scores - torch.inf).softmax(-1)")
    assert (all_blocked.passed, all_blocked.cause) == (False, None)


def test_an_error_on_one_input_does_not_hide_a_known_mistake():
    body = "return x.view(-1).view(len(x), n_heads, x.shape[1], -1)"
    assert grade_body("split_heads", body).trap == "split_heads/direct-view"


def test_two_mistakes_together_get_neither_diagnosis_and_the_first_line():
    verdict = grade_edit(MHA, "q @ k.mT / d_head**0.5", "k @ q.mT")
    assert verdict.cause is None
    assert "scores = k @ q.mT" in cited(verdict)[:2]


def test_the_example_is_the_smallest_and_names_its_axes():
    example = grade_body("split_heads", "return x.reshape(len(x), n_heads, x.shape[1], -1)").example
    assert example.sizes == {"batch": 1, "seq": 2, "n_heads": 2, "d_head": 1}
    assert example.arguments[0].axes == ("batch", "seq", "n_heads*d_head")
    assert example.want.axes == ("batch", "n_heads", "seq", "d_head")
    assert example.have.text != example.want.text


def test_a_wrong_shape_is_given_in_names():
    example = grade_body("split_heads", "return x.unflatten(-1, (n_heads, -1))").example
    assert example.have.axes == ("batch", "seq", "n_heads", "d_head")


def test_the_example_keeps_what_the_failure_needs():
    strided = grade_body("split_heads", f"return (x.view(-1), {SPLIT})[1]").example
    assert "strides" in strided.arguments[0].remark
    wide = grade_body("split_heads", f"return {SPLIT}.float()").example
    assert wide.arguments[0].remark == "float64"


def test_a_tracer_finding_comes_with_a_failure_but_never_makes_one():
    scramble = "y = x.reshape(len(x), n_heads, x.shape[1], -1)\n"
    wrong = grade_body("split_heads", f"{scramble}return 2 * y")
    assert wrong.cause is None
    assert wrong.findings[0].locations[0] == wrong.locations[0]
    undone = "y.contiguous().view(x.shape).unflatten(-1, (n_heads, -1)).transpose(1, 2)"
    assert grade_body("split_heads", f"{scramble}return {undone}").passed


def test_the_callers_settings_neither_matter_nor_change():
    kata = find_kata("split_heads")

    def answer(x, n_heads):
        return x.unflatten(-1, (n_heads, -1)).transpose(1, 2) + 0 * torch.rand(())

    state = torch.get_rng_state()
    with torch.inference_mode():
        assert grade(kata, answer).passed
        assert not grade(kata, lambda x, n_heads: answer(x, n_heads).detach()).passed
    assert torch.equal(state, torch.get_rng_state())


def test_an_answer_that_turns_gradients_off_does_not_spoil_the_next():
    verdict = grade_body(
        "merge_heads", "torch.set_grad_enabled(False)\nreturn x.transpose(1, 2).flatten(2)"
    )
    assert verdict.failure == "gradients"
    assert grade_body("merge_heads", "return x.transpose(1, 2).flatten(2)").passed


def test_prints_are_shown_once(capsys):
    grade_body("split_heads", "print('here')\nreturn x")
    assert capsys.readouterr().out == "here\n"
