"""A graded file: its verdict, what it printed and, after a pass, what more it can teach."""

import linecache
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from shapes.common.units import format_bytes, plural
from shapes.practice.catalogue import Kata, body_of
from shapes.practice.examiner import Attempt, Review
from shapes.render.code import PythonCode
from shapes.render.console import printable
from shapes.render.trace import trace_view
from shapes.render.verdict import explanation_view, verdict_view
from shapes.tracer.results import Recording

MAX_PRINTED_LINES = 20


def attempt_view(attempt: Attempt, *, with_headline: bool = True) -> RenderableType:
    """The verdict comes first, since pytest's summary shows one line."""
    view = verdict_view if with_headline else explanation_view
    return Group(view(attempt.verdict), *_printed(attempt.printed))


def _printed(printed: str) -> Iterator[RenderableType]:
    lines = [line for line in printed.splitlines() if line.strip()]
    if not lines:
        return
    yield Text("\nYour code printed, on loading or on the first input that it was given:", "dim")
    for line in lines[:MAX_PRINTED_LINES]:
        yield Padding.indent(Text(printable(line[:300].expandtabs())), 2)
    if len(lines) > MAX_PRINTED_LINES:
        yield Text("  ...", "dim")


def review_view(kata: Kata, review: Review | None) -> RenderableType:
    """What there is to learn from an answer that has passed."""
    parts: list[RenderableType] = []
    if review and review.answer.steps:
        linecache.clearcache()  # it may hold the file as it was at an earlier pass
        parts += ["", trace_view(review.answer), "", Text(_copies(review))]
    for spelling in kata.spellings:
        title = Text(f"\nAnother spelling: {spelling.name}", "bold")
        parts += [title, Padding.indent(PythonCode(body_of(spelling.source)), 2)]
    if kata.model:
        parts += ["", Text(f"More spellings, side by side: shapes compare {kata.model}", "dim")]
    return Group(*parts)


def _copies(review: Review) -> str:
    yours, solution = _copied(review.answer), _copied(review.solution)
    if yours == solution:
        return f"Yours {yours}, as the solution does."
    return f"Yours {yours}; the solution {solution}."


def _copied(recording: Recording) -> str:
    copies = [step.bytes_copied for step in recording.steps if step.bytes_copied]
    if not copies:
        return "copies nothing"
    return f"copies {format_bytes(sum(copies))} in {plural(len(copies), 'step')}"
