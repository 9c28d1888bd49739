"""`shapes probe`: leaks, found with no reference."""

import contextlib
import sys
from typing import Annotated

import typer

from shapes.cli.output import Html, Ignore, NoFix, ResultAsJson, show_report
from shapes.cli.target_options import TargetName, option, with_target_options
from shapes.targets.request import Request


@with_target_options(real_values=True)
def probe(
    target: TargetName,
    request: Request,
    causal: Annotated[
        bool | None,
        typer.Option("--causal/--no-causal", help="Promise that no position sees a later one."),
    ] = None,
    padding: Annotated[
        str | None, option("--padding", "NAME", "The input that is 1 at tokens and 0 at padding.")
    ] = None,
    segments: Annotated[
        str | None, option("--segments", "NAME", "The input that numbers each token's document.")
    ] = None,
    independent: Annotated[
        bool, typer.Option(help="Promise that samples do not affect each other.")
    ] = True,
    ignore: Ignore = None,
    no_fix: NoFix = False,
    as_json: ResultAsJson = False,
    html: Html = None,
) -> None:
    """Find leaks between samples, from the future, from padding or between documents.

    It changes some inputs and watches the outputs that must not move. A Hugging Face model makes
    its own promises. Edits are tried in memory: no file of yours is written. Exits with 1 if there
    is a finding.

    \b
      shapes probe gpt.py:GPT --causal
      shapes probe bert.py:Encoder --padding mask --size n_heads=4
      shapes probe hf:HuggingFaceTB/SmolLM2-135M
    """
    request.check_options(target)

    from shapes.experiments.probes import engine
    from shapes.render.diff.report import search_progress
    from shapes.render.probe.report import paragraphs_of, probe_json
    from shapes.targets.promising import promised

    # What a user's code prints must not land in the report or the JSON.
    with contextlib.redirect_stdout(sys.stderr), search_progress() as progress:
        call = promised(target, request, independent, causal, padding, segments)
        built = call.target
        with built.surroundings():
            probing = engine.probe(
                call.call,
                call.arguments,
                call.axes,
                call.promises,
                sizes=built.sizes,
                ignore=ignore or (),
                fix_seconds=0 if no_fix else engine.FIX_SECONDS,
                progress=progress,
            )
    data = probe_json(probing, built.title, call.notes) if as_json else None
    show_report(paragraphs_of(probing, call.notes), f"Probes of {built.title}", data, html)
    raise typer.Exit(1 if probing.findings else 0)
