import functools
import sys
from dataclasses import replace

import pytest

from shapes.practice.catalogue import find_kata
from shapes.practice.examiner import JOBS, Examiner, grading_runner
from shapes.practice.grader.verdict import Verdict
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import find_task
from shapes.practice.workspace import Workspace
from shapes.render.console import plain_text
from shapes.render.hints import next_hint_view

SETTINGS = [
    ('torch.set_autocast_enabled("cpu", True)', "single_head_attention"),
    ("torch.autograd.set_detect_anomaly(True)", "fully_masked_rows"),
    ("torch.nn.Linear.forward = lambda self, x: x", "attention_module"),
]


@pytest.fixture(scope="module")
def worker():
    with grading_runner() as runner:
        yield runner


@pytest.mark.parametrize(("setting", "victim"), SETTINGS)
def test_a_global_setting_does_not_reach_the_next_answer(worker, tmp_path, setting, victim):
    def verdict_on(name, first_lines=""):
        kata, file = find_kata(name), tmp_path / f"{name}.py"
        file.write_text(first_lines + kata.solution)
        return worker.run(f"{JOBS}:grade_file", file, kata.folder, kata.answer_name).value

    verdict_on("split_heads", f"import torch\n{setting}\n")
    assert verdict_on(victim).passed


def test_the_tried_fix_comes_after_the_three_hints(worker, tmp_path):
    kata, workspace = find_kata("merge_heads"), Workspace(tmp_path, pytest.fail)
    workspace.fill()
    source = "def merge_heads(x):\n    return x.transpose(0, 2).flatten(2)\n"
    workspace.file(kata).write_text(source)
    study = functools.partial(Examiner(workspace, worker).study, kata)
    *first, last = (plain_text(next_hint_view(kata, workspace.progress, study)) for _ in range(4))
    assert not any("Your answer passes" in text for text in first)
    assert "+ return x.transpose(1, 2).flatten(2)" in last
    assert workspace.file(kata).read_text() == source


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("merge_heads", "transpose(1, 2)", "transpose(0, 2)"),
        ("layer_norm", "* self.", "* 2 * self."),
    ],
)
def test_a_failure_is_announced_in_its_final_words(worker, tmp_path, name, old, new):
    kata, workspace, announced = find_kata(name), Workspace(tmp_path, pytest.fail), []
    workspace.fill()
    workspace.file(kata).write_text(kata.solution.replace(old, new))
    verdict = Examiner(workspace, worker).check(kata, announced.append).verdict
    assert verdict.citations
    assert announced == [Verdict(name, verdict.failure, verdict.symptom)]


def test_nothing_is_announced_during_an_interview_round(worker, tmp_path):
    kata, workspace = find_kata("merge_heads"), Workspace(tmp_path, pytest.fail)
    workspace.fill()
    workspace.file(kata).write_text("def merge_heads(x):\n    return x\n")
    Session(workspace.progress).start(find_task("implement"), 0, 45)
    assert "No hints" in Examiner(workspace, worker).check(kata, pytest.fail).verdict.symptom


@pytest.mark.skipif(sys.platform != "linux", reason="only a fork can be given up")
def test_a_closer_look_speaks_only_of_another_line(worker, tmp_path):
    kata, workspace = find_kata("merge_heads"), Workspace(tmp_path, pytest.fail)
    workspace.fill()
    source = "def merge_heads(x):\n    x = x.transpose(0, 2)\n    return x.flatten(2)\n"
    workspace.file(kata).write_text(source)
    examiner = Examiner(workspace, worker)
    attempt = examiner.check(kata)

    def closer_than(line):
        citation = replace(attempt.verdict.citations[0], line=line)
        first = replace(attempt.verdict, fix=None, citations=(citation,))
        return examiner.look_closer(replace(attempt, verdict=first), lambda: False)

    assert closer_than(3).citations[0].line == 2
    assert closer_than(2) is None
