"""Grading a workspace's files in the runner, and keeping the score. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from shapes.practice.catalogue import Kata
from shapes.practice.grader.verdict import Announce, Verdict
from shapes.practice.interview.open_round import why_no_help
from shapes.practice.runner.runner import Runner
from shapes.practice.workspace import Workspace, fingerprint, starter_fingerprints
from shapes.tracer.results import Recording

JOBS = "shapes.practice.jobs"


@dataclass(frozen=True)
class Attempt:
    kata: Kata
    file: Path
    verdict: Verdict
    printed: str


@dataclass(frozen=True)
class Review:
    """A passing answer and the solution, traced on the same input."""

    answer: Recording
    solution: Recording


def grading_runner() -> Runner:
    return Runner(f"{JOBS}:warm_up")


def trap_met(verdict: Verdict) -> str | None:
    """The cause of a failure that shows a misunderstanding; a typo or a blank shows none."""
    if verdict.passed or (
        verdict.failure in ("unfinished", "uncallable", "error") and not verdict.cause
    ):
        return None
    return verdict.cause or verdict.symptom


def _blames_nothing(verdict: Verdict) -> bool:
    return verdict.failure in (None, "unfinished")


class Examiner:
    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self._workspace = workspace
        self._runner = runner

    def prepare(self, kata: Kata) -> bool:
        """Do now a little of what would slow the first check of `kata`. True if more is left."""
        return self._runner.prepare(f"{JOBS}:prepare", self._workspace.file(kata), kata.folder)

    def check(
        self, kata: Kata, announce: Announce | None = None, *, is_urgent: bool = True
    ) -> Attempt:
        """Unless it is urgent, the search for the faulty line may take some seconds."""
        file = self._workspace.file(kata)
        version = fingerprint(file)
        if not file.exists():
            symptom = f"{file.name} is missing. `shapes kata init` writes its starter again."
            return Attempt(kata, file, Verdict(kata.name, "error", symptom), "")
        is_in_a_round = bool(why_no_help(self._workspace.progress))
        outcome = self._runner.run(
            f"{JOBS}:grade_file",
            file,
            kata.folder,
            kata.answer_name,
            is_urgent or is_in_a_round,
            stands=_blames_nothing,
            report=None if is_in_a_round else announce,
        )
        verdict = outcome.value or Verdict(kata.name, "error", outcome.problem or "")
        if version not in starter_fingerprints(kata) and version == fingerprint(file):
            self._workspace.progress.record_attempt(
                kata.name, version, passed=verdict.passed, trap=trap_met(verdict)
            )
        if (
            outcome.value
            and not verdict.passed
            and (reason := why_no_help(self._workspace.progress))
        ):
            verdict = Verdict(kata.name, "error", reason)
        return Attempt(kata, file, verdict, outcome.printed)

    def study(self, kata: Kata) -> Verdict | None:
        """A verdict with a long search for a fix, which counts as no attempt. None if unedited."""
        file = self._workspace.file(kata)
        if not file.exists() or fingerprint(file) in starter_fingerprints(kata):
            return None
        result = self._runner.run(f"{JOBS}:grade_file", file, kata.folder, kata.answer_name)
        return result.value or Verdict(kata.name, "error", result.problem or "")

    def look_closer(self, attempt: Attempt, is_interrupted: Callable[[], bool]) -> Verdict | None:
        """As `study`, while nothing else happens. None unless a fix shows another line first."""
        kata, first = attempt.kata, attempt.verdict
        if first.fix or not first.citations or first.failure in ("rule", "uncallable"):
            return None
        closer: Verdict | None = self._runner.run_until(
            is_interrupted, f"{JOBS}:grade_file", attempt.file, kata.folder, kata.answer_name
        )
        is_news = closer and closer.fix and closer.locations[:1] != first.locations[:1]
        return closer if is_news and not why_no_help(self._workspace.progress) else None

    def review(self, kata: Kata) -> Review | None:
        """None for an answer that cannot be traced."""
        outcome = self._runner.run(
            f"{JOBS}:review_file", self._workspace.file(kata), kata.folder, stands=bool
        )
        review: Review | None = outcome.value
        return review
