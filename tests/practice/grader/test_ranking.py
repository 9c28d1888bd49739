"""Mistakes that show in the values of another line than their own."""

import pytest

from shapes.practice.grader.grading import grade
from shapes.practice.grader.idioms import usualness
from shapes.practice.grader.spec import define
from tests.practice.grader.helpers import FIXING, PATIENT, cited, grade_body
from tests.practice.grader.styles import read_styles

STYLES = [style for name in ("curriculum", "curriculum_restyled") for style in read_styles(name)]


@pytest.mark.parametrize(
    ("faulty", "effort"),
    [
        pytest.param("for _ in range(n_steps):", PATIENT, id="a loop's bound"),
        pytest.param("part = nll.sum() / n", PATIENT, id="a gradient left in .grad"),
        pytest.param("gb1 = dpre.sum()", PATIENT, id="after a method of a ufunc"),
        pytest.param("out = (h.to(x.dtype) + self.bias) * self.weight", PATIENT, id="bias first"),
        pytest.param(
            "y = y.view(self.nh, B, T, self.hd).transpose(0, 1)", PATIENT, id="fused k, v"
        ),
        pytest.param("g = h // n_kv_heads", FIXING, id="an index"),
        pytest.param("kept = torch.zeros_like(scaled)", FIXING, id="zeros for -inf"),
    ],
)
def test_the_faulty_line_is_cited_first(faulty, effort):
    kata, mistake = next(
        (style.kata, mistake)
        for style in STYLES
        for mistake in style.mistakes
        if mistake.source.splitlines()[mistake.faulty_lines[0] - 1].strip() == faulty
    )
    assert cited(grade(kata, define(kata, mistake.source, "answer"), effort))[0] == faulty


def test_a_mask_value_that_scores_can_reach_is_refused():
    style = next(each for each in read_styles("varied_c") if each.kata.name == "attention_numpy")
    timid = next(each for each in style.mistakes if "-1e3" in each.source)
    assert not grade(style.kata, define(style.kata, timid.source, "answer"), PATIENT).passed


def test_one_wrong_name_is_not_called_a_swap():
    body = """
        dot = (grad_out * probs).sum(-1, keepdim=True)
        return probs * grad_out - grad_out * dot
    """
    verdict = grade_body("softmax_backward", body, FIXING)
    assert verdict.fix and verdict.cause is None


def test_what_only_the_imitation_of_numpy_raises_is_not_reported():
    verdict = grade_body("attention_numpy", "return x + 0 * len(x.tobytes())")
    assert verdict.failure in ("values", "shape")
    assert not any("raised" in citation.note for citation in verdict.citations)


def first_cited(name, body):
    verdict = grade_body(name, body, FIXING)
    return cited(verdict)[0], verdict


def test_of_two_lines_that_can_be_fixed_the_one_with_a_stray_value_is_first():
    body = """
        dot = -(grad_out * probs).sum(-1, keepdim=True)
        centred = grad_out - dot
        return probs * centred
    """
    line, verdict = first_cited("softmax_backward", body)
    assert line.startswith("dot =") and verdict.fix.text.strip().startswith("dot =")
    assert cited(verdict)[1].startswith("centred") and "so does" in verdict.citations[1].note


def test_usual_code_is_preferred():
    assert usualness("steps = 0") > usualness("steps = 1")
    assert usualness("y = -x.sum()") > usualness("y = (-x).sum()")


def test_a_second_flaw_in_an_edge_case_does_not_hide_the_first():
    body = """
        rows = grad_out.view(-1, grad_out.shape[-1])
        table = rows.new_ones(vocab, rows.shape[-1])
        return table.index_add(0, tokens.flatten(), rows)
    """
    line, verdict = first_cited("embedding_backward", body)
    assert line.startswith("table =") and verdict.fix is None
    assert "plain inputs" in verdict.citations[0].note


def test_a_variable_that_the_fix_goes_round_is_cited():
    body = """
        width = len("d_head") * 11 + 7
        return (q @ k.mT / math.sqrt(width)).softmax(-1) @ v
    """
    line, verdict = first_cited("single_head_attention", body)
    assert line.startswith("width =") and "does without width" in verdict.citations[0].note


def test_a_wrong_number_that_no_edit_works_out_is_cited():
    body = """
        base = 500.0
        angles = positions[:, None] / base ** (torch.arange(0, d_model, 2) / d_model)
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    """
    assert first_cited("sinusoidal_positions", body)[0] == "base = 500.0"


def test_a_line_that_does_nothing_is_taken_for_a_missing_step():
    body = """
        shifted = grad_out
        return probs * shifted
    """
    line, verdict = first_cited("softmax_backward", body)
    assert line == "shifted = grad_out" and verdict.fix is None


@pytest.mark.parametrize(
    ("name", "faulty"),
    [
        pytest.param("varied_b", "gw = H // self.p", id="a class that raises"),
        pytest.param("varied_b", "return pick", id="an unread variable"),
        pytest.param("varied_a", "self.linear.weight.requires_grad = True", id="not frozen"),
        pytest.param("curriculum_sixth", "nn.init.normal_(self.weight)", id="a starting value"),
        pytest.param("curriculum_blind", "tiles = images.unfold(2, p, 1)", id="an odd length"),
    ],
)
def test_faults_that_no_value_shows_are_cited_first(name, faulty):
    kata, mistake = next(
        (style.kata, mistake)
        for style in read_styles(name)
        for mistake in style.mistakes
        if faulty in mistake.source.splitlines()[mistake.faulty_lines[0] - 1]
    )
    assert faulty in cited(grade(kata, define(kata, mistake.source, "answer"), FIXING))[0]
