"""`shapes cost`: parameters, FLOPs and bytes as formulas."""

import contextlib
import json
import sys
from typing import Annotated

import typer

from shapes.cli.output import Html
from shapes.cli.target_options import TargetName, option, with_target_options
from shapes.common.errors import InputError
from shapes.common.files import write_atomically
from shapes.targets.request import Request, read_sizes


@with_target_options()
def cost(
    target: TargetName,
    request: Request,
    at: Annotated[
        list[str] | None,
        option("--at", "NAME=N", "Work the formulas out at this size. Repeatable."),
    ] = None,
    modules: Annotated[
        bool, typer.Option("--modules", help="List every module, not only the main parts.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Write every formula as JSON.")] = False,
    html: Html = None,
    against: Annotated[
        str | None, option("--against", "NAME", "The chart's axis: the length if left out.")
    ] = None,
) -> None:
    """Give parameters, FLOPs, saved bytes and cache bytes as formulas in axis names.

    It runs one forward and one backward pass. Exits with 1 if the code raises.

    \b
      shapes cost gqa
      shapes cost hf:HuggingFaceTB/SmolLM2-135M --at seq=8192 --at batch=8
      shapes cost gpt.py:GPT --input "idx=int:batch seq" --meta --html cost.html
    """
    request.check_options(target)
    sizes = read_sizes(at or (), "--at")
    if against is not None and html is None:
        raise InputError("--against chooses the axis of the chart, which needs --html FILE.")

    from shapes.render.console import terminal
    from shapes.render.cost.data import cost_json
    from shapes.render.cost.html import cost_page
    from shapes.render.cost.text import CostView
    from shapes.render.trace.summary import findings_text
    from shapes.targets.costing import cost_target

    # What a user's code prints must not land in the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        traced, costs = cost_target(target, request)
    if costs is None:
        terminal(stderr=True).print(findings_text(traced.recording))
        terminal(stderr=True).print("The run did not finish, so it has no costs.")
        raise typer.Exit(2 if traced.needs_values else 1)
    costs = costs.at(sizes)
    if html is not None:
        write_atomically(html, cost_page(costs, traced.title, traced.notes, against))
    if as_json:
        print(json.dumps(cost_json(costs, traced.title, traced.notes), indent=2))
    elif html is not None:
        print(f"Wrote {html}")
    else:
        terminal().print(CostView(costs, modules, traced.title, traced.notes), crop=False)
