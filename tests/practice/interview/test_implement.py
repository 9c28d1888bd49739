from pathlib import Path

import pytest

from shapes.common.edits import Edit
from shapes.practice.catalogue import kata_names, read_kata
from shapes.practice.grader.grading import grade
from shapes.practice.grader.judging import try_cases
from shapes.practice.grader.matching import match_trials
from shapes.practice.grader.spec import define, load_spec
from shapes.practice.interview.given import Exercise
from shapes.practice.interview.implement import parts
from shapes.practice.interview.implement.advice import TAUGHT_BY
from shapes.practice.interview.judging import judge
from shapes.practice.interview.tasks import ROTATION, find_task
from tests.practice.interview.answers import CACHED, CAUSAL, GROUPED, PADDED, PLAIN, WINDOWED

OWN_KATA = [read_kata(path.parent) for path in sorted(Path(parts.__file__).parent.glob("*/*.toml"))]
OWN = {kata.name: kata for kata in OWN_KATA}


def test_each_follow_up_needs_its_own_change(runner, tmp_path):
    file, answers = tmp_path / "attention.py", [PLAIN, CAUSAL, GROUPED, CACHED, WINDOWED]
    for part, before, after in zip(parts.attention_parts(0), ["", *answers], answers, strict=False):
        for source, passes in ((before, False), (after, True)):
            file.write_text(source)
            assert judge(part, runner, file).passed == passes, part.title


def test_the_seed_picks_the_last_follow_up(runner, tmp_path):
    (file := tmp_path / "attention.py").write_text(PADDED)
    passes = [judge(parts.attention_parts(seed)[-1], runner, file).passed for seed in (0, 1)]
    assert passes == [False, True]


@pytest.mark.parametrize("kata", OWN_KATA, ids=lambda kata: kata.name)
def test_right_answers_pass_and_agree_with_the_reference(kata):
    spec = load_spec(kata)
    for source in (kata.solution, *(answer.source for answer in kata.right_answers)):
        assert grade(kata, define(kata, source, "answer")).passed
    assert not any(trial.mismatch for trial in try_cases(spec, spec.checks.reference))


@pytest.mark.parametrize("kata", OWN_KATA, ids=lambda kata: kata.name)
def test_wrong_answers_get_their_own_diagnosis(kata):
    spec = load_spec(kata)
    for wrong, function in spec.wrong_answers.items():
        assert match_trials(spec, function, try_cases(spec, function)) == wrong


def test_mistakes_and_the_kata_they_lead_to_exist():
    every = [part for task in ROTATION for seed in (0, 1) for part in task.deal(seed)]
    used = [parts.checks_of(p.subject) for p in every if isinstance(p.subject, Exercise)]
    ids = {f"{kata.name}/{wrong.id}" for kata in used for wrong in kata.wrong_answers}
    findings = (Path(__file__).parents[3] / "docs/manual/findings.md").read_text("utf-8")
    for sign in " ".join(TAUGHT_BY.values()).split():
        assert sign in ids or any(i.endswith(f"/{sign}") for i in ids) or f"`{sign}`" in findings
    assert {*TAUGHT_BY, *(part.kata for part in every)} - {None} <= set(kata_names())


@pytest.mark.parametrize(
    ("old", "new", "kata"),
    [
        ("    s = s + torch.full", "    _ = torch.full", "chunked_prefill"),  # no mask
        ("triu(1 + s.shape[3]", "triu(3 + s.shape[3]", "chunked_prefill"),  # not a listed one
        ("@ wo, ks, vs", "@ wo, ks, vs[:, :, 1:]", "kv_cache_step"),  # nor is this
        ("softmax(-1)", "softmax(-2)", "single_head_attention"),
    ],
)
def test_practice_is_recommended_by_the_mistake(old, new, kata, runner, tmp_path):
    (file := tmp_path / "attention.py").write_text(Edit(old, new).apply(CACHED))
    assert judge(parts.attention_parts(0)[3], runner, file).mistakes[0].kata == kata


@pytest.mark.parametrize(
    ("task", "number", "source", "said"),
    [
        ("attention", 2, CAUSAL, "cannot be called as attention(x, w_q,"),
        ("attention-class", 0, "class Attention: pass", "not a subclass of nn.Module"),
        ("gpt", 0, "def Block(d_model): ...", "cannot be called as Block(d_model, n_heads)"),
        ("attention-class", 2, OWN["rotary_module"].solution, "no method called step"),
        (
            "attention-class",
            2,
            OWN["rotary_module"].solution + "    def step(self, x): ...",
            "two arguments",
        ),
        ("numpy-mlp", 1, "def forward(): ...", "called loss"),
    ],
    ids=range(6),
)
def test_what_cannot_be_called_is_said_at_once(task, number, source, said, runner, tmp_path):
    (file := tmp_path / "mine.py").write_text(source)
    judgement = judge(find_task("implement", task).deal(0)[number], runner, file)
    assert said in judgement.notice and not judgement.mistakes


@pytest.mark.parametrize(
    ("new", "raised", "kata"),
    [("@ wo[1:], ks", "RuntimeError", "kv_cache_step"), ("@ w0, ks", "NameError", None)],
)
def test_an_error_is_said_at_once_and_one_of_shapes_has_a_kata(new, raised, kata, runner, tmp_path):
    (file := tmp_path / "attention.py").write_text(Edit("@ wo, ks", new).apply(CACHED))
    judgement = judge(parts.attention_parts(0)[3], runner, file)
    assert raised in judgement.notice and judgement.mistakes[0].kata == kata


def test_a_line_that_no_fix_confirms_is_marked_as_a_guess(runner, tmp_path):
    source = "def forward(x, w1, b1, w2, b2):\n    return (x @ w1) ** 3 @ w2"
    (file := tmp_path / "mlp.py").write_text(source)
    (mistake,) = judge(parts.numpy_mlp_parts(0)[0], runner, file).mistakes
    assert mistake.fix is None and "the line is a guess" in " ".join(mistake.evidence)


def test_a_step_that_computes_earlier_tokens_again_is_no_cache(runner, tmp_path):
    again = """
    def step(self, x, cache):
        every = x if cache is None else torch.cat([cache, x], dim=1)
        return self(every)[:, -x.shape[1] :], every
"""
    (file := tmp_path / "mine.py").write_text(OWN["rotary_module"].solution + again)
    (mistake,) = judge(parts.attention_class_parts(0)[2], runner, file).mistakes
    assert "compute earlier tokens again" in mistake.cause


def test_each_brief_names_what_to_write_and_fits_the_screen():
    for task in ROTATION:
        for part in task.deal(0):
            assert max(map(len, part.brief.splitlines())) <= 80
            if isinstance(part.subject, Exercise) and part.title not in (
                "A causal mask",
                "A KV cache",
            ):
                assert f"{part.subject.name}(" in part.brief
