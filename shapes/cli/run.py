"""`shapes run`: a program as Python would run it, and then its trace."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from shapes.cli.annotate import Check, Write, own_files, refuse_both, report_comments
from shapes.cli.output import AsJson, Html, Ignore, MathOnly, Only, ShowSizes, show_traces
from shapes.cli.target_options import Sizes
from shapes.common.errors import InputError
from shapes.common.imports import once_imported
from shapes.common.units import plural
from shapes.targets.programs import Ending, Program, check_program, run_program, wait_for_threads
from shapes.targets.request import read_sizes

if TYPE_CHECKING:
    from shapes.comments.observing import Observed
    from shapes.tracer.windows import Window

# What follows the program's name is the program's own.
SETTINGS = {"allow_interspersed_args": False}


def run(
    name: Annotated[str, typer.Argument(metavar="SCRIPT", help="A file, or with -m a module.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The program's own.")
    ] = None,
    is_module: Annotated[bool, typer.Option("-m", help="Run a module, as python -m does.")] = False,
    calls: Annotated[
        int, typer.Option("--calls", metavar="N", min=1, help="How many of each model to trace.")
    ] = 3,
    sizes: Sizes = None,
    backward: Annotated[
        bool, typer.Option("--backward", help="Trace the backward pass and the optimiser too.")
    ] = False,
    math_only: MathOnly = False,
    only: Only = None,
    show_sizes: ShowSizes = False,
    ignore: Ignore = None,
    as_json: AsJson = False,
    html: Html = None,
    annotate: Annotated[
        bool, typer.Option("--annotate", help="Show a diff that adds shape comments to your files.")
    ] = False,
    write: Write = False,
    check: Check = False,
) -> None:
    """Run a program as Python would, and trace the first calls of each model.

    Options go before the program's name. Exits with the program's own status if that is not 0,
    and otherwise with 1 if it finds a mistake.

    \b
      shapes run train.py --batch_size=4
      shapes run --annotate --write train.py
      shapes run --only attn -m mypackage.generate
    """
    program = Program(name, arguments or (), is_module)
    check_program(program)
    refuse_both(write, check)
    annotate = annotate or write or check
    if annotate and (as_json or html):
        raise InputError("--json and --html are for the trace, which shape comments replace.")
    following = _Following(
        own_files(Path(name).parent) if annotate else None,
        calls=calls,
        sizes=read_sizes(sizes or ()),
        ignore=ignore or (),
        backward=backward,
    )
    own_path, own_folder = list(sys.path), Path.cwd()
    shows_a_diff = annotate and not write and not check
    with _own_stdout(programs_goes_to_stderr=as_json or shows_a_diff) as stdout:
        ending = run_program(program, following.once_torch_is_imported())
        _flush_programs_output()
        with redirect_stdout(stdout), _importing_from(own_path), chdir(own_folder):
            if annotate and following.windows:
                is_wrong = _report_comments(following, ending, write, check)
            else:
                shown = (math_only, only, show_sizes)
                is_wrong = _report(program, ending, following.windows, shown, as_json, html)
    raise typer.Exit(ending.status or int(is_wrong))


class _Following:
    """The program is the one to import torch, since it may set variables that torch reads."""

    def __init__(self, to_annotate: Callable[[str], bool] | None, **options: Any) -> None:
        self.observed: list[Observed] = []
        self._to_annotate = to_annotate
        self.windows: list[Window] = []
        self._options = options

    @contextmanager
    def once_torch_is_imported(self) -> Iterator[None]:
        with ExitStack() as entered, once_imported("torch", lambda: self._follow(entered)):
            yield
            wait_for_threads()

    def _follow(self, entered: ExitStack) -> None:
        from shapes.comments.observing import Observer
        from shapes.tracer.windows import Windows

        observer = Observer(self._to_annotate) if self._to_annotate else None
        windows = Windows(**self._options, companion=observer.beside if observer else None)
        self.observed = observer.runs if observer else []
        self.windows = windows.windows
        entered.enter_context(windows.following())


@contextmanager
def _own_stdout(programs_goes_to_stderr: bool) -> Iterator[TextIO]:
    """A stream that the program can neither close nor replace."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors) as own:
        if programs_goes_to_stderr:
            os.dup2(2, 1)
        yield own


def _flush_programs_output() -> None:
    try:
        sys.stdout.flush()
    except (ValueError, AttributeError):  # it has closed or removed the stream
        sys.stdout = io.StringIO()


@contextmanager
def _importing_from(path: list[str]) -> Iterator[None]:
    """A file of the program's, such as html.py, must not stand in for a module that we need."""
    theirs, sys.path = sys.path, path
    try:
        yield
    finally:
        sys.path = theirs


def _report_comments(following: _Following, ending: Ending, write: bool, check: bool) -> bool:
    from shapes.targets.following import findings_in, traces_of

    findings = findings_in(traces_of(following.windows, ""))
    has_failed = ending.error is not None and not isinstance(ending.error, KeyboardInterrupt)
    return report_comments(following.observed, findings, has_failed, write, check)


def _report(
    program: Program,
    ending: Ending,
    windows: list["Window"],
    shown: tuple[bool, str | None, bool],
    as_json: bool,
    page: Path | None,
) -> bool:
    if not windows and not as_json:
        if not ending.status:
            print("Nothing was traced: the program did not import torch.", file=sys.stderr)
        return False
    from shapes.render.console import terminal
    from shapes.render.trace.news import with_news, with_part
    from shapes.render.trace.outline import Options
    from shapes.targets.following import extent_of, findings_in, traces_of

    options = Options(*shown)
    traces = traces_of(windows, program.name)
    findings = findings_in(traces)
    if not traces and not as_json:
        if not ending.status:
            print("Nothing was traced: no tensor operation ran in this process.", file=sys.stderr)
        return False
    listed = list((with_part if as_json else with_news)(traces, options.only))
    if not as_json:
        print()
    show_traces(listed, options, as_json, page, stacked=True)
    if not as_json:
        found = plural(len(findings), "finding") if findings else "No findings"
        terminal().print(f"\n{extent_of(windows)} {found} in all.", markup=False)
        if isinstance(ending.error, Exception) and not any(each.saw_error for each in windows):
            terminal().print("The error came in an untraced part. --calls N traces more calls.")
    return bool(findings)
