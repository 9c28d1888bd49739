"""Drill questions, feedback and the closing score."""

from collections import Counter

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from shapes.practice.drills.question import Mark, Question
from shapes.render.code import coloured
from shapes.render.console import heading

INSTRUCTIONS = Text("Type an answer, ? to be shown it, or q to stop.", style="dim")


def question_view(number: int, count: int | None, kind: str, question: Question) -> RenderableType:
    return Group(
        heading(f"{number}{f' of {count}' if count else ''}: {kind}"),
        Padding.indent(coloured(question.code), 2),
        Text(),
        Text(question.ask, style="bold"),
    )


def feedback_view(question: Question, mark: Mark | None) -> RenderableType:
    """`mark` is None where the learner asked to be shown."""
    if mark is None:
        verdict = Text("Answer: ", style="yellow")
    else:
        verdict = Text("Right: ", "green") if mark.right else Text("Wrong. Answer: ", "red")
    lines = [Text.assemble(verdict, (question.answer, "bold"))]
    lines += [Text(f"  {line}") for line in question.explanation]
    if mark and mark.remark:
        lines.insert(0, Text(mark.remark, style="yellow"))
    return Group(*lines)


def score_view(results: list[tuple[str, bool]]) -> Text:
    """Of (kind, right) pairs."""
    if not results:
        return Text("\nNo questions answered.")
    missed = Counter(kind for kind, right in results if not right)
    score = Text(f"\n{len(results) - missed.total()} of {len(results)} right.", style="bold")
    if not missed:
        return score
    kinds = ", ".join(f"{kind} ({times})" for kind, times in missed.most_common())
    worst = missed.most_common(1)[0][0]
    return Text.assemble(score, f" Missed: {kinds}.\nFor more: shapes drill --kind {worst}")
