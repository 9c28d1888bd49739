"""What the probes and the diff engine add to a Debug debrief."""

import pytest

from shapes.common.edits import Edit
from shapes.practice.interview.debug.seeding import make_puzzle, with_bugs
from shapes.practice.interview.reviewing import with_evidence
from shapes.practice.interview.session import Session
from shapes.practice.interview.tasks import find_task
from shapes.practice.progress import ProgressStore
from shapes.render.debrief import debrief_markdown


@pytest.fixture
def sit(tmp_path, runner):
    def sit(task, seed, source):
        session = Session(ProgressStore(tmp_path, pytest.fail))
        session.start(find_task("debug", task), seed, 30)
        round_ = session.current()
        session.work_file(round_, round_.part_in_hand).write_text(source)
        session.finish(round_, runner)
        return with_evidence(session.current(), session.folder(round_), runner)

    return sit


def test_a_missed_bug_that_leaks_gets_a_witness_and_one_that_does_not_gets_none(sit):
    puzzle = make_puzzle("decoder", 3)
    assert [bug.name for bug in puzzle.bugs[:2]] == ["kv_heads_tiled", "mask_with_tiny_number"]
    round_ = sit("decoder", 3, with_bugs(puzzle.clean, puzzle.bugs[:2]))
    tiled, leaking, *_ = round_.results[0].mistakes
    assert tiled.evidence == () and "changes the output at token" in leaking.evidence[0]
    assert "With this bug alone: Token" in debrief_markdown(round_)


@pytest.mark.parametrize(
    ("task", "damage"),
    [
        ("decoder", Edit("x * cos + turned * sin", "x * cos - turned * sin")),
        ("grpo", Edit("exp() - difference - 1", "exp() - difference + 1")),
    ],
)
def test_the_learner_s_own_damage_gets_its_line_and_a_tried_fix(task, damage, sit):
    source = damage.apply(make_puzzle(task, 3).clean)
    round_ = sit(task, 3, source)
    own = round_.results[0].mistakes[-1]
    assert damage.new in source.splitlines()[own.line - 1] and damage.new in own.code
    assert damage.old in own.fix.text and own.fix.text in debrief_markdown(round_)


def test_a_wrong_fix_of_a_seeded_bug_is_one_mistake(sit):
    puzzle = make_puzzle("grpo", 11)
    wrong_fix = Edit("difference.exp() - difference - 1", "(-difference).exp() + difference - 1")
    mistakes = sit("grpo", 11, wrong_fix.apply(puzzle.clean)).results[0].mistakes
    assert len(mistakes) == len(puzzle.bugs)
    left = [(mistake.remark, mistake.kata) for mistake in mistakes if not mistake.fixed]
    assert left == [("changed, but still wrong", "grpo_loss")]
