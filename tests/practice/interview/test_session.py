import os
import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from shapes.common.errors import InputError
from shapes.experiments.fixes import Budget
from shapes.practice import jobs
from shapes.practice.interview.debug.seeding import make_puzzle
from shapes.practice.interview.open_round import why_no_help
from shapes.practice.interview.results import Mistake
from shapes.practice.interview.reviewing import with_evidence
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import find_task
from shapes.practice.progress import ProgressStore
from shapes.render.console import plain_text
from shapes.render.debrief import debrief_markdown, debrief_view
from tests.practice.interview.answers import PLAIN

FIXTURE = Path(__file__).parent / "fixtures" / "round-v1.json"
UNSCALED = PLAIN.replace(" / q.shape[-1] ** 0.5", "")


@pytest.fixture
def progress(tmp_path):
    return ProgressStore(tmp_path, pytest.fail)


@pytest.fixture
def session(progress):
    return Session(progress)


@pytest.fixture
def wait(monkeypatch):
    """Stops the wall clock, and gives a way to move it on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def write(session, source):
    round_ = session.current()
    file = session.work_file(round_, round_.part_in_hand)
    file.write_text(source)
    os.utime(file, (time.time(), time.time()))
    return round_


def test_format_one_opens_and_a_newer_one_is_refused(session, tmp_path):
    shutil.copy(FIXTURE, tmp_path / "round.json")
    round_ = session.current()
    assert round_.part_in_hand.title == "A causal mask"
    assert round_.traps == {"single_head_attention": "The scores are not scaled."}
    (tmp_path / "round.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="newer release"):
        session.current()


def test_debrief_has_each_part_s_time_and_mistakes_fixed_on_the_way(session, runner, wait):
    session.start(find_task("implement"), 0, 45)
    wait(100)
    assert not session.submit(write(session, UNSCALED), runner).passed
    wait(20)
    assert session.submit(write(session, PLAIN), runner).passed
    wait(65)
    session.finish(session.current(), runner)

    text = debrief_markdown(session.current())
    assert "| Multi-head attention | 02:00 | 2 | 1 of 1 |" in text
    assert "| A causal mask | 01:05 | 0 | 0 of 1, not attempted |" in text
    assert "**attention.py:7**, as it stood at 01:40" in text
    assert "The scores reach the softmax unscaled" in text
    assert "shapes kata watch single_head_attention" in text
    assert "## A causal mask" not in text


def test_a_part_s_own_kata_is_not_advised_beside_that_of_its_mistake(session, runner):
    session.start(find_task("implement"), 0, 45)
    session.finish(write(session, UNSCALED), runner)
    advised = re.findall(r"kata watch (\w+)", debrief_markdown(session.current()))
    assert advised == ["single_head_attention", "causal_mask"]  # the second was not reached


def test_an_unlisted_mistake_gets_a_tried_fix_though_the_file_has_changed_since(
    session, runner, monkeypatch
):
    monkeypatch.setattr(jobs, "QUICK", replace(jobs.QUICK, budget=Budget(tries=0, seconds=0)))
    session.start(find_task("implement"), 0, 45)
    session.submit(write(session, PLAIN.replace("v = (x @ wv)", "v = (x @ wk)") + "# 1"), runner)
    session.submit(write(session, PLAIN), runner)
    session.finish(session.current(), runner)
    over = session.current()
    assert over.results[0].mistakes[0].fix is None
    text = debrief_markdown(with_evidence(over, session.folder(over), runner))
    assert "as line 6, the difference went away:\n\n```\nv = (x @ wv)" in text


def test_submitting_an_unchanged_file_is_no_mistake(session, runner):
    session.start(find_task("implement"), 0, 45)
    session.submit(write(session, PLAIN), runner)
    assert "Is it saved?" in session.submit(session.current(), runner).notice
    assert session.current().submissions == ()


def test_an_answer_that_was_written_ahead_still_hears_why_it_cannot_be_called(session, runner):
    session.start(find_task("implement", "numpy-mlp"), 0, 45)
    session.skip(write(session, "def loss(logits): ..."), runner)
    assert "cannot be called as loss(" in session.submit(session.current(), runner).notice


def test_a_wrong_answer_that_was_written_ahead_is_an_attempt(session, runner):
    session.start(find_task("implement", "numpy-mlp"), 0, 45)
    source = """import numpy as np
