"""`shapes annotate`: add shape comments to source files, or check those that they have."""

import contextlib
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapes.cli.output import Ignore
from shapes.cli.target_options import TargetName, with_target_options
from shapes.common.errors import InputError
from shapes.common.frames import code_of, owner_of
from shapes.targets.request import Request

if TYPE_CHECKING:
    from shapes.comments.observing import Observed
    from shapes.targets.running import TargetTrace
    from shapes.targets.target import Target
    from shapes.tracer.results import Finding

Write = Annotated[bool, typer.Option("--write", help="Add the comments to the files.")]
Check = Annotated[
    bool, typer.Option("--check", help="Verify the comments and annotations that are there.")
]


@with_target_options()
def annotate(
    target: TargetName,
    request: Request,
    write: Write = False,
    check: Check = False,
    ignore: Ignore = None,
) -> None:
    """Show a diff that adds shape comments, apply it, or check the comments already there.

    Exits with 1 if a comment is stale, or if the trace finds a mistake.

    \b
      shapes annotate model.py:GPT --write
      shapes annotate gpt.py:Block --input "x=batch seq d_model" --check
    """
    request.check_options(target)
    refuse_both(write, check)

    from shapes.comments.observing import Observed, Observer
    from shapes.targets.building import trace_target
    from shapes.targets.running import run
    from shapes.tracer.algebra.vocabulary import DATA_ROLES, role_of

    runs: dict[object, Observed] = {}

    def observe(built: "Target") -> "TargetTrace":
        file = code.co_filename if (code := code_of(built.function)) else ""
        if write and not _is_writable(file):
            raise InputError(f"{target} is in an installed package, which is not written to.")
        is_own = own_files(Path(file).parent)
        observer = Observer(lambda each: each == file or is_own(each))
        traced = run(built, ignore=ignore or (), companion=observer.beside)
        runs[traced.recorder] = observer.runs[0]
        return traced

    with contextlib.redirect_stdout(sys.stderr):
        # A comment is written, or called stale, as a fact.
        traced = trace_target(target, request, observe, may_guess=False)
    print(*traced.notes, sep="\n", end="\n" * bool(traced.notes), file=sys.stderr)
    made_up = [
        n for n in traced.recording.sizes if role_of(n) in DATA_ROLES and n not in request.sizes
    ]
    findings = traced.recording.findings
    has_failed = traced.needs_values or traced.recording.has_raised
    is_wrong = report_comments([runs[traced.recorder]], findings, has_failed, write, check, made_up)
    raise typer.Exit(2 if traced.needs_values else int(is_wrong))


def refuse_both(write: bool, check: bool) -> None:
    if write and check:
        raise InputError("--check writes nothing. Give --write or --check, not both.")


def own_files(*folders: Path) -> Callable[[str], bool]:
    """The user's files in the current folder or in these, and not another project's."""
    return partial(_is_own, [folder.resolve() for folder in (Path.cwd(), *folders)])


def _is_writable(file: str) -> bool:
    """The models that shapes teaches count as the user's, even where they are installed."""
    return owner_of(file) == "user" and not any(p.endswith("-packages") for p in Path(file).parts)


def _is_own(folders: list[Path], file: str) -> bool:
    path = Path(file)
    is_theirs = _is_writable(file) and path.is_file()
    return is_theirs and any(map(path.resolve().is_relative_to, folders))


def report_comments(
    runs: Sequence["Observed"],
    findings: Sequence["Finding"],
    has_failed: bool,
    write: bool,
    check: bool,
    made_up: Collection[str] = (),
) -> bool:
    """True if something is wrong. A diff has standard output to itself, so it can be piped."""
    from shapes.comments.checking import check_comments
    from shapes.comments.writing import apply, comments_to_add
    from shapes.render import comments as views
    from shapes.render.console import terminal
    from shapes.render.trace.summary import finding_text

    say = partial(print, file=sys.stdout if write or check else sys.stderr)
    checked = check_comments(runs, made_up)
    changes = [] if check or has_failed else comments_to_add(runs)
    if write:
        apply(changes)
    elif sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        for line in views.patch_view(changes):
            terminal().print(line, soft_wrap=True)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(views.patch_of(changes))
    sys.stdout.flush()
    for finding in findings:
        say(f"{finding_text(finding)}\n")
    for stale in checked.stale:
        say(views.stale_text(stale))
    if check or checked.stale:
        say(views.checked_sentence(checked))
    if has_failed:
        say("The code did not run to its end" + ("." if check else ", so no comment is added."))
    elif not check:
        say(views.added_sentence(changes, write))
    return bool(findings or checked.stale)
