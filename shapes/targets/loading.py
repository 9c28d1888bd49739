"""Finding the code that FILE.py:NAME or package.module:NAME points at."""

import ast
import importlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import Any, NamedTuple

from torch.nn.modules.module import register_module_forward_pre_hook

from shapes.common.errors import InputError
from shapes.common.files import typed_path
from shapes.common.source import refresh, source_of
from shapes.common.usercode import describe_where_raised, load_file, member_of, split_place
from shapes.targets.absent import standing_in_for_absent_packages
from shapes.tracer.construction import frames_from


class Loaded(NamedTuple):
    code: Any
    method: str | None
    module: ModuleType
    notes: list[str]


def load_code(place: str) -> Loaded:
    """`place` may end in .METHOD."""
    method = None
    if dotted := re.fullmatch(r"(.*:\w+)\.(\w+)", place):
        place, method = dotted.groups()
    where, name = split_place(place)
    path = typed_path(where)
    is_dotted = all(map(str.isidentifier, where.split(".")))
    with standing_in_for_absent_packages() as absent, _stopping_a_script(name) as stopped:
        if is_dotted and path.suffix != ".py" and not path.is_file():
            module = _import(where, Path.cwd())
        else:
            module = _load_in_its_package(path)
    notes = [f"Not installed, and so left out: {', '.join(absent)}."] * bool(absent)
    for names, how_far in stopped:
        module = ModuleType(names["__name__"])
        vars(module).update(names)
        notes.append(f"The file was run only up to {how_far}")
    return Loaded(member_of(module, name, where), method, module, notes)


class _StopLoading(BaseException):
    pass


@contextmanager
def _stopping_a_script(name: str) -> Iterator[list[tuple[dict[str, Any], str]]]:
    """A script may define its model and go straight on to train it, or to miss its data.

    Gives a list that then holds the script's names, and how far it got.
    """
    stopped: list[tuple[dict[str, Any], str]] = []

    def stop_in_a_last_loop(*arguments: object) -> None:
        frames = takewhile(lambda f: f.f_globals is not globals(), frames_from(sys._getframe(1)))
        tops = [frame for frame in frames if frame.f_code.co_name == "<module>"]
        if tops and name in tops[-1].f_globals:
            body, line = source_of(tops[-1].f_code.co_filename).tree.body, tops[-1].f_lineno
            rest = [node for node in body if (node.end_lineno or 0) >= line]
            is_in_loop = bool(rest) and isinstance(rest[0], ast.For | ast.While)
            if is_in_loop and not any(isinstance(n, ast.FunctionDef | ast.ClassDef) for n in rest):
                stopped.append((tops[-1].f_globals, f"its loop on line {rest[0].lineno}."))
                raise _StopLoading

    try:
        with register_module_forward_pre_hook(stop_in_a_last_loop), suppress(_StopLoading):
            yield stopped
    except InputError as error:
        frames = (frame for frame, _ in walk_tb(getattr(error.__cause__, "__traceback__", None)))
        top = next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)
        if top is None or top.f_globals.get("__package__") or name not in top.f_globals:
            raise
        stopped.append((top.f_globals, f"an error. {error}"))


def _load_in_its_package(path: Path) -> ModuleType:
    file, here = path.resolve(), Path.cwd()
    root = next(folder for folder in file.parents if not (folder / "__init__.py").is_file())
    if levels := _levels_up(file):
        # A package needs no __init__.py, and then its imports say how far up it reaches.
        reached = file.parents[min(levels, len(file.parents) - 1)]
        root = min(root, reached, key=lambda folder: len(folder.parts))
        module = _import(".".join(file.relative_to(root).with_suffix("").parts), root)
        if not (module.__file__ and file.samefile(module.__file__)):
            raise InputError(f"Cannot load {path}: another {module.__name__} is already imported.")
        return module
    if root != file.parent:
        _search_first(root)  # before any installed copy of the package
    if path.is_file():
        sys.path += [folder for folder in map(str, (file.parent, here)) if folder not in sys.path]
    # As it loads, its neighbours come first, as a script's do. Later they must not hide our own.
    sys.path.insert(0, str(root))
    try:
        return load_file(path)
    finally:
        sys.path.remove(str(root))


def _levels_up(file: Path) -> int:
    """The most dots that one of its imports starts with."""
    refresh(str(file))
    nodes = ast.walk(source_of(str(file)).tree)
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _import(name: str, root: Path) -> ModuleType:
    _search_first(root)
    ours, sys.argv = sys.argv, [name]  # it may parse its arguments as it loads
    try:
        return importlib.import_module(name.removesuffix(".__init__"))
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"There is no file or module called {name}.") from None
        raise InputError(f"Cannot import {name}. {describe_where_raised(error)}") from error
    finally:
        sys.argv = ours
