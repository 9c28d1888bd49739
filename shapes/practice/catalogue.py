"""The kata as text: what each folder under lessons/ says. Nothing here imports torch.

docs/manual/adding-a-kata.md describes the folder.
"""

import ast
import functools
import re
import textwrap
import tomllib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from shapes.common.edits import Edit, edited
from shapes.common.errors import InputError, unknown_name

LESSONS = Path(import_module("shapes.lessons").__path__[0])
FAULT_MARK = "# fault"


@dataclass(frozen=True)
class RightAnswer:
    name: str  # empty for one that only helps to locate mistakes
    source: str  # a whole file


@dataclass(frozen=True)
class WrongAnswer:
    id: str
    diagnosis: str
    source: str  # a whole file
    faulty_lines: tuple[int, ...]


@dataclass(frozen=True)
class Kata:
    name: str  # of the folder
    folder: Path
    track: str
    order: int
    core: bool  # part of the two-week core, shown as a star
    trap: str
    hints: tuple[str, ...]
    starter: str  # a whole file, whose docstring is the statement
    solution: str  # a whole file
    reason: str  # why the solution works
    model: str | None  # the name in `shapes.variants` of the same computation

    # The answers are most of a kata's text, and are read on first use: a list needs none of them.
    @functools.cached_property
    def right_answers(self) -> tuple[RightAnswer, ...]:
        head, body = _split_at_body(_without_remarks(self.solution))
        entries = _table(self.folder).get("right", ())
        return tuple(RightAnswer(e.get("name", ""), _edited(head, body, e)) for e in entries)

    @functools.cached_property
    def wrong_answers(self) -> tuple[WrongAnswer, ...]:
        head, body = _split_at_body(_without_remarks(self.solution))
        return tuple(_wrong_answer(head, body, e) for e in _mistakes(self.folder, body).values())

    @property
    def statement(self) -> str:
        return ast.get_docstring(ast.parse(self.starter)) or ""

    @property
    def answer_name(self) -> str:
        """Of the function or class to write, which comes last in the solution."""
        return str(getattr(ast.parse(self.solution).body[-1], "name", self.name))

    @property
    def summary(self) -> str:
        return self.statement.partition("\n")[0]

    @property
    def spellings(self) -> tuple[RightAnswer, ...]:
        """The other right answers that are worth showing after a pass."""
        return tuple(answer for answer in self.right_answers if answer.name)


def kata_names() -> list[str]:
    """Every name, in study order."""
    return [kata.name for kata in all_kata()]


def all_kata() -> list[Kata]:
    """Every kata, in study order."""
    return sorted(map(read_kata, kata_folders()), key=lambda kata: (kata.order, kata.name))


def find_kata(name: str) -> Kata:
    """The kata called `name`; a mistyped name raises an error that suggests the nearest."""
    folders = {folder.name: folder for folder in kata_folders()}
    if name not in folders:
        # People say mha and gqa.
        short = [own for own in folders if name == "".join(word[0] for word in own.split("_"))]
        if len(short) == 1:
            raise InputError(f"There is no kata called {name!r}. Did you mean {short[0]!r}?")
        raise unknown_name("kata", name, folders)
    return read_kata(folders[name])


def kata_folders() -> list[Path]:
    return sorted(path.parent for path in LESSONS.glob("*/kata.toml"))


@functools.cache
def read_kata(folder: Path) -> Kata:
    """Read one folder, which need not be under lessons/."""
    text = (folder / "kata.toml").read_text(encoding="utf-8")
    table = tomllib.loads(re.split(r"(?m)^\[\[(?:right|wrong)\]\]", text, maxsplit=1)[0])
    return Kata(
        name=folder.name,
        folder=folder,
        track=table["track"],
        order=table["order"],
        core=table.get("core", False),
        trap=table["trap"],
        hints=tuple(map(_prose, table["hints"])),
        starter=(folder / "starter.py").read_text(encoding="utf-8"),
        solution=(folder / "solution.py").read_text(encoding="utf-8"),
        reason=_prose(table["reason"]),
        model=table.get("model"),
    )


@functools.cache
def _table(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "kata.toml").read_text(encoding="utf-8"))


def _mistakes(folder: Path, body: str) -> dict[str, dict[str, Any]]:
    """By id, the wrong answers of `folder` and of the kata it builds on that can edit `body`."""
    table = _table(folder)
    entries = {entry["id"]: entry for entry in table.get("wrong", ())}
    inherited = _mistakes(LESSONS / table["builds_on"], body) if "builds_on" in table else {}
    for name, entry in inherited.items():
        if "old" in entry and all(edit.fits(body) for edit in _edits(body, entry)):
            entries.setdefault(name, entry)
    return entries


def _edits(body: str, entry: dict[str, Any]) -> list[Edit]:
    """Each `old` gives way to its `new`; with no `old`, `new` is the whole body."""
    old, new = entry.get("old", body), entry["new"]
    pairs = [(old, new)] if isinstance(old, str) else zip(old, new, strict=True)
    return [Edit(*pair) for pair in pairs]


def _prose(text: str) -> str:
    """Join wrapped lines, so that they can be wrapped again. Indented lines are code, and stay."""
    lines: list[str] = []
    for line in text.strip("\n").splitlines():
        if lines and all(part[:1].strip() for part in (lines[-1], line)):
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return "\n".join(lines)


def _without_remarks(solution: str) -> str:
    """An edit need not quote a line's shape comment, and would make it stale."""
    return re.sub(r"(?m)(?<=\S)  # .*$", "", solution)


def body_of(source: str) -> str:
    return _split_at_body(source)[1].rstrip("\n")


def _split_at_body(source: str) -> tuple[str, str]:
    """The head of a file and its bare body: that of its last function, or all of its classes."""
    statements, lines = ast.parse(source).body, source.splitlines(keepends=True)
    last = statements[-1]
    if isinstance(last, ast.FunctionDef):
        start = last.body[0].lineno - 1
    else:
        start = next(each for each in statements if isinstance(each, ast.ClassDef)).lineno - 1
    while lines[start - 1].lstrip().startswith(("#", "@")):
        start -= 1
    return "".join(lines[:start]), textwrap.dedent("".join(lines[start:]))


def _joined(head: str, body: str) -> str:
    is_in_function = head.rstrip().endswith(":")
    return head + textwrap.indent(body.strip("\n"), "    " * is_in_function) + "\n"


def _edited(head: str, body: str, entry: dict[str, Any]) -> str:
    return _joined(head, edited(body, _edits(body, entry)))


def _wrong_answer(head: str, body: str, entry: dict[str, Any]) -> WrongAnswer:
    source = _edited(head, body, entry)
    lines = dict(enumerate(source.splitlines(), start=1))
    original = _joined(head, body).splitlines()
    marked = [number for number, line in lines.items() if line.endswith(FAULT_MARK)]
    changed = [number for number, line in lines.items() if line not in original]
    return WrongAnswer(entry["id"], _prose(entry["diagnosis"]), source, tuple(marked or changed))
