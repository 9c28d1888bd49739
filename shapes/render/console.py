"""The terminal. Strings are never read as markup, so users' text and source stay text."""

import io
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.rule import Rule
from rich.text import Text


def terminal(**options: Any) -> Console:
    return Console(markup=False, emoji=False, highlight=False, **options)


def plain_text(renderable: RenderableType, width: int = 80) -> str:
    """What `renderable` looks like without colour, for `str()`."""
    buffer = io.StringIO()
    terminal(file=buffer, width=width, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


class _Heading(Rule):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Rich would cut off a title that leaves no room for the line."""
        fits = len(self.title) <= options.max_width - 2
        yield from super().__rich_console__(console, options) if fits else [self.title]


def heading(title: str) -> RenderableType:
    return Group("", _Heading(Text(title, "bold"), align="left", style="dim"))


def short_path(path: Path) -> str:
    """From the current folder if it lies below it, and otherwise in full."""
    here = Path.cwd().resolve()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def printable(text: str) -> str:
    """`text` with line breaks and control characters written as in a Python string."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
