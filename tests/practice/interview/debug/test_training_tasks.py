"""The tasks that train: the GPT script with its KV cache, and the GRPO step."""

import functools
import importlib
import math
import sys

import pytest

from shapes.common.edits import Edit, edited
from shapes.practice.interview.debug.assessing import assess
from shapes.practice.interview.debug.behaviour import Behaviour, module_from
from shapes.practice.interview.debug.parts import training_parts
from shapes.practice.interview.debug.seeding import make_puzzle, read_pool, with_bugs
from shapes.practice.interview.judging import judge
from shapes.practice.interview.results import Chart, Curve
from shapes.practice.interview.reviewing import charts_of
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import find_task
from shapes.practice.progress import ProgressStore
from shapes.render.console import plain_text
from shapes.render.curves import chart_png, chart_view
from shapes.render.debrief import debrief_markdown, debrief_pictures

TASKS = ("training", "grpo")
CACHE = training_parts(0)[1]
# Right, but they draw other random numbers or call other functions than the handout does.
OTHER_SPELLINGS = {
    "training": [
        Edit(
            "torch.randint(len(data), (batch_size,))",
            "random.choices(range(len(data)), k=batch_size)",
        ),
        Edit("torch.randperm(len(data))", "torch.rand(len(data)).argsort()"),
        Edit("nn.ModuleList([Block(config) for", "nn.Sequential(*[Block(config) for"),
        Edit("weights @ v", "F.scaled_dot_product_attention(q, k, v, is_causal=True)"),
        Edit("optimizer.zero_grad()", "model.zero_grad(set_to_none=False)"),
    ],
    "grpo": [
        Edit(
            "torch.multinomial(probabilities, 1)",
            "torch.distributions.Categorical(probabilities).sample()[:, None]",
        ),
        Edit("    tokens = prompts\n", "    policy.eval()\n    tokens = prompts\n"),
        Edit("copy.deepcopy(policy)", "copy.deepcopy(policy).requires_grad_(False).eval()"),
        Edit("is_end.cumsum(dim=1) - is_end == 0", "(is_end.cumsum(1) - is_end == 0).float()"),
    ],
}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def saved(source):
        (tmp_path / "mine.py").write_text(source)
        return tmp_path / "mine.py"

    return saved


@functools.lru_cache(maxsize=2)
def behaviour(task, source):
    probes = importlib.import_module(f"shapes.practice.interview.debug.{task}.probes")
    return Behaviour(module_from(source), probes.PROBES)


def summary(found):
    return [state.fixed for state in found.bugs], found.broke_something


@pytest.mark.parametrize("task", TASKS)
def test_the_handout_passes_its_own_tests_with_every_decoy(task):
    pool = read_pool(task)
    assert module_from(edited(pool.handout, pool.decoys.values())).run_tests()


@pytest.mark.parametrize("task", TASKS)
def test_fixes_may_be_spelled_in_any_way(task, saved):
    pool = read_pool(task)
    for edits in (pool.decoys.values(), OTHER_SPELLINGS[task]):
        assert assess(saved(edited(pool.handout, edits)), make_puzzle(task, 0)).passed


@pytest.mark.parametrize(
    ("task", "bug"),
    [pytest.param(task, bug, id=bug.name) for task in TASKS for bug in read_pool(task).bugs],
)
def test_the_probes_tell_each_bug_from_its_fix(task, bug):
    source = with_bugs(read_pool(task).handout, [bug])
    assert not behaviour(task, source).matches(behaviour(task, read_pool(task).handout))
    if task == "grpo":  # for the other task this takes seconds each, and is a benchmark
        with pytest.raises((AssertionError, RuntimeError)):
            assert all(test() for test in module_from(source).TESTS[-2::-1])


@pytest.mark.parametrize("task", TASKS)
def test_fixes_are_recognised_while_other_bugs_remain(task, saved):
    puzzle = make_puzzle(task, 1)
    found = assess(saved(with_bugs(puzzle.clean, puzzle.bugs[::2])), puzzle)
    assert summary(found) == (["no", "yes", "no", "yes", "no"], "no")


def test_the_cache_s_solution_gets_every_point(runner, saved):
    judgement = judge(CACHE, runner, saved(CACHE.subject.solution))
    assert (judgement.passed, judgement.score) == (True, CACHE.points)
    assert module_from(CACHE.subject.solution).in_chunks_equals_one_pass([3, 1, 2])


@pytest.mark.parametrize("known", CACHE.subject.mistakes, ids=lambda known: known.name)
def test_a_known_mistake_in_the_cache_is_named(known, runner, saved):
    (mistake,) = judge(CACHE, runner, saved(known.edit.apply(CACHE.subject.solution))).mistakes
    assert known.cause in mistake.cause and mistake.kata == known.kata


@pytest.mark.parametrize(
    ("edit", "score", "said"),
    [
        (Edit("model(token, cache)", "model(tokens)"), 2, "210 tokens go through"),
        (Edit("return [{} for _ in self.blocks]", "return [{}] * 2"), 0, "With no cache"),
        (
            Edit("[{} for _ in self.blocks]", "vars(self).setdefault('kept', [{}, {}])"),
            2,
            "two caches",
        ),
        (Edit("def new_cache", "def make_cache"), 0, "no method GPT.new_cache"),
        (Edit(" | None = None", ""), 0, "missing a required argument: 'cache'"),
    ],
)
def test_other_faults_of_a_cache_are_said(edit, score, said, runner, saved):
    judgement = judge(CACHE, runner, saved(edit.apply(CACHE.subject.solution)))
    assert judgement.score == score
    assert said in (judgement.notice or judgement.mistakes[0].cause)


def test_a_cache_in_the_wrong_order_is_described_in_axis_names(runner, saved):
    edit = Edit('[cache["v"], v]', '[v, cache["v"]]')
    (mistake,) = judge(CACHE, runner, saved(edit.apply(CACHE.subject.solution))).mistakes
    assert "along past+1: yours is 4 0 1 2 3, and the reference's 0 1 2 3 4." in mistake.evidence[0]


def test_the_debrief_plots_training_before_and_after(runner, tmp_path):
    session = Session(ProgressStore(tmp_path, pytest.fail))
    session.start(find_task("debug", "grpo"), 36, 30)
    round_ = session.current()
    session.work_file(round_, round_.part_in_hand).write_text(round_.parts[0].subject.clean)
    session.submit(round_, runner)
    over = session.current()
    charts = charts_of(over, session.folder(over), runner)
    before, after = charts[0].curves
    assert before.values[-1] < 1 and after.values[-1] > 1.8
    debrief = session.archive(over, debrief_markdown(over, charts), debrief_pictures(charts))
    assert "![reward](reward.png)" in debrief.read_text()
    assert debrief.with_name("reward.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("wild", [(), (math.nan,) * 200, (math.inf, -math.inf), (2.0, -1e9)])
def test_a_run_that_blows_up_does_not_flatten_the_chart(wild):
    falling = tuple(1 + 1.5 * 0.97**step for step in range(200))
    chart = Chart("loss", (Curve("before", wild, ""), Curve("after", falling, "")))
    rows = plain_text(chart_view(chart)).splitlines()[:10]
    assert sum("o" in row for row in rows) >= 6
    assert chart_png(chart).startswith(b"\x89PNG")