def loss(logits, targets):
    p = np.exp(logits - logits.max(1, keepdims=True))
    p = p / p.sum(1, keepdims=True)
    return -np.log(p[np.arange(len(p)), targets]).mean()
"""
    session.skip(write(session, source), runner)
    assert session.submit(session.current(), runner).notice == ""
    session.finish(session.current(), runner)
    _, loss, gradients, _ = session.current().results
    assert (loss.attempted, loss.submissions, gradients.attempted) == (True, 1, False)
    assert "underflows to 0" in loss.mistakes[0].cause


def test_clock_runs_with_no_process_and_late_edits_are_noted(session, progress, runner, wait):
    session.start(find_task("implement"), 0, 10)
    wait(590)
    later = Session(progress)
    assert later.current().seconds_left() == 10
    assert "00:10 left" in why_no_help(progress)
    wait(100)
    assert why_no_help(progress) is None
    later.finish(write(later, PLAIN), runner)
    first = later.current().results[0]
    assert first.seconds == 600
    assert first.notes == ("The file was last saved 01:30 after time ran out.",)


def test_slower_of_two_terminals_does_not_close_the_next_part(session, runner):
    session.start(find_task("implement"), 0, 45)
    seen_by_both = write(session, PLAIN)
    session.submit(seen_by_both, runner)
    session.skip(seen_by_both, runner)
    assert len(session.current().results) == 1


def test_archived_round_counts_once_and_its_seed_gets_a_new_folder(session, progress, runner):
    session.start(find_task("implement"), 3, 45)
    session.finish(write(session, UNSCALED), runner)
    over = session.current()
    paths = {session.archive(over, "the debrief") for _ in range(2)}
    assert [path.read_text() for path in paths] == ["the debrief"]
    assert len(progress.read().rounds) == progress.read().traps["single_head_attention"].met == 1

    session.start(find_task("implement"), 3, 45)
    assert (session.folder(session.current()) / "attention.py").read_text() == ""
    assert (session.folder(over) / "attention.py").read_text() == UNSCALED


def test_debug_round_scores_the_last_version_that_ran(session, runner, wait):
    puzzle = make_puzzle("decoder", 3)
    first, *others = puzzle.bugs
    session.start(find_task("debug"), 3, 30)
    wait(75)
    judgement = session.submit(
        write(session, puzzle.source.replace(first.edit.new, first.edit.old)), runner
    )
    assert (judgement.passed, judgement.notice) == (False, "")
    wait(10)
    session.finish(write(session, "def half_typed("), runner)

    (result,) = session.current().results
    assert result.score == 1
    assert [m.remark for m in result.mistakes] == ["fixed by 01:15"] + ["missed"] * len(others)
    assert set(session.current().traps) == {bug.kata for bug in others}
    assert "SyntaxError" in result.notes[1]
    for mistake in result.mistakes:
        assert f"- {puzzle.source.splitlines()[mistake.line - 1].strip()}" in mistake.code


def test_learner_s_text_stays_text_in_the_debrief(session, tmp_path):
    shutil.copy(FIXTURE, tmp_path / "round.json")
    round_ = session.current()
    mistake = Mistake(1, "x = '```'", "You wrote <b>[red]a*b*c.", None)
    round_ = replace(round_, results=(replace(round_.results[0], mistakes=(mistake,)),))
    assert "````\nx = '```'\n````\n\nYou wrote \\<b>\\[red]a\\*b\\*c." in debrief_markdown(round_)
    assert mistake.cause in plain_text(debrief_view(round_))
