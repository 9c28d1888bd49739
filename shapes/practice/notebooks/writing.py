"""One notebook for each track. Nothing here imports torch or Jupyter."""

import ast
import itertools
import json
import re
from pathlib import Path
from typing import Any

from shapes.common.files import unused_path, write_atomically
from shapes.practice.catalogue import Kata, all_kata
from shapes.practice.workspace import NOTEBOOKS

# Notebooks keep this line for good, so the module and its three functions must keep their names.
IMPORT = "from shapes.api import notebook as kata"

INTRODUCTION = """\
# {track}

For each kata: fill in the starter, run its cell, and then run the check below it. To get a hint or
the solution, remove the `#` before its line. Your progress is that of `shapes kata list`.

Where `shapes` is not installed, as in a new Colab session, first upload its wheel and run
`%pip install transformer_shapes-*.whl`."""


def write_notebooks(workspace: Path) -> list[Path]:
    """Write the kata that no notebook has yet, and touch no notebook that is there."""
    folder = workspace / NOTEBOOKS
    folder.mkdir(exist_ok=True)
    existing = b"".join(file.read_bytes() for file in folder.glob("*.ipynb"))
    present = {name.decode() for name in re.findall(rb"kata\.check\(\W+(\w+)", existing)}
    written = []
    tracks = itertools.groupby(all_kata(), lambda kata: kata.track)
    for number, (track, members) in enumerate(tracks, start=1):
        if missing := [kata for kata in members if kata.name not in present]:
            name = "-".join([f"{number:02}", *track.lower().split()])
            written.append(file := unused_path(folder / f"{name}.ipynb"))
            write_atomically(file, json.dumps(_notebook(track, missing), indent=1) + "\n")
    return written


def _notebook(track: str, members: list[Kata]) -> dict[str, Any]:
    cells = [_cell("markdown", INTRODUCTION.format(track=track)), _cell("code", IMPORT)]
    for kata in members:
        title = f"## `{kata.name}`{' ★' if kata.core else ''}"
        cells += [
            _cell("markdown", f"{title}\n\n````text\n{kata.statement}\n````"),
            _cell("code", starter_cell(kata)),
            _cell("code", f'kata.check("{kata.name}")'),
            _cell("code", f'# kata.hint("{kata.name}")\n# kata.solution("{kata.name}")'),
        ]
    return {
        "cells": [{"id": f"cell-{number}", **cell} for number, cell in enumerate(cells)],
        "metadata": {
            "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
            "language_info": {"name": "python"},
        },
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def starter_cell(kata: Kata) -> str:
    """The starter without its statement."""
    statement = ast.parse(kata.starter).body[0]
    return "\n".join(kata.starter.split("\n")[statement.end_lineno :]).strip()


def _cell(kind: str, text: str) -> dict[str, Any]:
    never_run: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "metadata": {}, "source": text.splitlines(True), **never_run}
