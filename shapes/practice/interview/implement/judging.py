"""A verdict of the grader, as the judgement of a part."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

from shapes.practice.examiner import JOBS, trap_met
from shapes.practice.grader.verdict import Verdict, sizes_text, with_order
from shapes.practice.interview.given import Exercise
from shapes.practice.interview.implement.advice import kata_to_do
from shapes.practice.interview.implement.parts import checks_of
from shapes.practice.interview.results import Judgement, Mistake, TriedFix
from shapes.practice.runner.runner import Runner


def judge_exercise(
    exercise: Exercise, practise: str | None, runner: Runner, file: Path, *, on_clock: bool = True
) -> Judgement:
    """On the clock the search for a fix is short, and the debrief makes a longer one."""
    folder = checks_of(exercise).folder
    job = f"{__package__}.stepping:grade_with_step" if exercise.has_step else f"{JOBS}:grade_file"
    outcome = runner.run(job, file, folder, exercise.name, on_clock, stands=lambda v: v.passed)
    if outcome.problem:
        return Judgement(notice=outcome.problem, ran=False)
    verdict: Verdict = outcome.value
    if verdict.passed:
        return Judgement(score=1, passed=True)
    if verdict.failure == "uncallable":
        return Judgement(notice=verdict.symptom, ran=False)
    raised = verdict.symptom if verdict.failure == "error" else ""
    return Judgement(mistakes=(_mistake(verdict, practise, file),), notice=raised)


def _mistake(verdict: Verdict, practise: str | None, file: Path) -> Mistake:
    line, code = next(((c.line, c.source) for c in verdict.citations), (None, ""))
    return Mistake(
        line=line,
        code=code,
        cause=verdict.cause or verdict.symptom,
        kata=kata_to_do(verdict, practise) if trap_met(verdict) or verdict.findings else None,
        evidence=tuple(filter(None, _clues(verdict))),
        fix=TriedFix(verdict.fix.line, verdict.fix.text.strip()) if verdict.fix else None,
        submitted="" if verdict.fix else importlib.util.decode_source(file.read_bytes()),
    )


def _clues(verdict: Verdict) -> Iterator[str | None]:
    if verdict.lacks_a_cause and verdict.example and verdict.example.sizes:
        yield f"That was with {sizes_text(verdict.example.sizes)}."
    yield verdict.leak
    if not verdict.cause and (difference := verdict.difference):
        where = f"On line {difference.at.line}" if difference.at else "In the result"
        yield f"{where}: {with_order(difference.text, difference.order)}"
    if verdict.fix:
        return
    if verdict.lacks_a_cause:
        yield from ("The cause is not known.", verdict.guess)
    if verdict.citations and verdict.failure not in ("error", "unfinished", "rule"):
        yield "No fix was found, so the line is a guess."
        yield from (f"Line {cited.line}: {cited.note}." for cited in verdict.citations[:2])
