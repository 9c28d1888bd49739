import pytest

from shapes.practice.grader.grading import grade
from shapes.practice.grader.spec import define
from tests.practice.grader.helpers import PATIENT, cited, grade_body, grade_edit
from tests.practice.grader.styles import read_styles

MHA = "multi_head_attention"


@pytest.mark.parametrize(
    ("old", "new", "seen"),
    [
        ("x @ w_k", "x @ w_q", "w_q in place of w_k"),
        ("d_head**0.5", "3", "constant factor"),
        ("softmax(dim=-1)", "softmax(dim=0)", "with another dim here"),
        (".tril()", ".tril(2)", "with another diagonal here"),
        ("scores = scores.masked_fill(~", "scores.masked_fill(~", "which is not kept"),
        (
            "w_v).view(batch, seq, n_heads, d_head)",
            "w_v).view(seq, batch, n_heads, d_head).transpose(0, 1)",
            "cuts across",
        ),
        ("weights @ v", "weights.detach() @ v", "gradient stops"),
        ("weights @ v", "weights.mul_(1) @ v", "in place"),
        ("weights @ v", "weights.float() @ v", "float32"),
    ],
)
def test_the_faulty_line_is_cited_with_what_was_seen_there(old, new, seen):
    verdict = grade_edit(MHA, old, new)
    citation = next(each for each in verdict.citations[:2] if new in each.source)
    said = [citation.note, verdict.cause or "", *(each.message for each in verdict.findings)]
    assert any(seen in text for text in said), said


def test_an_unlisted_mistake_is_described_in_axis_names():
    verdict = grade_edit(MHA, "d_head**0.5", "3")
    assert verdict.trap is None and "n_heads=3" in verdict.difference.text


def test_a_line_that_only_sets_a_number_is_cited():
    verdict = grade_edit(
        MHA, "scores = q @ k.mT / d_head**0.5", "scale = 0.3\n    scores = q @ k.mT * scale"
    )
    assert set(cited(verdict)[:2]) == {"scores = q @ k.mT * scale", "scale = 0.3"}


def test_a_detour_that_comes_back_is_not_blamed():
    verdict = grade_edit(
        MHA,
        "weights = scores.softmax(dim=-1)\n    heads = weights @ v",
        "odd = 2 ** (scores / 0.6931471805599453 - 3)\n"
        "    weights = odd / odd.sum(-1, keepdim=True)\n"
        "    heads = weights.square() @ v",
    )
    assert cited(verdict)[0] == "heads = weights.square() @ v"
    assert not any(source.startswith("odd") for source in cited(verdict))


def test_an_error_is_traced_back_and_its_own_line_is_still_cited():
    verdict = grade_edit(MHA, "w_v).view(batch, seq, n_heads,", "w_v).view(batch, n_heads, seq,")
    assert verdict.failure == "error"
    assert cited(verdict)[0].startswith("v = ")
    assert "heads = weights @ v" in cited(verdict)


def test_an_answer_of_very_many_steps_is_located_on_a_smaller_input():
    body = """
        for _ in range(x.numel() * 6):
            x = x.clone()
        x = x + 1
        return x.unflatten(-1, (n_heads, -1)).transpose(1, 2)
    """
    assert cited(grade_body("split_heads", body))[0] == "x = x + 1"


STYLES = [style for name in ("attention", "kinds", "mixed") for style in read_styles(name)]


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.name)
def test_unusual_right_answers_pass(style):
    verdict = grade(style.kata, define(style.kata, style.source, "answer"))
    assert verdict.passed, verdict.symptom


def test_wrong_answers_in_many_styles_are_rejected_and_mostly_located():
    located = []
    for style, mistake in [(s, m) for s in STYLES for m in s.mistakes][::5]:
        verdict = grade(style.kata, define(style.kata, mistake.source, "answer"), PATIENT)
        assert not verdict.passed, mistake.source
        located.append(any(at.line in mistake.faulty_lines for at in verdict.locations[:2]))
    assert sum(located) >= 0.8 * len(located) > 50
