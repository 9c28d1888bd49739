"""What the debrief adds once the clock has stopped, since it takes seconds to find."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

from shapes.practice.interview.debug.judging import REMARKS
from shapes.practice.interview.given import Exercise, Part, Puzzle
from shapes.practice.interview.implement.judging import judge_exercise
from shapes.practice.interview.results import Chart, Curve, Mistake, PartResult, Round
from shapes.practice.runner.runner import JobResult, Runner

DEBUG = "shapes.practice.interview.debug"
MOST_SEARCHES = 6  # in one debrief, since each may take seconds


def with_evidence(round_: Round, folder: Path, runner: Runner) -> Round:
    """The round with what longer experiments show of its mistakes."""
    results, searches = [], itertools.count()
    for part, result in zip(round_.parts, round_.results, strict=True):
        if isinstance(part.subject, Puzzle) and result.mistakes:
            result = _explained(result, part.subject, folder / part.file_name, runner)
        elif isinstance(part.subject, Exercise):
            mistakes = (
                _searched(mistake, part.subject, part, runner)
                if mistake.submitted and next(searches) < MOST_SEARCHES
                else mistake
                for mistake in result.mistakes
            )
            result = replace(result, mistakes=tuple(mistakes))
        results.append(result)
    return replace(round_, results=tuple(results))


def _searched(mistake: Mistake, exercise: Exercise, part: Part, runner: Runner) -> Mistake:
    """The same mistake with a fix, if a long search of the file as it then was finds one."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, part.file_name)).write_text(mistake.submitted, encoding="utf-8")
        again = judge_exercise(exercise, part.kata, runner, file, on_clock=False).mistakes
    if again and again[0].fix:
        return replace(again[0], remark=mistake.remark, kata=mistake.kata)
    return mistake


def _explained(result: PartResult, puzzle: Puzzle, file: Path, runner: Runner) -> PartResult:
    def through(job: str, about: object, mistake: Mistake) -> Mistake:
        found = _review(runner, f"explaining:{job}", file, puzzle, about, mistake).value
        return found or mistake

    # A mistake for each seeded bug comes first. Any other is the learner's own change.
    seeded = list(zip(puzzle.bugs, result.mistakes, strict=False))
    left = tuple(bug for bug, mistake in seeded if mistake.remark == REMARKS["no"])
    mistakes = [through("with_its_leak", bug, m) if bug in left else m for bug, m in seeded]
    for own in (through("with_its_line", left, m) for m in result.mistakes[len(seeded) :]):
        for index, (bug, mistake) in enumerate(seeded):
            if own.line and (mistake.line, mistake.remark) == (own.line, REMARKS["unknown"]):
                wrong_fix = replace(mistake, kata=bug.kata, evidence=own.evidence, fix=own.fix)
                mistakes[index] = replace(wrong_fix, remark="changed, but still wrong")
                break
        else:
            mistakes.append(own)
    return replace(result, mistakes=tuple(mistakes))


def charts_of(round_: Round, folder: Path, runner: Runner) -> list[Chart]:
    """For each part that trains: the run as handed out, as left, and with no bugs if any remain."""
    charts = []
    for part, result in zip(round_.parts, round_.results, strict=True):
        puzzle, file = part.subject, folder / part.file_name
        if isinstance(puzzle, Puzzle) and puzzle.plotted:
            versions = {"before": puzzle.source, "after": None, "with no bugs": puzzle.clean}
            if result.score == result.points:
                del versions["with no bugs"]
            curves = [_curve(runner, file, puzzle, *version) for version in versions.items()]
            charts.append(Chart(puzzle.plotted, tuple(curves)))
    return charts


def _curve(runner: Runner, file: Path, puzzle: Puzzle, label: str, source: str | None) -> Curve:
    outcome = _review(runner, "curves:training_curve", file, puzzle, label, source)
    curve: Curve = outcome.value or Curve(label, (), f"does not run: {outcome.problem}")
    return curve


def _review(runner: Runner, job: str, file: Path, *arguments: object) -> JobResult:
    """No score rests on these, so they need no new worker each where one cannot fork."""
    return runner.run(f"{DEBUG}.{job}", file, *arguments, stands=lambda _: True)
