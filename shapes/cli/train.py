"""`shapes train`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from shapes.charlm.settings import Settings, parse_split
from shapes.common.errors import InputError

RUNS = Path("runs")
_DEFAULT = Settings()


def train(
    words: Annotated[
        Path | None,
        typer.Argument(
            metavar="WORDS.txt", help="One word a line. Default: US given names of 2017."
        ),
    ] = None,
    spelling: Annotated[
        str, typer.Option(metavar="NAME", help="Any that `shapes compare mlp` lists.")
    ] = _DEFAULT.spelling,
    recipe: Annotated[
        str,
        typer.Option(
            metavar="fast|classic",
            help="fast: Adam with warm-up and decay. classic: plain SGD from N(0, 1) weights.",
        ),
    ] = _DEFAULT.recipe,
    context: Annotated[
        int, typer.Option(help="Characters that the model sees at once.")
    ] = _DEFAULT.context,
    embedding: Annotated[int, typer.Option(help="Size of d_embed.")] = _DEFAULT.d_embed,
    hidden: Annotated[int, typer.Option(help="Size of d_hidden.")] = _DEFAULT.d_hidden,
    steps: Annotated[
        int | None,
        typer.Option(help="Default: up to 1,000, by the length of the list; classic 50,000."),
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Default: 512; classic 32.")] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            "--learning-rate",
            "--lr",
            help="Default: up to 0.02, by the length of the list; classic 0.1.",
        ),
    ] = None,
    sweep: Annotated[
        bool, typer.Option(help="Also plot the loss against a rising learning rate.")
    ] = _DEFAULT.sweep,
    split: Annotated[
        str, typer.Option(metavar="TRAIN/DEV/TEST", help="Percentages of the words.")
    ] = "/".join(map(str, _DEFAULT.split)),
    seed: Annotated[
        int, typer.Option(help="For the split, the first weights and the batches.")
    ] = _DEFAULT.seed,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Of WORDS.txt.")] = "utf-8",
    runs: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where each run gets a new folder.")
    ] = RUNS,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Train the char MLP on a list of words."""
    from shapes.charlm.words import built_in_words, read_words

    settings = Settings(
        recipe=recipe,
        spelling=spelling,
        context=context,
        d_embed=embedding,
        d_hidden=hidden,
        split=parse_split(split),
        seed=seed,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        sweep=sweep,
    )
    word_list = read_words(words, encoding) if words else built_in_words()
    _require_writable(runs)

    from shapes.charlm import training
    from shapes.charlm.report import report
    from shapes.charlm.runs import save_run
    from shapes.render.console import terminal
    from shapes.render.training import saved_view, training_progress, training_view

    with training_progress() as on_step:
        result = training.train(word_list, settings, on_step)
        folder = save_run(result, runs)
    if as_json:
        print(json.dumps({**report(result), "folder": str(folder)}, indent=2))
        return
    console = terminal()
    console.print(training_view(result), "", saved_view(folder), sep="\n")
    where = "" if runs == RUNS else f" {shlex.quote(str(folder))}"
    console.print(f"Next: shapes sample{where}", soft_wrap=True)


def _require_writable(runs: Path) -> None:
    """Better to learn this before the training than after."""
    existing = next(folder for folder in (runs, *runs.absolute().parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot save runs in {runs}. Name a writable folder with --runs.")
