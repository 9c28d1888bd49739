"""Whose code a file holds: the one answer to "is this frame the user's?"."""

import ast
import functools
import inspect
import os
import sysconfig
import traceback
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Literal

from shapes.common.source import Location

Owner = Literal[
    "user",  # the reader's own, and the code that shapes teaches: theirs to cite and to edit
    "installed",  # a package such as transformers: worth citing, but not theirs to edit
    "library",  # Python, torch and the like, whose work counts as that of the line that called it
    "shapes",  # the tools that run the code
]

_PACKAGE = Path(__file__).parent.parent
_TAUGHT = ("models", "lessons")
_LIBRARIES = "torch functorch numpy einops einx opt_einsum jaxtyping beartype typeguard"
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


@functools.cache
def folders_of(*packages: str) -> tuple[str, ...]:
    """Where the packages are installed, found without importing them."""
    specs = filter(None, map(find_spec, packages))
    return tuple(
        folder + os.sep for spec in specs for folder in spec.submodule_search_locations or ()
    )


@functools.lru_cache(maxsize=4096)
def owner_of(file: str) -> Owner:
    path = Path(file)
    if path.is_relative_to(_PACKAGE):
        is_taught = any(path.is_relative_to(_PACKAGE / part) for part in _TAUGHT)
        return "user" if is_taught else "shapes"
    if file.startswith((*folders_of(*_LIBRARIES.split()), "<@beartype", "<frozen")):
        return "library"
    if {"site-packages", "dist-packages"} & set(path.parts):
        return "installed"
    return "library" if file.startswith(_STANDARD_LIBRARY) else "user"


def is_citable(file: str) -> bool:
    """Whether a line of `file` can be the one at fault in a model."""
    return owner_of(file) in ("user", "installed")


def raised_at(error: BaseException) -> tuple[Location, ...]:
    """The citable lines that `error` passed through, innermost first."""
    passed = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    # Dataclasses and decorators generate code, which has no text to show.
    return tuple(
        Location(file, line)
        for file, line in reversed(passed)
        if is_citable(file) and file != "<string>"
    )


def code_of(function: Callable[..., Any]) -> CodeType | None:
    """The code that its author wrote, through decorators, partials, modules and other objects."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return code_of(function.func)
    if callable(forward := getattr(function, "forward", None)):
        return code_of(forward)
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def look_up(node: ast.expr, frame: FrameType) -> Any:
    """What a variable or attribute holds. No property is run, as that could change the run."""
    match node:
        case ast.Name(name):
            return frame.f_locals.get(name, frame.f_globals.get(name))
        case ast.Attribute(owner_node, name):
            owner = look_up(owner_node, frame)
            held = getattr(owner, "__dict__", {})
            for registered in (held.get("_parameters"), held.get("_buffers")):
                if isinstance(registered, dict) and name in registered:
                    return registered[name]
            return inspect.getattr_static(owner, name, None)
    return None
