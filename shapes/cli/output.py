"""The options and the output that the commands which take code share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapes.cli.target_options import option
from shapes.common.errors import InputError
from shapes.common.files import write_atomically

if TYPE_CHECKING:
    from shapes.render.diff.wording import Paragraph
    from shapes.render.trace.outline import Options
    from shapes.targets.running import TargetTrace

MathOnly = Annotated[
    bool, typer.Option("--math-only", help="Leave out the lines that only move axes.")
]
Only = Annotated[str | None, option("--only", "NAME", "Show one function, class or module.")]
ShowSizes = Annotated[bool, typer.Option("--show-sizes", help="Put each size beside its name.")]
Ignore = Annotated[
    list[str] | None,
    option("--ignore", "CHECK", "A check to leave out, or: warnings."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Write every step as JSON.")]


def _checked_page(html: Path | None) -> Path | None:
    if html is not None and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html takes the name of a file that ends in .html, not {html}.")
    return html


Html = Annotated[
    Path | None, option("--html", "FILE", "Write a page that needs no other file.", _checked_page)
]
NoFix = Annotated[bool, typer.Option("--no-fix", help="Try no edits, and so run no edited code.")]
ResultAsJson = Annotated[bool, typer.Option("--json", help="Write the result as JSON.")]


def show_report(
    paragraphs: Sequence["Paragraph"], title: str, as_json: dict[str, Any] | None, html: Path | None
) -> None:
    """That of a diff or of probes."""
    from shapes.render.console import terminal
    from shapes.render.diff.html import diff_page
    from shapes.render.diff.terminal import diff_view

    if html is not None:
        write_atomically(html, diff_page(paragraphs, title))
    if as_json is not None:
        print(json.dumps(as_json, indent=2))
    else:
        terminal().print(diff_view(paragraphs))
        if html is not None:
            print(f"Wrote {html}")


def show_traces(
    traces: Sequence["TargetTrace"],
    options: "Options",
    as_json: bool,
    html: Path | None,
    stacked: bool = False,
) -> None:
    """Two traces stand side by side, unless they are `stacked`."""
    from shapes.render.console import terminal
    from shapes.render.trace.html import report_page
    from shapes.render.trace.report import report_json, report_view
    from shapes.render.trace.summary import findings_text

    if html is not None:
        write_atomically(html, report_page(traces, options))
    if as_json:
        print(json.dumps(report_json(traces, options), indent=2))
    elif html is not None:
        terminal().print(*(findings_text(traced.recording) for traced in traces), sep="\n")
        print(f"Wrote {html}")
    elif stacked:
        for i, traced in enumerate(traces):
            print(end="\n" if i else "")
            terminal().print(report_view([traced], options), crop=False)
    else:
        terminal().print(report_view(traces, options), crop=False)
