"""A target's name and the options for its inputs, read from their text. Needs no torch."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from shapes.common.errors import InputError, unknown_name
from shapes.common.files import typed_path
from shapes.models.spellings import MODELS

BUILT_IN, CODE, HUGGING_FACE = "a built-in", "FILE.py:NAME", "a Hugging Face model"
KINDS = ("float", "int", "bool", "~bool")
MAX_SIZE = 2**31


@dataclass(frozen=True)
class Input:
    """What the user said of one tensor. Its annotation supplies the rest."""

    name: str | None  # None for the next parameter that needs a tensor
    kind: str | None
    axes: str | None

    @property
    def option(self) -> str:
        kind = f"{self.kind}: " if self.kind else ""
        return f'--input "{self.name}={kind}{self.axes}"'


@dataclass(frozen=True)
class Request:
    sizes: dict[str, int] = field(default_factory=dict)
    inputs: tuple[Input, ...] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    meta: bool = False
    attention: str | None = None
    decode: bool = False
    dtype: str | None = None
    real_values: bool = False  # real weights and varied inputs, for a command that reads results
    is_shared: bool = False  # by two targets, so one may not know every name in it

    def check_options(self, *targets: str) -> None:
        """Refuse an option that none of the targets takes."""
        kinds = set(map(kind_of, targets))
        options = {
            "--input": (self.inputs, (BUILT_IN, CODE)),
            "--arg": (self.arguments, (CODE,)),
            "--attention": (self.attention, (HUGGING_FACE,)),
            "--decode": (self.decode, (HUGGING_FACE,)),
        }
        for flag, (value, takers) in options.items():
            if value and kinds.isdisjoint(takers):
                raise InputError(
                    f"{flag} is for {' or '.join(takers)}, and {targets[0]} is not that."
                )


def kind_of(target: str) -> str:
    path = typed_path(target)
    if not target:
        raise InputError(f"Name a target: {', '.join(MODELS)}, FILE.py:NAME or hf:MODEL_ID.")
    if target.partition(":")[0] in MODELS:
        return BUILT_IN
    if target.startswith("hf:") or path.is_dir() or (path.suffix == ".json" and path.is_file()):
        return HUGGING_FACE
    if ":" in target or path.suffix == ".py":
        return CODE
    if "/" in target:
        raise InputError(f"There is no folder {target}. For a model on the Hub, write hf:MODEL_ID.")
    raise InputError(
        f"{unknown_name('built-in', target, MODELS)} A target can also be FILE.py:NAME, "
        "package.module:NAME, hf:MODEL_ID or a folder with a config.json."
    )


def read_sizes(options: Iterable[str], flag: str = "--size") -> dict[str, int]:
    """`n_heads=4`, or several such with commas or spaces between."""
    sizes = {}
    for option in options:
        for pair in re.sub(r"\s*=\s*", "=", option).replace(",", " ").split():
            name, _, size = pair.partition("=")
            if not (name.isidentifier() and size.isdecimal() and 1 <= int(size[:20]) <= MAX_SIZE):
                raise InputError(
                    f"{flag} takes NAME=N with N from 1 to {MAX_SIZE:,}, such as n_heads=4, "
                    f"not {pair!r}."
                )
            sizes[name] = int(size)
    return sizes


def read_input(option: str) -> Input:
    """`[NAME=][KIND:]AXES`, or a bare `NAME`, which is then in `axes` as it may be an axis."""
    match = re.fullmatch(r"\s*(?:(\w+)\s*=)?\s*(?:([~\w]+)\s*:)?(.*)", option, re.DOTALL)
    assert match is not None  # every part is optional
    name, kind, axes = match.groups()
    if kind is not None and kind not in KINDS:
        raise unknown_name("kind of input", kind, KINDS)
    return Input(name, kind, " ".join(axes.split()) or None)


def read_arguments(options: Iterable[str]) -> dict[str, Any]:
    """`NAME=VALUE`, where a value that is not a Python literal is a string."""
    arguments = {}
    for option in options:
        name, equals, text = (part.strip() for part in option.partition("="))
        if not (equals and name.isidentifier()):
            raise InputError(f"--arg takes NAME=VALUE, such as dropout=0.0, not {option!r}.")
        try:
            arguments[name] = ast.literal_eval(text.title() if text in ("true", "false") else text)
        except (SyntaxError, ValueError, TypeError):
            arguments[name] = text
    return arguments
