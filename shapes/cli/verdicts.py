"""Checking a kata on the screen."""

from rich.console import Console

from shapes.practice.catalogue import Kata
from shapes.practice.examiner import Attempt, Examiner
from shapes.practice.grader.verdict import Verdict
from shapes.render.attempt import attempt_view
from shapes.render.verdict import headline_view


def show_check(examiner: Examiner, kata: Kata, console: Console, *, is_urgent: bool) -> Attempt:
    """A failure is shown at once, and its explanation when that has been worked out."""
    announced: list[str] = []

    def announce(verdict: Verdict) -> None:
        announced.append(verdict.symptom)
        console.print(headline_view(verdict))

    attempt = examiner.check(kata, announce, is_urgent=is_urgent)
    console.print(attempt_view(attempt, with_headline=attempt.verdict.symptom not in announced))
    return attempt
