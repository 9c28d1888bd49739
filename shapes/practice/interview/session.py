"""Sitting a round: starting it, submitting, moving on and finishing."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from shapes.common.files import unused_path, write_atomically
from shapes.practice.interview.given import Part
from shapes.practice.interview.judging import judge
from shapes.practice.interview.open_round import RoundFile, open_rounds
from shapes.practice.interview.results import (
    Judgement,
    Mistake,
    PartResult,
    Round,
    Submission,
    clock,
)
from shapes.practice.interview.tasks import Task
from shapes.practice.progress import ProgressStore, RoundRecord
from shapes.practice.runner.runner import Runner
from shapes.practice.workspace import fingerprint


class Session:
    """Methods take the round as last read, and do nothing if another terminal has moved it on."""

    def __init__(self, progress: ProgressStore) -> None:
        self._progress = progress
        files = [file for file, _ in open_rounds(progress)]
        self._file = files[0] if files else RoundFile(progress.folder, progress.notify)

    def current(self) -> Round | None:
        return self._file.read()

    def folder(self, round_: Round) -> Path:
        return self._file.interviews / round_.folder_name

    def debrief_file(self, round_: Round) -> Path:
        return self.folder(round_) / "debrief.md"

    def start(self, task: Task, seed: int, minutes: float) -> None:
        def begin(already_open: Round | None) -> Round:
            if already_open:
                return already_open
            parts, now = task.deal(seed), time.time()
            name = task.label.replace(" ", "-")
            folder = unused_path(self._file.interviews / f"{name}-{seed}")
            return self._hand_out(
                Round(task.kind, task.name, seed, folder.name, now, 60 * minutes, parts)
            )

        self._progress.read()  # a refusal should come before the round, not after it
        self._file.change(begin)

    def work_file(self, round_: Round, part: Part) -> Path:
        """The file for `part`, written now unless it is there."""
        file = self.folder(round_) / part.file_name
        if not file.exists():
            self._file.require_folder()
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, part.handout)
        return file

    def submit(self, round_: Round, runner: Runner) -> Judgement:
        """Judge the part in hand, and go on to the next if that settles it."""
        part, submission = self._judge(round_, runner)
        judgement = submission.judgement
        if not judgement.passed and not self._is_attempted(round_, part, judgement):
            said = (judgement.notice or "Not right yet.") if part.must_pass else ""
            asked = f"{part.file_name} has not changed in this part. Is it saved?"
            return Judgement(notice=f"{said}\n{asked}".lstrip())

        def add(now: Round) -> Round:
            now = replace(now, submissions=(*now.submissions, submission))
            settled = judgement.passed if part.must_pass else not judgement.notice
            return self._hand_out(self._close(now, part, submission)) if settled else now

        self._advance(round_, add)
        return judgement

    def skip(self, round_: Round, runner: Runner) -> None:
        """Take the part in hand as it stands, and go on."""
        part, last = self._judge(round_, runner)
        self._advance(round_, lambda now: self._hand_out(self._close(now, part, last)))

    def finish(self, round_: Round, runner: Runner) -> None:
        """Take the part in hand as it stands, and leave the rest unreached."""
        part, last = self._judge(round_, runner)

        def end(now: Round) -> Round:
            now = self._close(now, part, last)
            rest = now.parts[len(now.results) :]
            unreached = [PartResult(p.title, p.file_name, p.points, p.kata) for p in rest]
            return replace(now, results=(*now.results, *unreached))

        self._advance(round_, end)

    def archive(self, round_: Round, debrief: str, pictures: Mapping[str, bytes] = {}) -> Path:
        """Save the debrief of a round that is over, and add the round to the progress."""
        path = self.debrief_file(round_)

        def store(stored: Round | None) -> Round | None:
            if stored != round_:
                return stored
            path.parent.mkdir(parents=True, exist_ok=True)
            for name, picture in pictures.items():
                write_atomically(path.with_name(name), picture)
            write_atomically(path, debrief)
            record = RoundRecord(
                kind=round_.kind,
                task=round_.task,
                seed=round_.seed,
                finished_at=round_.started_at + round_.seconds,
                seconds=round_.seconds,
                score=round_.score,
                out_of=round_.points,
                debrief=str(path),
                known=round_.known,
            )
            self._progress.record_round(record, round_.traps)
            return None

        self._file.change(store)
        return path

    def _judge(self, round_: Round, runner: Runner) -> tuple[Part, Submission]:
        part, at = round_.parts[len(round_.results)], round_.elapsed(time.time())
        return part, Submission(at, judge(part, runner, self.work_file(round_, part)))

    def _advance(self, seen: Round, edit: Callable[[Round], Round]) -> None:
        def guarded(now: Round | None) -> Round | None:
            unmoved = now and (now.started_at, now.results) == (seen.started_at, seen.results)
            return edit(now) if now and unmoved else now

        self._file.change(guarded)

    def _is_attempted(self, round_: Round, part: Part, judgement: Judgement) -> bool:
        """Edited in this part, or written ahead: it runs, and no earlier part asked for it."""
        asked_before = [earlier.to_write for earlier in round_.parts[: len(round_.results)]]
        if judgement.ran and part.to_write and part.to_write not in asked_before:
            return True
        return fingerprint(self.work_file(round_, part)) != round_.untouched

    def _hand_out(self, round_: Round) -> Round:
        part = round_.part_in_hand
        untouched = fingerprint(self.work_file(round_, part)) if part else ""
        return replace(round_, untouched=untouched)

    def _close(self, round_: Round, part: Part, last: Submission) -> Round:
        file = self.work_file(round_, part)
        attempted = bool(round_.submissions) or self._is_attempted(round_, part, last.judgement)
        history, notes = [*round_.submissions, last], []
        final = next((s for s in reversed(history) if s.judgement.ran), last)
        if final is not last:
            notes.append(f"The score is for your submission at {clock(final.at)}.")
        if attempted and not last.judgement.ran:
            notes.append(f"The file as you left it does not run. {last.judgement.notice}")
        if (late := file.stat().st_mtime - round_.started_at - round_.limit) >= 1:
            notes.append(f"The file was last saved {clock(late)} after time ran out.")
        mistakes = tuple(_timed(mistake, history) for mistake in final.judgement.mistakes)
        if part.is_own_code:
            mistakes = _first_of_each(history) if attempted else ()
        result = PartResult(
            title=part.title,
            file_name=part.file_name,
            points=part.points,
            kata=part.kata,
            seconds=max(last.at - round_.seconds, 0.0),
            submissions=len(round_.submissions),
            score=final.judgement.score,
            attempted=attempted,
            mistakes=mistakes,
            notes=tuple(notes),
        )
        return replace(round_, results=(*round_.results, result), submissions=())


def _timed(mistake: Mistake, history: list[Submission]) -> Mistake:
    """A fixed bug, with the time of the first submission that had it fixed."""
    times = (
        submission.at
        for submission in history
        for earlier in submission.judgement.mistakes
        if earlier.fixed and earlier.cause == mistake.cause
    )
    return replace(mistake, remark=f"fixed by {clock(next(times))}") if mistake.fixed else mistake


def _first_of_each(history: list[Submission]) -> tuple[Mistake, ...]:
    seen: dict[tuple[str, str], Mistake] = {}
    for submission in history:
        for mistake in submission.judgement.mistakes:
            remark = f"as it stood at {clock(submission.at)}"
            seen.setdefault((mistake.code, mistake.cause), replace(mistake, remark=remark))
    return tuple(seen.values())
