"""The loop of a timed round."""

import math
import time

from rich.console import RenderableType
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from shapes.cli.keys import END, Keys, keyboard
from shapes.practice.interview.given import Part
from shapes.practice.interview.judging import judging_runner, prepare
from shapes.practice.interview.results import Round, clock
from shapes.practice.interview.reviewing import charts_of, with_evidence
from shapes.practice.interview.session import Session
from shapes.practice.runner.runner import Runner
from shapes.render import interview as views
from shapes.render.console import short_path, terminal
from shapes.render.debrief import debrief_markdown, debrief_pictures, debrief_view

TICK_SECONDS = 0.25
READING_SECONDS = 15  # then the judge gets ready for the part, which holds the screen for a moment
QUESTIONS = {"n": "Leave this part as it stands?", "f": "Finish the round now?"}


def sit_round(session: Session) -> None:
    with judging_runner(session.current()) as runner, keyboard() as keys:
        sitting = _Sitting(session, runner, keys)
        try:
            sitting.run()
        except KeyboardInterrupt:
            sitting.leave()
            raise
        finally:
            sitting.erase_clock()


class _Sitting:
    def __init__(self, session: Session, runner: Runner, keys: Keys) -> None:
        self._session = session
        self._runner = runner
        self._keys = keys
        self._console = terminal()
        self._shown: Part | None = None
        self._prepare_at = math.inf
        self._to_confirm: str | None = None
        self._status = ""  # what the last line says; empty once something is printed below it

    def run(self) -> None:
        # Read afresh on every tick, since another terminal may be on the same round.
        last_seen = None
        while round_ := self._session.current():
            last_seen = round_
            part = round_.part_in_hand
            if part is None:
                return self._debrief(round_)
            self._runner.start()
            if not round_.seconds_left():
                self._say(Text("Time is up.", "bold red"))
                self._session.finish(round_, self._runner)
                continue
            if part != self._shown:
                self._show_task(round_, part)
            self._show_clock(round_)
            key = self._keys.wait(TICK_SECONDS)
            if key in ("q", END):
                return self.leave()
            if key:
                self._obey(key, round_, part)
            elif time.monotonic() > self._prepare_at:
                self._prepare_at = math.inf
                prepare(part, self._runner, self._session.work_file(round_, part))
        if last_seen and self._session.debrief_file(last_seen).exists():
            return self._say("This round was finished in another terminal.")
        return self._say("This round is no longer open, and has no debrief.")

    def leave(self) -> None:
        if round_ := self._session.current():
            left = clock(round_.seconds_left())
            self._say(f"The clock keeps running: {left} left. Return with `shapes interview`.")

    def _obey(self, key: str, round_: Round, part: Part) -> None:
        asked, self._to_confirm = self._to_confirm, None
        if asked and key == "y":
            self._say(Text("Judging...", "dim"))
            (self._session.skip if asked == "n" else self._session.finish)(round_, self._runner)
        elif asked:
            return
        elif key in QUESTIONS:
            self._to_confirm = key
        elif key == "t":
            self._show_task(round_, part)
        elif key == "s":
            self._say(Text(f"Submitted at {clock(round_.elapsed(time.time()))}.", "dim"))
            self._say(views.submission_view(part, self._session.submit(round_, self._runner)))

    def _show_task(self, round_: Round, part: Part) -> None:
        self._shown, self._to_confirm = part, None
        self._prepare_at = time.monotonic() + READING_SECONDS
        file = self._session.work_file(round_, part)
        self._say(views.task_view(round_, part, file))

    def _show_clock(self, round_: Round) -> None:
        line = views.clock_line(round_.seconds_left(), QUESTIONS.get(self._to_confirm or ""))
        ticks = self._console.is_interactive
        status = line.plain if ticks else f"keys {self._to_confirm}"
        if status != self._status:
            self.erase_clock()
            line.truncate(self._console.width - 1)
            self._console.print(line, end="" if ticks else "\n")
            self._status = status

    def _debrief(self, round_: Round) -> None:
        self._say(Text("The clock has stopped. Preparing the debrief...", "dim"))
        folder = self._session.folder(round_)
        explained = with_evidence(round_, folder, self._runner)
        charts = charts_of(round_, folder, self._runner)
        text, pictures = debrief_markdown(explained, charts), debrief_pictures(charts)
        path = self._session.archive(round_, text, pictures)
        self._say(debrief_view(explained, charts))
        self._console.print(f"\nSaved as {short_path(path)}", soft_wrap=True)

    def _say(self, message: RenderableType) -> None:
        self.erase_clock()
        self._console.print(message, crop=False)

    def erase_clock(self) -> None:
        if self._status and self._console.is_interactive:
            erase = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))
            self._console.control(erase)
        self._status = ""
