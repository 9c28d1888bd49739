"""Judging the file of a part, in the runner."""

from pathlib import Path

from shapes.practice.examiner import JOBS
from shapes.practice.interview.debug.judging import judge_puzzle
from shapes.practice.interview.given import Exercise, Feature, Part, Puzzle
from shapes.practice.interview.implement.judging import judge_exercise
from shapes.practice.interview.implement.parts import checks_of
from shapes.practice.interview.results import Judgement, Round
from shapes.practice.runner.runner import Runner

JUDGING_SECONDS = 20  # a whole decoder takes longer than a kata


def judging_runner(round_: Round | None) -> Runner:
    is_debug = round_ and round_.kind == "debug"
    warm_up = f"{__package__}.debug.curves:warm_up" if is_debug else f"{JOBS}:warm_up"
    return Runner(warm_up, seconds=JUDGING_SECONDS)


def prepare(part: Part, runner: Runner, file: Path) -> None:
    """Do now what would slow each submission."""
    if isinstance(part.subject, Exercise):
        while runner.prepare(f"{JOBS}:prepare", file, checks_of(part.subject).folder):
            pass


def judge(part: Part, runner: Runner, file: Path) -> Judgement:
    if isinstance(part.subject, Exercise):
        return judge_exercise(part.subject, part.kata, runner, file)
    if isinstance(part.subject, Puzzle):
        return judge_puzzle(part.subject, runner, file)
    is_feature = isinstance(part.subject, Feature)
    job = "debug.training.caching:judge_cache" if is_feature else "reading.marking:mark_sheet"
    outcome = runner.run(f"{__package__}.{job}", file, part.subject)
    judgement: Judgement = outcome.value or Judgement(notice=outcome.problem or "", ran=False)
    return judgement
