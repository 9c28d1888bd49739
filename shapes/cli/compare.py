"""`shapes compare`: every spelling of a model, side by side."""

import contextlib
import json
import sys
from collections.abc import Collection
from typing import Annotated, Any

import typer

from shapes.common.errors import InputError
from shapes.common.usercode import load_object
from shapes.experiments.spellings.sizes import complete_sizes, size_names
from shapes.models.spellings import MODELS


def _size(meaning: str) -> Any:
    return typer.Option(metavar="N", help=meaning, show_default=False)


def compare(
    typed: typer.Context,
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="mlp, mha or gqa. All three if left out.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="FILE.py:NAME", help="Add your own function. Repeatable."),
    ] = None,
    batch: Annotated[int | None, _size("Examples in the batch.")] = None,
    seq: Annotated[int | None, _size("Attention: tokens in the sequence.")] = None,
    n_heads: Annotated[int | None, _size("Attention: query heads.")] = None,
    n_kv_heads: Annotated[int | None, _size("GQA: key and value heads.")] = None,
    d_head: Annotated[int | None, _size("Attention: width of a head.")] = None,
    d_model: Annotated[int | None, _size("Attention: n_heads*d_head if left out.")] = None,
    context: Annotated[int | None, _size("MLP: characters seen at once.")] = None,
    d_embed: Annotated[int | None, _size("MLP: width of an embedding.")] = None,
    d_hidden: Annotated[int | None, _size("MLP: width of the hidden layer.")] = None,
    vocab: Annotated[int | None, _size("MLP: distinct characters.")] = None,
    dtype: Annotated[str, typer.Option(help="float64, float32, float16 or bfloat16.")] = "float32",
    device: Annotated[str, typer.Option(help="Such as cpu, cuda or mps.")] = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Write the results as JSON.")] = False,
) -> None:
    """Show that the spellings agree, and what each costs.

    Values and gradients are checked against the plain definition, with masks, cross-attention and
    awkward sizes. Exits with 1 if any function disagrees.
    """
    if targets and model is None:
        raise InputError(f"Say which model --with is for: {', '.join(MODELS)}.")
    given = {name: size for name, size in typed.params.items() if type(size) is int}
    plan = _sizes_by_model(model, given)

    from shapes.experiments.spellings import comparison
    from shapes.models.spellings import variants
    from shapes.render.comparison import comparison_json, comparisons_view
    from shapes.render.console import terminal

    # What a user's code prints must not land in the table or the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        results = [
            comparison.compare(name, _load(targets or [], variants(name)), sizes, dtype, device)
            for name, sizes in plan.items()
        ]
    agrees = all(result.agrees for result in results)
    if as_json:
        models = [comparison_json(result) for result in results]
        print(json.dumps({"agrees": agrees, "comparisons": models}, indent=2))
    else:
        terminal().print(comparisons_view(results))
    raise typer.Exit(0 if agrees else 1)


def _sizes_by_model(model: str | None, given: dict[str, int]) -> dict[str, dict[str, int]]:
    """All are checked before any is run. With no model named, each takes the sizes that it has."""
    if model is not None:
        return {model: complete_sizes(model, given)}
    return {
        each: complete_sizes(
            each, {name: given[name] for name in size_names(each) if name in given}
        )
        for each in MODELS
    }


def _load(targets: list[str], taken: Collection[str]) -> dict[str, Any]:
    """Each function under its own name, or under FILE.py:NAME where that would be ambiguous."""
    names = {target: target.rpartition(":")[2] for target in targets}
    in_use = [*taken, *names.values()]
    return {
        name if in_use.count(name) == 1 else target: load_object(target)
        for target, name in names.items()
    }
