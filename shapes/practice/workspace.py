"""The learner's folder: one `NAME.py` a kata, a conftest.py, and progress under `.shapes/`."""

import functools
import hashlib
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shapes.common.errors import InputError
from shapes.common.files import unused_path, write_atomically
from shapes.common.source import MAX_SOURCE_BYTES
from shapes.practice.catalogue import LESSONS, Kata, all_kata
from shapes.practice.progress import STATE_FOLDER, KataRecord, ProgressStore, workspace_here
from shapes.practice.stored import Notify

Status = Literal["missing", "to do", "unchecked", "failing", "passed"]

NOTEBOOKS = "notebooks"  # their folder

# Workspaces keep this line for good, so the module and its hook must keep their names.
PYTEST_HOOK = "from shapes.cli.pytest_plugin import pytest_collect_file"
CONFTEST = f'"""Makes plain `pytest` grade the kata here."""\n\n{PYTEST_HOOK}  # noqa: F401\n'


@dataclass(frozen=True)
class KataState:
    """Where the learner is with one kata."""

    kata: Kata
    file: Path
    status: Status


@dataclass(frozen=True)
class Setup:
    folder: Path
    added: int
    kept: int
    grades_under_pytest: bool  # False when the folder had a conftest.py of its own


class Workspace:
    def __init__(self, folder: Path, notify: Notify) -> None:
        self.folder = folder.resolve()
        self.progress = ProgressStore(self.folder / STATE_FOLDER, notify)

    def file(self, kata: Kata) -> Path:
        return self.folder / f"{kata.name}.py"

    def fill(self) -> Setup:
        """Write whatever is missing, and touch nothing that is there."""
        self.progress.read()  # refuses the workspace of a newer release
        self.progress.folder.mkdir(parents=True, exist_ok=True)
        added = [_add(self.file(kata), kata.starter) for kata in all_kata()]
        conftest = self.folder / "conftest.py"
        _add(conftest, CONFTEST)
        hooked = PYTEST_HOOK.encode() in conftest.read_bytes()
        return Setup(self.folder, added.count(True), added.count(False), hooked)

    def reset(self, kata: Kata) -> Path | None:
        """Put the starter back. Returns the backup of the edits, if there were any."""
        file, backup = self.file(kata), None
        self.progress.read()
        if file.exists() and file.read_bytes() != kata.starter.encode():
            backup = unused_path(self.progress.folder / "backups" / file.name)
            backup.parent.mkdir(exist_ok=True)
            write_atomically(backup, file.read_bytes())
        write_atomically(file, kata.starter)
        self.progress.forget_kata(kata.name)
        return backup

    def states(self, *, core: bool = False) -> list[KataState]:
        """In study order; with `core`, of the starred kata only."""
        progress = self.progress.read()
        return [
            KataState(kata, self.file(kata), self._status(kata, progress.of(kata.name)))
            for kata in all_kata()
            if kata.core or not core
        ]

    def unsolved(self, *, core: bool = False, after: Kata | None = None) -> KataState | None:
        """The first kata not passed. With `after`, the search starts there and goes round."""
        states = self.states()
        start = all_kata().index(after) + 1 if after else 0
        wanted = (s for s in states[start:] + states[:start] if s.kata.core or not core)
        return next(iter(self._left(wanted)), None)

    def in_hand(self, *, core: bool = False) -> KataState | None:
        """The kata last shown or checked or, once that has passed, the first that has not."""
        last = self.progress.read().current
        left = self._left(self.states(core=core))
        return next((s for s in left if s.kata.name == last), left[0] if left else None)

    def _left(self, states: Iterable[KataState]) -> list[KataState]:
        """Those not passed. The ones that the placement lets the learner skip come last."""
        known = self.progress.read().known
        left = (state for state in states if state.status != "passed")
        return sorted(left, key=lambda state: state.kata.name in known and state.status == "to do")

    def _status(self, kata: Kata, record: KataRecord) -> Status:
        now = fingerprint(self.file(kata))
        if not now:
            return "missing"
        if now in starter_fingerprints(kata):
            return "to do"
        if now != record.fingerprint:
            return "unchecked"
        return "passed" if record.passed else "failing"


def open_workspace(notify: Notify) -> Workspace:
    folder = workspace_here()
    if folder is None:
        raise InputError(
            "There is no kata workspace here. Go to yours, or make one with `shapes kata init`."
        )
    return Workspace(folder, notify)


def fingerprint(file: Path) -> str:
    """Tells versions of a file apart; empty if it cannot be read."""
    try:
        with file.open("rb") as source:
            return _digest(source.read(MAX_SOURCE_BYTES))
    except OSError:
        return ""


def starter_fingerprints(kata: Kata) -> set[str]:
    """Of an untouched file, whichever release wrote it."""
    return {_digest(kata.starter.encode()), *_earlier_starters().get(kata.name, ())}


@functools.cache
def _earlier_starters() -> dict[str, list[str]]:
    return tomllib.loads((LESSONS / "earlier_starters.toml").read_text(encoding="utf-8"))


def _digest(source: bytes) -> str:
    lines = b"\n".join(source.splitlines())  # git may change the line ends
    return hashlib.sha256(lines).hexdigest()[:16]


def _add(file: Path, content: str) -> bool:
    if os.path.lexists(file):
        return False
    write_atomically(file, content)
    return True
