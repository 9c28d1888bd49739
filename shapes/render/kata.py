"""The screens of `shapes kata`. Nothing here imports torch."""

import itertools
import os
import shlex
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from shapes.common.units import plural
from shapes.practice.catalogue import Kata
from shapes.practice.workspace import NOTEBOOKS, PYTEST_HOOK, KataState, Setup
from shapes.render.code import PythonCode
from shapes.render.console import short_path

BAR_WIDTH = 30
WIDTH_FOR_TRAPS = 72
STATUS_STYLES = {"passed": "green", "failing": "red", "unchecked": "yellow", "missing": "red"}


def setup_view(setup: Setup, notebooks: int | None) -> RenderableType:
    """`notebooks` counts those added, if they were asked for."""
    kept = f", and left {setup.kept} as they were" if setup.kept else ""
    lines = [f"Added {setup.added} kata to {setup.folder}{kept}."]
    if not setup.grades_under_pytest:
        lines += ["For pytest to grade them, add this to your conftest.py:", f"  {PYTEST_HOOK}"]
    lines += ["", "To begin:"]
    if (folder := short_path(setup.folder)) != os.curdir:
        lines.append(f"  cd {folder if os.name == 'nt' else shlex.quote(folder)}")
    lines.append("  shapes kata watch")
    if notebooks is not None:
        added = f"Added {plural(notebooks, 'notebook')}."
        lines += ["", f"{added} Open them from there with Jupyter, installed beside shapes:"]
        lines.append(f"  jupyter lab {NOTEBOOKS}")
    return Text("\n".join(lines))


def list_view(states: Sequence[KataState], in_hand: KataState | None, width: int) -> RenderableType:
    """In a narrow terminal the traps are left out, since each would wrap over many lines."""
    has_traps = width >= WIDTH_FOR_TRAPS
    table = Table.grid(padding=(0, 1))
    for no_wrap in (True, True, True, False)[: 3 + has_traps]:
        table.add_column(no_wrap=no_wrap)
    for track, members in itertools.groupby(states, lambda state: state.kata.track):
        table.add_row("", Text(track, "bold"))
        for state in members:
            table.add_row(
                Text(">" if state == in_hand else ""),
                Text(f"{'★' if state.kata.core else ' '} {state.kata.name}"),
                Text(state.status, STATUS_STYLES.get(state.status, "dim")),
                *[Text(state.kata.trap, "dim")] * has_traps,
            )
    return Group(table, "", Text("★ the two-week core   > current", "dim"), progress_bar(states))


def progress_bar(states: Sequence[KataState]) -> Text:
    passed = [state for state in states if state.status == "passed"]
    filled = BAR_WIDTH * len(passed) // max(len(states), 1)
    stars, passed_stars = (sum(s.kata.core for s in some) for some in (states, passed))
    return Text.assemble(
        "[",
        ("#" * filled, "green"),
        ("-" * (BAR_WIDTH - filled), "dim"),
        f"] {len(passed)} of {len(states)} passed",
        f", ★ {passed_stars} of {stars}" if stars != len(states) else "",
    )


def statement_view(state: KataState) -> RenderableType:
    kata, file = state.kata, short_path(state.file)
    advice = {
        "missing": f"{file} is missing. `shapes kata init` writes its starter again.",
        "unchecked": f"{file} has edits that are not checked yet.",
        "passed": f"Passed. To do it again: shapes kata reset {kata.name}",
    }.get(state.status, f"Edit {file}")
    title = Text.assemble((kata.name, "bold"), f"  {kata.track}{', ★' if kata.core else ''}")
    return Group(title, "", Text(kata.statement), "", Text(advice, "bold"))


def pointer_view(upcoming: KataState | None) -> Text:
    if upcoming is None:
        return Text("All passed. Rehearse against the clock with `shapes interview`.", "green")
    return Text.assemble("Next: ", (short_path(upcoming.file), "bold"))


def solution_view(kata: Kata) -> RenderableType:
    return Group(PythonCode(kata.solution), "", Text("Why it works", "bold"), Text(kata.reason))
