"""Source in colour, and with its comments fitted to the screen."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

_COMMENTED = re.compile(r"(?P<indent> *)(?:(?P<code>[^ #].*?)  )?# (?P<comment>[^\"]*)")


@dataclass(frozen=True)
class PythonCode:
    source: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield coloured(_fitted(line, options.max_width) for line in self.source.splitlines())


def coloured(lines: Iterable[str]) -> Text:
    from rich.syntax import Syntax  # slow to import, and most commands show no code

    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    code = syntax.highlight("\n".join(lines))
    code.rstrip()
    code.no_wrap = False
    return code


def _fitted(line: str, width: int) -> str:
    """A comment that does not fit goes above its code, since a folded one would read as code."""
    if len(line) <= width or not (parts := _COMMENTED.fullmatch(line)):
        return line
    start = f"{parts['indent']}# "
    comment = textwrap.wrap(parts["comment"], width, initial_indent=start, subsequent_indent=start)
    return "\n".join([*comment, *([parts["indent"] + parts["code"]] if parts["code"] else [])])
