"""`shapes kata`: a workspace of exercises, and the commands that grade and guide."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapes.cli.streams import notify
from shapes.common.errors import InputError
from shapes.common.files import typed_path

if TYPE_CHECKING:
    from shapes.practice.catalogue import Kata
    from shapes.practice.grader.verdict import Verdict
    from shapes.practice.progress import ProgressStore
    from shapes.practice.workspace import Workspace

app = typer.Typer(
    help="Practise on small exercises, with feedback that names the mistake.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _kata_names() -> list[str]:
    from shapes.practice.catalogue import kata_names

    return kata_names()


Name = Annotated[
    str | None,
    typer.Argument(
        help="A kata, or its file. By default, the current one.", autocompletion=_kata_names
    ),
]
Core = Annotated[bool, typer.Option("--core", help="Only the starred kata of the two-week core.")]


@app.command()
def init(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="By default the workspace here, or ./shapes-kata."),
    ] = None,
    notebooks: Annotated[
        bool, typer.Option("--notebooks", help="Also write a Jupyter notebook for each track.")
    ] = False,
) -> None:
    """Make a workspace, or add new kata to one. Edits are never touched."""
    from shapes.practice.notebooks.writing import write_notebooks
    from shapes.practice.progress import DEFAULT_WORKSPACE, workspace_here
    from shapes.practice.workspace import Workspace
    from shapes.render.console import terminal
    from shapes.render.kata import setup_view

    folder = typed_path(folder or workspace_here() or DEFAULT_WORKSPACE)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A workspace needs a folder.")
    setup = Workspace(folder, notify).fill()
    written = len(write_notebooks(setup.folder)) if notebooks else None
    terminal().print(setup_view(setup, written), soft_wrap=True)


@app.command("list")
def list_kata(core: Core = False) -> None:
    """Show the kata in study order, and how far you are."""
    from shapes.render.console import terminal
    from shapes.render.kata import list_view

    workspace, console = _workspace(), terminal()
    states, in_hand = workspace.states(core=core), workspace.in_hand(core=core)
    console.print(list_view(states, in_hand, console.width))


@app.command("next")
def next_kata(core: Core = False) -> None:
    """Show the first kata that you have not passed."""
    from shapes.render.console import terminal
    from shapes.render.kata import pointer_view, statement_view

    workspace = _workspace()
    upcoming = workspace.unsolved(core=core)
    if upcoming:
        workspace.progress.set_current(upcoming.kata.name)
    terminal().print(statement_view(upcoming) if upcoming else pointer_view(None))


@app.command()
def check(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="By default, every kata that you have edited.",
            autocompletion=_kata_names,
        ),
    ] = None,
) -> None:
    """Grade your answers. Exits with 1 if any fails."""
    from shapes.cli.verdicts import show_check
    from shapes.practice.examiner import Examiner, grading_runner
    from shapes.practice.interview.open_round import why_no_help
    from shapes.render.attempt import review_view
    from shapes.render.console import terminal
    from shapes.render.kata import pointer_view, progress_bar

    named = [_named(name) for name in dict.fromkeys(names or ())]
    workspace, console = _workspace(), terminal()
    before = {state.kata: state.status for state in workspace.states()}
    edited = [kata for kata, status in before.items() if status not in ("to do", "missing")]
    chosen = named or edited or [_current(workspace)]
    passed: list[Kata] = []
    failed: list[Kata] = []
    with grading_runner() as runner:
        examiner = Examiner(workspace, runner)
        for kata in chosen:
            attempt = show_check(examiner, kata, console, is_urgent=len(chosen) > 1)
            (passed if attempt.verdict.passed else failed).append(kata)
            if not attempt.verdict.passed:
                console.print()
        news = [kata for kata in passed if len(chosen) == 1 or before[kata] != "passed"]
        if len(news) == 1 and not why_no_help(workspace.progress):
            console.print(review_view(news[0], examiner.review(news[0])))
    if _current(workspace) not in failed:
        workspace.progress.set_current((failed or news or passed)[0].name)
    if not failed:
        console.print()
    console.print(progress_bar(workspace.states()))
    if failed:
        console.print(f"For a hint: shapes kata hint {_current(workspace).name}")
        raise typer.Exit(1)
    console.print(pointer_view(workspace.unsolved()))


@app.command()
def watch(name: Name = None, core: Core = False) -> None:
    """Grade each kata when you save it, and move on after a pass."""
    from shapes.cli.watching import watch_workspace

    first = _named(name) if name else None
    watch_workspace(_workspace(), first, core=core)


@app.command()
def hint(name: Name = None) -> None:
    """Show one more hint, from a nudge to a tried fix of your own answer."""
    from shapes.render.console import terminal
    from shapes.render.hints import next_hint_view

    if name:
        kata = _named(name)
    else:
        workspace = _workspace()
        in_hand = workspace.in_hand()
        kata = in_hand.kata if in_hand else _current(workspace)

    def study() -> "Verdict | None":
        from shapes.practice.examiner import Examiner, grading_runner
        from shapes.practice.progress import workspace_here
        from shapes.practice.workspace import Workspace

        if (folder := workspace_here()) is None:
            return None
        with grading_runner() as runner:
            return Examiner(Workspace(folder, notify), runner).study(kata)

    terminal().print(next_hint_view(kata, _progress_for_help(), study))


@app.command()
def solution(name: Name = None) -> None:
    """Show the solution, and why it works. Your file stays as it is."""
    from shapes.render.console import terminal
    from shapes.render.kata import solution_view

    kata = _named(name) if name else _current(_workspace())
    _progress_for_help().record_solution_seen(kata.name)
    terminal().print(solution_view(kata))


@app.command()
def reset(
    name: Annotated[str, typer.Argument(help="A kata, or its file.", autocompletion=_kata_names)],
) -> None:
    """Put the starter back, and keep a backup of your edits."""
    from shapes.render.console import short_path

    kata, workspace = _named(name), _workspace()
    backup = workspace.reset(kata)
    print(f"{short_path(workspace.file(kata))} is the starter again.")
    if backup:
        print(f"Your version is kept as {short_path(backup)}")


def _workspace() -> "Workspace":
    from shapes.practice.workspace import open_workspace

    return open_workspace(notify)


def _progress_for_help() -> "ProgressStore":
    from shapes.practice.interview.open_round import progress_for_help

    return progress_for_help(notify)


def _named(name: str) -> "Kata":
    from shapes.practice.catalogue import find_kata

    return find_kata((Path(name).name or name).lower().replace("-", "_").removesuffix(".py"))


def _current(workspace: "Workspace") -> "Kata":
    """The kata last shown or checked, even if it has passed."""
    from shapes.practice.catalogue import all_kata

    course, current = all_kata(), workspace.progress.read().current
    return next((kata for kata in course if kata.name == current), course[0])
