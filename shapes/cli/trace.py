"""`shapes trace`: source with a name on every axis."""

import contextlib
import sys
from functools import partial
from typing import Annotated

import typer

from shapes.cli.output import AsJson, Html, Ignore, MathOnly, Only, ShowSizes, show_traces
from shapes.cli.target_options import TargetName, option, with_target_options
from shapes.common.errors import InputError
from shapes.models.spellings import MODELS
from shapes.targets.request import Request


@with_target_options()
def trace(
    target: TargetName,
    request: Request,
    spellings: Annotated[
        list[str] | None,
        option("--spelling", "NAME", "Built-in: reshape if left out. Give two to compare them."),
    ] = None,
    backward: Annotated[
        bool, typer.Option("--backward", help="Show the backward pass under each line.")
    ] = False,
    math_only: MathOnly = False,
    only: Only = None,
    show_sizes: ShowSizes = False,
    why: Annotated[bool, typer.Option("--why", help="Say why each axis has its name.")] = False,
    ignore: Ignore = None,
    as_json: AsJson = False,
    html: Html = None,
) -> None:
    """Read code with a name on every axis, and the math told from the moving.

    Exits with 1 if it finds a mistake, or if the code raises.

    \b
      shapes trace gqa --backward
      shapes trace mha --spelling einsum --spelling bmm
      shapes trace gpt.py:Block --input "x=batch seq d_model" --size n_heads=4
      shapes trace hf:HuggingFaceTB/SmolLM2-135M --decode --only self_attn
    """
    request.check_options(target)
    if spellings and target not in MODELS:
        raise InputError(f"--spelling is for a built-in, and {target} is not that.")
    spellings = [name.strip() for option in spellings or () for name in option.split(",")]
    if len(spellings) > 2:
        raise InputError("Two spellings fit side by side, and no more.")

    from shapes.render.trace.outline import Options
    from shapes.targets.building import trace_target
    from shapes.targets.running import run

    # What a user's code prints must not land in the trace or the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        names = [f"{target}:{spelling}" for spelling in spellings] or [target]
        tracing = partial(run, backward=backward, ignore=ignore or ())
        traces = [trace_target(name, request, tracing) for name in names]
    show_traces(traces, Options(math_only, only, show_sizes, why), as_json, html)
    if any(traced.needs_values for traced in traces):
        raise typer.Exit(2)
    raise typer.Exit(1 if any(traced.recording.findings for traced in traces) else 0)
