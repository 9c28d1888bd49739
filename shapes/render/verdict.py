"""A verdict as text. Nothing here imports torch."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shapes.common.units import plural
from shapes.practice.grader.verdict import Citation, Difference, Example, Value, Verdict, sizes_text
from shapes.render.console import printable
from shapes.render.diff.terminal import diff_view
from shapes.render.diff.wording import Prose

_MAX_SYMPTOM_CHARACTERS = 800


def verdict_view(verdict: Verdict) -> RenderableType:
    return Group(headline_view(verdict), explanation_view(verdict))


def headline_view(verdict: Verdict) -> RenderableType:
    if verdict.passed:
        tried = f": right on {plural(verdict.cases, 'input')}." if verdict.cases else "."
        return Text.assemble((f"{verdict.kata} passed", "bold green"), tried)
    symptom = verdict.symptom
    if len(symptom) > _MAX_SYMPTOM_CHARACTERS:
        symptom = f"{symptom[:_MAX_SYMPTOM_CHARACTERS]} ..."
    return Text.assemble((f"{verdict.kata} failed. ", "bold red"), _lines(symptom))


def explanation_view(verdict: Verdict) -> RenderableType:
    return Group(*(part for section in _sections(verdict) for part in (Text(), section)))


def _lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs().split("\n")))


def _sections(verdict: Verdict) -> Iterator[RenderableType]:
    if verdict.citations:
        yield Group(*map(_citation, verdict.citations))
    if verdict.leak:
        yield Text(verdict.leak)
    is_paired = verdict.difference and verdict.difference.at
    if verdict.difference:
        yield _difference(verdict.difference)
        # A fix shows that the line is wrong, but not which of its steps.
        is_shown = verdict.cause or (verdict.fix and not verdict.difference.is_inside_line)
        if is_paired and not is_shown:
            yield Text("Which step of the solution this line should match is a guess.", "dim")
    if verdict.cause:
        yield Text.assemble(("Cause: ", "bold"), verdict.cause)
    elif verdict.findings:
        yield Text("This matches none of the listed mistakes. The tracer saw this:")
        for finding in verdict.findings:
            yield Padding(Text(_lines(finding.message)), (0, 0, 0, 2), expand=False)
    elif verdict.lacks_a_cause and (verdict.fix or verdict.leak):
        yield Text("This is none of the listed mistakes.", "dim")
    elif verdict.lacks_a_cause:
        guess = " Which line is at fault is a guess." if verdict.citations and not is_paired else ""
        yield Text(f"The cause is not known: this is none of the listed mistakes.{guess}", "dim")
    if verdict.guess and not (verdict.cause or verdict.leak):
        yield Text(verdict.guess, "dim")
    if verdict.example:
        yield _example(verdict.example, is_smallest=verdict.failure != "rule")


def _citation(citation: Citation) -> RenderableType:
    place = f"{Path(citation.file).name}:{citation.line}"
    return Group(
        Text.assemble((place, "bold cyan"), "  ", _lines(citation.source)),
        Padding(Text(citation.note, "yellow"), (0, 0, 0, 4), expand=False),
    )


def _difference(difference: Difference) -> RenderableType:
    where = f"On line {difference.at.line}" if difference.at else "In the result"
    drawing = difference.order or difference.picture
    return diff_view([[Prose(f"{where}: {difference.text}"), *([drawing] if drawing else [])]])


def _example(example: Example, *, is_smallest: bool) -> RenderableType:
    title = "Smallest failing input" if is_smallest else "On this input"
    title = "On the statement's example" if example.is_stated else title
    if example.fails_at_size_one:
        title += ": every size 1. One that shows the axes"
    sizes = sizes_text(example.sizes)
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for value in filter(None, (*example.arguments, example.have, example.want)):
        if example.sizes.get(value.name) is None or value.shape is not None:
            table.add_row(Text(value.name), _value(value))
    heading = Text.assemble((title, "bold"), f": {sizes}" if sizes else ":")
    return Group(heading, Padding(table, (0, 0, 0, 2), expand=False))


def _value(value: Value) -> Text:
    if value.shape is None:
        return Text(value.text)
    named = ", ".join(
        axis if axis.isdigit() else f"{axis}={size}"
        for axis, size in zip(value.axes, value.shape, strict=False)
    )
    layout = f"({named})" if named else str(value.shape)
    layout += f" {value.remark}" if value.remark else ""
    gap = "  " if len(layout) + len(value.text) < 62 else "\n"
    return Text.assemble((layout, "dim"), gap + value.text if value.text else "")
