"""The loop of `shapes kata watch`."""

import functools
import os
import time
from pathlib import Path

from rich.text import Text

from shapes.cli.keys import END, Keys, keyboard
from shapes.cli.verdicts import show_check
from shapes.practice.catalogue import Kata, all_kata
from shapes.practice.examiner import Attempt, Examiner, grading_runner
from shapes.practice.grader.verdict import Verdict
from shapes.practice.interview.open_round import why_no_help
from shapes.practice.saves import POLL_SECONDS, Saves
from shapes.practice.workspace import KataState, Workspace
from shapes.render import kata as views
from shapes.render.attempt import review_view
from shapes.render.console import heading, terminal
from shapes.render.hints import next_hint_view
from shapes.render.verdict import explanation_view

KEYS = "h hint   n skip to the next   l list   q quit"
IDLE_SECONDS = 3


def watch_workspace(workspace: Workspace, first: Kata | None, *, core: bool) -> None:
    with grading_runner() as runner, keyboard() as keys:
        runner.start()
        _Watch(workspace, Examiner(workspace, runner), keys, core).run(first)


class _Watch:
    def __init__(self, workspace: Workspace, examiner: Examiner, keys: Keys, core: bool) -> None:
        self._workspace = workspace
        self._examiner = examiner
        self._keys = keys
        self._core = core
        self._console = terminal()
        self._kata_of = {workspace.file(kata): kata for kata in all_kata()}
        self._saves = Saves(self._kata_of)
        self._key: str | None = None  # heard, and not yet acted on
        self._saved: list[Path] = []  # likewise
        self._current: Kata | None = None
        self._latest: Attempt | None = None  # on the screen, and not yet looked at closely
        self._unprepared = all_kata()
        self._ready_since: float | None = None  # for a save of the current kata
        self._has_keyboard = os.isatty(0)

    def run(self, first: Kata | None) -> None:
        states = {state.kata: state for state in self._workspace.states()}
        self._open(states[first] if first else self._workspace.in_hand(core=self._core))
        self._rest()
        while True:
            self._listen(POLL_SECONDS)
            key, saved, self._key, self._saved = self._key, self._saved, None, []
            self._workspace.progress.require_folder()
            # A watch with no keyboard at all goes on until it is interrupted.
            if key == "q" or (key == END and self._has_keyboard):
                return
            if key in ("h", "l", "n"):
                self._obey(key)
                self._rest()
            if saved:
                for file in saved:
                    if self._check(self._kata_of[file]):
                        self._open(self._upcoming())
                self._rest()
            else:
                self._use_the_pause()

    def _listen(self, seconds: float = 0) -> bool:
        """Whether there is a key or a save to act on."""
        if not (self._key or self._saved):
            self._key, self._saved = self._keys.wait(seconds), self._saves.poll()
        return bool(self._key or self._saved)

    def _obey(self, key: str) -> None:
        if key == "l":
            self._console.print(heading(""))
            states = self._workspace.states(core=self._core)
            in_hand = self._workspace.in_hand(core=self._core)
            self._console.print(views.list_view(states, in_hand, self._console.width))
        elif key == "h" and (reason := why_no_help(self._workspace.progress)):
            self._console.print(heading(""))
            self._console.print(reason)
        elif self._current and key == "h":
            self._console.print(heading(""))
            study = functools.partial(self._examiner.study, self._current)
            self._console.print(next_hint_view(self._current, self._workspace.progress, study))
        else:
            self._open(self._upcoming())

    def _open(self, state: KataState | None) -> None:
        """Go to a kata, and on past any that turn out to be solved already."""
        self._latest = None
        while state:
            self._make_current(state.kata)
            self._console.print(heading(""))
            self._console.print(views.statement_view(state))
            if state.status not in ("unchecked", "failing") or not self._check(state.kata):
                return
            state = self._upcoming()
        self._current = None
        self._console.print()
        self._console.print(views.pointer_view(None))

    def _check(self, kata: Kata) -> bool:
        title = f"{self._workspace.file(kata).name} at {time.strftime('%H:%M:%S')}"
        self._console.print(heading(title))
        attempt = self._latest = show_check(self._examiner, kata, self._console, is_urgent=True)
        self._make_current(kata)
        if attempt.verdict.passed and not why_no_help(self._workspace.progress):
            self._console.print(review_view(kata, self._examiner.review(kata)))
        return attempt.verdict.passed

    def _rest(self) -> None:
        self._console.print()
        self._console.print(views.progress_bar(self._workspace.states(core=self._core)))
        self._ready_since = None

    def _use_the_pause(self) -> None:
        """Prepare the current kata, look closer at its failure, and later prepare the others."""
        if self._ready_since is None:
            if not (self._current and self._examiner.prepare(self._current)):
                keys = KEYS if self._has_keyboard else "Ctrl-C stops."
                self._console.print(Text(f"Watching for saves.   {keys}", "dim"))
                self._ready_since = time.monotonic()
        elif self._latest:
            attempt, self._latest = self._latest, None
            if closer := self._examiner.look_closer(attempt, self._listen):
                self._console.print(heading(f"{attempt.file.name}, after a longer search"))
                lines = Verdict(closer.kata, citations=closer.citations)
                self._console.print(explanation_view(lines))
        elif self._unprepared and time.monotonic() - self._ready_since > IDLE_SECONDS:
            if not self._examiner.prepare(self._unprepared[0]):
                del self._unprepared[0]

    def _make_current(self, kata: Kata) -> None:
        self._current = kata
        self._workspace.progress.set_current(kata.name)

    def _upcoming(self) -> KataState | None:
        return self._workspace.unsolved(core=self._core, after=self._current)
