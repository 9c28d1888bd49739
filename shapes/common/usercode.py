"""Running a user's Python file, and saying plainly what went wrong in it."""

import linecache
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from shapes.common.errors import InputError, error_text, unknown_name
from shapes.common.files import typed_path
from shapes.common.frames import raised_at
from shapes.common.source import MAX_SOURCE_BYTES, line_at, split_lines


def run_source(text: str, file: str, namespace: dict[str, Any] | None = None) -> dict[str, Any]:
    """Run text that is in no file, under the name `file`, so that its lines can be cited."""
    linecache.cache[file] = (len(text), None, split_lines(text), file)
    return execute(text, file, {"__name__": file} if namespace is None else namespace)


def execute(source: str | bytes, file: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """The one place where source is run. Bytes are decoded as Python decodes a file."""
    exec(compile(source, file, "exec", dont_inherit=True), namespace)
    return namespace


def load_file(path: Path) -> types.ModuleType:
    """Run `path` afresh as a module, with its folder importable. No bytecode is cached."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is over the limit of 2 MiB for a Python file.")
    file = path.resolve()
    module = types.ModuleType(f"_shapes_user_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    linecache.cache.pop(str(file), None)
    source = file.read_bytes()
    if b"\0" in source:
        raise InputError(f"{file.name} is not UTF-8 text; it may be UTF-16. Save it as UTF-8.")
    ours, sys.argv = sys.argv, [str(path)]  # a script may parse its arguments as it loads
    try:
        execute(source, str(file), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(describe_error(error, file)) from error
    finally:
        sys.argv = ours
    return module


def load_object(target: str) -> Any:
    """The object that `file.py:name` points at."""
    file, name = split_place(target)
    return member_of(load_file(typed_path(file)), name, file)


def split_place(target: str) -> tuple[str, str]:
    """FILE and NAME. A colon may also be that of a drive, as in C:\\code\\model.py."""
    file, _, name = target.rpartition(":")
    if not (file and name.isidentifier()):
        defined = _defined_in(typed_path(target.removesuffix(":")))
        choices = f" The file defines: {', '.join(defined)}." if defined else ""
        raise InputError(
            f"Expected FILE.py:NAME, such as model.py:attention, not {target}.{choices}"
        )
    return file, name


def member_of(module: types.ModuleType, name: str, title: str) -> Any:
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise unknown_name(f"function or class in {title}", name, own)
    return getattr(module, name)


def _defined_in(path: Path) -> list[str]:
    """The first few public functions and classes, found without running the file."""
    if not path.is_file() or path.stat().st_size > MAX_SOURCE_BYTES:
        return []
    names = re.findall(rb"^(?:def|class) +([A-Za-z]\w*)", path.read_bytes(), re.MULTILINE)
    return [name.decode() for name in names[:20]]


def describe_where_raised(error: BaseException) -> str:
    """As `describe_error`, in whichever of the user's files it came from."""
    if isinstance(error, SyntaxError) and error.filename:
        return describe_error(error, Path(error.filename))
    cited = raised_at(error)
    return describe_error(error, Path(cited[0].file)) if cited else error_text(error)


def describe_error(error: BaseException, file: Path) -> str:
    """`model.py:12: NameError: ...`, citing the last line of `file` that ran."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    if isinstance(error, SyntaxError) and error.filename == str(file):
        lines, what = [error.lineno], f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        what = "the code called sys.exit()"
    elif lines and not str(error):  # as from a bare assert
        what = f"{type(error).__name__} at `{line_at(str(file), lines[-1] or 0)}`"
    else:
        what = error_text(error)
    return f"{file.name}:{lines[-1]}: {what}" if lines else f"{file.name}: {what}"
