"""The process in which learners' files run. Its arguments name functions that warm it up."""

import faulthandler
import functools
import gc
import io
import linecache
import math
import os
import pkgutil
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import IO, Any, ClassVar

from shapes.common.errors import InputError
from shapes.common.garbage import torch_left_uncollected
from shapes.common.usercode import describe_error
from shapes.practice.runner import time_limit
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

MAX_PRINTED_CHARACTERS = 20_000
_FOR_THE_GIL = 0.5  # seconds that a thread of Python is given to get it
_JOB_DONE = 113  # a fork's exit status, and unlike any that an answer ends with by accident


def main(warm_ups: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    requests, replies, log = _take_standard_streams()
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    forks: list[int] = []
    threading.Thread(target=_listen, args=(requests, jobs, forks), daemon=True).start()
    faulthandler.enable(log)
    sys.breakpointhook = lambda *_, **__: print("(breakpoint() is skipped while grading)")
    with redirect_stderr(log), torch_left_uncollected():
        for name in warm_ups:
            pkgutil.resolve_name(name)()
    gc.freeze()  # or a collection now and then walks all of torch, in the middle of a job
    can_fork = _can_fork()
    send(replies, Ready(os.getpid(), can_fork))
    while True:
        job = jobs.get()
        work = functools.partial(_run, job, replies, log)
        if can_fork and not job.is_own:
            _in_a_fork(work, replies, forks)
        else:
            send(replies, work())
        if job.is_own:
            gc.collect()
            gc.freeze()  # what it prepared is there to stay


def _can_fork() -> bool:
    """macOS's own libraries do not survive a fork, nor do autograd's threads for accelerators."""
    torch = sys.modules.get("torch")
    return sys.platform == "linux" and not (torch and torch.accelerator.is_available())


def _in_a_fork(work: Callable[[], Done], replies: IO[bytes], forks: list[int]) -> None:
    """If the fork dies, the worker dies alike."""
    if not (pid := os.fork()):
        send(replies, Forked(os.getpid()))
        done = work()
        signal.signal(GIVE_UP, signal.SIG_IGN)  # or the job could be reported done twice
        send(replies, done)
        os._exit(_JOB_DONE)
    forks[:] = [pid]
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    forks.clear()
    if status == -GIVE_UP:
        send(replies, Done(None, "It was interrupted."))
    elif status != _JOB_DONE:
        faulthandler.disable()
        if status < 0:
            os.kill(os.getpid(), -status)
        os._exit(status)


@contextmanager
def _timed(seconds: float, replies: IO[bytes], log: IO[str]) -> Iterator[None]:
    """End the process `seconds` after the block began or last renewed its limit."""
    started, ended = -math.inf, threading.Event()

    def start() -> None:
        nonlocal started
        if time.monotonic() - started > seconds / 100:  # a quick job is spared the cost
            started = time.monotonic()
            # This timer is a thread of C, so it fires even if one long call holds the GIL.
            faulthandler.dump_traceback_later(seconds + _FOR_THE_GIL, exit=True, file=log)
            send(replies, Renewed())

    def stop_when_due() -> None:
        """With the GIL. Without it, reading a stack that Python is changing may crash."""
        while not ended.wait(started + seconds - time.monotonic()):
            if time.monotonic() >= started + seconds:
                log.write(f"Timeout ({seconds})\n")  # as the timer begins its report
                faulthandler.dump_traceback(log)
                os._exit(1)

    start()
    watcher = threading.Thread(target=stop_when_due, daemon=True)
    watcher.start()
    time_limit.listeners.append(start)
    try:
        yield
    finally:
        time_limit.listeners.remove(start)
        faulthandler.cancel_dump_traceback_later()
        ended.set()
        watcher.join()


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes], IO[str]]:
    """Move the parent's pipes to where an answer's reads and writes cannot reach them."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    log = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    sys.stderr = log  # for a failure of the worker itself
    return requests, replies, log


def _listen(requests: IO[bytes], jobs: "queue.SimpleQueue[Job]", forks: list[int]) -> None:
    try:
        for job in receive(requests):
            jobs.put(job)
    finally:
        with suppress(OSError, IndexError):
            os.kill(forks[0], 9)
        os._exit(0)  # the pipe closes however the parent ends


def _run(job: Job, replies: IO[bytes], log: IO[str]) -> Done:
    function = pkgutil.resolve_name(job.function)
    if job.reports:
        function = functools.partial(function, report=lambda value: send(replies, Reported(value)))
    output: Any = _Forwarder(replies)
    value = problem = None
    try:
        with (
            _timed(job.seconds, replies, log),
            redirect_stdout(output),
            redirect_stderr(output),
            _fresh_imports(job.file.parent),
        ):
            value = function(job.file, *job.arguments)
    except InputError as error:
        problem = str(error)
    except BaseException as error:
        problem = describe_error(error, job.file)
    return Done(value, problem)


@contextmanager
def _fresh_imports(folder: Path) -> Iterator[None]:
    """Let the file import its neighbours, as they are now."""
    path, start = list(sys.path), Path.cwd()
    sys.path_importer_cache[str(folder)] = FileFinder(str(folder), (_UncachedLoader, [".py"]))
    try:
        yield
    finally:
        sys.path[:] = path
        os.chdir(start)
        while _UncachedLoader.loaded:
            sys.modules.pop(_UncachedLoader.loaded.pop(), None)


class _UncachedLoader(SourceFileLoader):
    """Bytecode is keyed on a file's size and whole seconds, which two quick saves can share."""

    loaded: ClassVar[set[str]] = set()

    def get_code(self, fullname: str) -> CodeType:
        self.loaded.add(fullname)
        linecache.cache.pop(self.path, None)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Forwarder(io.TextIOBase):
    """Sends prints on at once, so that they outlive a crash."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self._room = MAX_PRINTED_CHARACTERS

    def write(self, text: str) -> int:
        if self._room > 0:
            send(self._replies, Printed(text[: self._room]))
            self._room -= len(text)
        return len(text)


if __name__ == "__main__":
    main(sys.argv[1:])
