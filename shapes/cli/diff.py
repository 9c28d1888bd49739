"""`shapes diff`: the first line where two implementations part."""

import contextlib
import sys
from typing import Annotated

import typer

from shapes.cli.output import Html, NoFix, ResultAsJson, show_report
from shapes.cli.target_options import TARGET_HELP, with_target_options
from shapes.targets.request import Request


@with_target_options(real_values=True)
def diff(
    mine: Annotated[str, typer.Argument(metavar="MINE", help=TARGET_HELP)],
    reference: Annotated[
        str, typer.Argument(metavar="REFERENCE", help="The same, for the one that is right.")
    ],
    request: Request,
    gradients: Annotated[
        bool, typer.Option("--gradients", help="Compare the gradients too.")
    ] = False,
    no_fix: NoFix = False,
    as_json: ResultAsJson = False,
    html: Html = None,
) -> None:
    """Find the first line where your code parts from a reference, and try a fix.

    Both get the same inputs, and yours gets the reference's weights. Edits are tried in memory:
    no file of yours is written. Exits with 1 unless the two agree.

    \b
      shapes diff attention.py:gqa gqa
      shapes diff mine.py:Block theirs.py:Block --size n_heads=4 --gradients
      shapes diff port.py:Model hf:HuggingFaceTB/SmolLM2-135M
    """
    request.check_options(mine, reference)

    from shapes.experiments.diff.judging import compare
    from shapes.render.diff.report import diff_json, search_progress
    from shapes.render.diff.wording import paragraphs_of
    from shapes.targets.pairs import build_rivals

    # What a user's code prints must not land in the report or the JSON.
    with contextlib.redirect_stdout(sys.stderr), search_progress() as progress:
        rivals = build_rivals(mine, reference, request, gradients)
        comparison = compare(
            rivals.mine, rivals.reference, rivals.inputs, fix=not no_fix, progress=progress
        )
    data = diff_json(comparison, rivals.notes) if as_json else None
    show_report(paragraphs_of(comparison, rivals.notes), f"{mine} against {reference}", data, html)
    raise typer.Exit({"agree": 0, "reference-raises": 2}.get(comparison.verdict, 1))
