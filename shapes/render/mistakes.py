"""What a decoder writes, as it is and with a mistake in it."""

from collections.abc import Mapping

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from shapes.models.decoder.mistakes import Mistake, edited_lines
from shapes.render.console import printable


def mistakes_list(mistakes: Mapping[str, Mistake]) -> RenderableType:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(), padding=(0, 2))
    for name, mistake in mistakes.items():
        table.add_row(Text(name), Text(mistake.why))
    return table


def correct_view(prompt: str, continuation: str) -> RenderableType:
    return Group(Text("No mistake", "bold green"), _written(prompt, continuation))


def mistake_view(name: str, mistake: Mistake, prompt: str, continuation: str) -> RenderableType:
    edits = [
        Text.assemble((f"{number:>4} - {right}\n", "green"), (f"{'':>4} + {wrong}", "red"))
        for number, right, wrong in edited_lines(mistake)
    ]
    title = Text(f"\n{name}", "bold")
    return Group(title, Text(mistake.why), *edits, _written(prompt, continuation))


def _written(prompt: str, continuation: str) -> RenderableType:
    # A broken model often writes nothing but line breaks and control characters.
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"))
    table.add_row("     > ", Text.assemble((printable(prompt), "dim"), printable(continuation)))
    return table
