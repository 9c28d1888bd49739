"""The parent's side: start the worker, give it a file, and stop it at a limit."""

import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from shapes.common.errors import InputError
from shapes.common.units import format_bytes
from shapes.practice.runner.messages import (
    GIVE_UP,
    Done,
    Forked,
    Job,
    Printed,
    Ready,
    Renewed,
    Reported,
    receive,
    send,
)

TIME_LIMIT_SECONDS = 10.0
MEMORY_LIMIT_BYTES = 2**30  # on top of what the worker held when the job began
POLL_SECONDS = 0.02
GRACE_SECONDS = 5.0  # for the worker's own timer, which also finds the line

Report = Callable[[Any], None]


@dataclass(frozen=True, slots=True)
class JobResult:
    value: Any  # what the function returned; None after a problem
    problem: str | None  # why there is no value, in plain words
    printed: str


class Runner:
    """Runs one job at a time. `warm_up` names functions, as `module:name`, for each new worker."""

    def __init__(
        self, *warm_up: str, seconds: float = TIME_LIMIT_SECONDS, memory: int = MEMORY_LIMIT_BYTES
    ) -> None:
        self._warm_up = warm_up
        self._seconds = seconds
        self._memory = memory
        self._worker: _Worker | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> "_Worker":
        """Begin to warm a worker, unless there is one. Returns at once."""
        if self._worker and not self._worker.alive:
            self.close()
        self._worker = self._worker or _Worker(self._warm_up)
        return self._worker

    def close(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None

    def run(
        self,
        function: str,
        file: Path,
        *arguments: Any,
        stands: Callable[[Any], bool] = lambda _: False,
        report: Report | None = None,
    ) -> JobResult:
        """Call `function(file, *arguments)` where no earlier file can have spoiled the result.

        `stands` tells the values that are good from any process, such as a pass. With `report`,
        the function gets a keyword of that name, by which it can send values ahead of its result.
        """
        worker = self.start()
        was_clean = worker.is_clean
        job = Job(function, file.resolve(), arguments, self._seconds, reports=bool(report))
        result = self._submit(job, report if was_clean else None)
        if worker.can_fork or (result.value is not None and stands(result.value)):
            return result
        self.close()
        self.start()
        if was_clean:
            return result
        return self.run(function, file, *arguments, stands=stands, report=report)

    def run_until(
        self, is_interrupted: Callable[[], bool], function: str, file: Path, *arguments: Any
    ) -> Any:
        """The value of a job that can be done without. None if it is interrupted or fails.

        Only a fork can be given up at no cost, so elsewhere the job is not begun.
        """
        if not self.start().can_fork:
            return None
        job = Job(function, file.resolve(), arguments, self._seconds)
        return self._submit(job, is_interrupted=is_interrupted).value

    def prepare(self, function: str, file: Path, *arguments: Any) -> bool:
        """Run none but our own code, in the worker itself, so that later jobs find it done.

        True if the function says that it has more to do.
        """
        job = Job(function, file.resolve(), arguments, self._seconds, is_own=True)
        return bool(self._submit(job).value)

    def _submit(
        self,
        job: Job,
        report: Report | None = None,
        is_interrupted: Callable[[], bool] = lambda: False,
    ) -> JobResult:
        printed: list[str] = []
        worker, done = self.start(), None
        try:
            worker.wait_until_ready()
            worker.is_clean &= job.is_own or worker.can_fork
            for news in self._supervise(worker, job, is_interrupted):
                if isinstance(news, Printed):
                    printed.append(news.text)
                elif isinstance(news, Done):
                    done = news
                    break
                elif report:
                    report(news.value)
        finally:
            if done is None or done.is_fatal:
                self.close()
        assert done is not None
        return JobResult(done.value, done.problem, "".join(printed))

    def _supervise(
        self, worker: "_Worker", job: Job, is_interrupted: Callable[[], bool]
    ) -> Iterator[Printed | Reported | Done]:
        """What the job sends, and a `Done` in its place if it passes a limit or dies."""
        process = worker.pid
        ceiling = _memory(process) + self._memory
        worker.submit(job)
        # Time is counted in polls, which Ctrl-Z does not use up.
        polls_left = polls_allowed = (job.seconds + GRACE_SECONDS) / POLL_SECONDS
        while polls_left > 0:
            polls_left -= 1
            for message in worker.messages_within(POLL_SECONDS):
                if isinstance(message, Forked):
                    process = message.pid
                elif isinstance(message, Renewed):
                    polls_left = polls_allowed
                else:
                    yield message or _stopped(_cause_of_death(worker, job))
            if _memory(process) > ceiling:
                yield _stopped(
                    f"{job.file.name}: stopped for using over {format_bytes(self._memory)} of "
                    "memory. The test inputs are tiny: look for a size that is far too large, or "
                    "a list that never stops growing."
                )
            if process != worker.pid and is_interrupted():
                with suppress(ProcessLookupError):
                    os.kill(process, GIVE_UP)
        yield _stopped(f"{job.file.name}: {_too_slow(job)}")


class _Worker:
    def __init__(self, warm_up: tuple[str, ...]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed in stop()
        self._child = psutil.Popen(
            # -P: a learner's `random.py` in the current folder must not replace Python's.
            [sys.executable, "-P", "-m", "shapes.practice.runner.worker", *warm_up],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        )
        self.pid, self.can_fork = 0, False
        self.is_clean = True  # no file has run in the process itself
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def wait_until_ready(self) -> None:
        while not self.pid:
            for message in self.messages_within(POLL_SECONDS):
                if not isinstance(message, Ready):
                    cause = self.last_words()[1].strip().rpartition("\n")[2]
                    raise InputError(f"The process that runs answers did not start. {cause}")
                self.pid, self.can_fork = message.pid, message.can_fork
                return

    def submit(self, job: Job) -> None:
        with suppress(OSError):  # a dead worker is noticed by its silence
            send(self._child.stdin, job)

    def messages_within(self, seconds: float) -> Iterator[Any]:
        """Messages as they come; None when the worker has ended."""
        end = time.monotonic() + seconds
        with suppress(queue.Empty):
            while (left := end - time.monotonic()) > 0:
                yield self._inbox.get(timeout=left)

    def last_words(self) -> tuple[int, str]:
        """The exit status and the log of a worker that has ended."""
        with suppress(psutil.TimeoutExpired):
            self._child.wait(GRACE_SECONDS)
        self._log.seek(0)
        return self._child.returncode, self._log.read().decode(errors="replace")

    def stop(self) -> None:
        family: list[psutil.Process] = [self._child]
        with suppress(psutil.Error):
            family += self._child.children(recursive=True)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._child.wait()
        with suppress(OSError):
            self._child.stdin.close()
        self._log.close()

    def _listen(self) -> None:
        try:
            with self._child.stdout as pipe:
                for message in receive(pipe):
                    self._inbox.put(message)
        finally:
            self._inbox.put(None)


def _memory(pid: int) -> int:
    with suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def _stopped(problem: str) -> Done:
    return Done(None, problem, is_fatal=True)


def _too_slow(job: Job) -> str:
    return f"stopped after {job.seconds:g} seconds. Is there an endless loop?"


def _cause_of_death(worker: _Worker, job: Job) -> str:
    status, log = worker.last_words()
    line = re.search(rf'File ".*[/\\]{re.escape(job.file.name)}", line (\d+)', log)
    place = f"{job.file.name}:{line[1]}" if line else job.file.name
    if re.search(r"^Timeout \(", log, re.MULTILINE):
        return f"{place}: {_too_slow(job)}"
    if crash := re.search(r"(?:Fatal Python error|Windows fatal exception): (.*)", log):
        return f"{place}: Python crashed ({crash[1].strip()})."
    if status and status < 0:
        return f"{place}: the system ended the process ({signal.strsignal(-status)})."
    return f"{place}: the code ended the process, with exit status {status}."
