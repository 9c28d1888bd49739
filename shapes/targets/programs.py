"""Running a script or a module as `python` would. Needs no torch."""

import builtins
import os
import runpy
import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import NamedTuple

from shapes.common.errors import InputError
from shapes.common.files import typed_path
from shapes.common.frames import owner_of
from shapes.common.usercode import execute


class Program(NamedTuple):
    name: str  # a path, or a module's name
    arguments: Sequence[str]
    is_module: bool


class Ending(NamedTuple):
    status: int
    error: BaseException | None = None  # that the program did not catch


def check_program(program: Program) -> None:
    if program.is_module:
        if not all(map(str.isidentifier, program.name.replace("-", "_").split("."))):
            raise InputError(f"-m takes a module's name, such as pkg.train, not {program.name}.")
    elif not typed_path(program.name).exists():
        advice = " Leave out `python`." if program.name.startswith("python") else ""
        raise InputError(f"There is no file {program.name}.{advice}")
    elif program.name.endswith(".ipynb"):
        raise InputError("In a notebook, run `%load_ext shapes` and start a cell with `%%shapes`.")


def run_program(program: Program, around: AbstractContextManager[object]) -> Ending:
    """It takes over `__main__`, `sys.argv` and `sys.path` for good, as its exit handlers need."""
    process = os.getpid()
    try:
        with around:
            _run_as_main(program)
        ending = Ending(0)
    except SystemExit as leaving:
        ending = Ending(_status_of(leaving))
    except InputError:
        raise
    except BaseException as error:
        error.__traceback__ = without_our_frames(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        ending = Ending(130 if isinstance(error, KeyboardInterrupt) else 1, error)
    if os.getpid() != process:  # a child that the program forked has nothing to report
        sys.exit(ending.status)
    return ending


def wait_for_threads() -> None:
    """As Python does once the main module has ended. A plain join would hang on an idle pool."""
    threading._shutdown()  # type: ignore[attr-defined]


def _run_as_main(program: Program) -> None:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    path = typed_path(program.name)
    if program.is_module:
        _start(Path.cwd(), ["-m", *program.arguments])
        runpy._run_module_as_main(program.name)  # type: ignore[attr-defined]
    elif path.is_dir():
        _start(path.absolute(), [program.name, *program.arguments])
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
    else:
        _start(path.resolve().parent, [program.name, *program.arguments])
        file = str(path.absolute())
        vars(main).update(
            __file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file)
        )
        execute(path.read_bytes(), file, vars(main))


def _start(folder: Path, argv: list[str]) -> None:
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = str(folder)  # in place of the folder of the `shapes` command


def _status_of(leaving: SystemExit) -> int:
    if leaving.code is None or isinstance(leaving.code, int):
        return leaving.code or 0
    print(leaving.code, file=sys.stderr)
    return 1


def without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    entries: list[TracebackType] = []
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    if entries and entries[-1].tb_frame.f_globals.get("__name__") == "torch._ops":
        entries.pop()  # how the recorder calls a kernel
    kept = None
    for entry in reversed(entries):
        if owner_of(entry.tb_frame.f_code.co_filename) != "shapes":
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept
