"""Stopping an edited run that loops for ever or allocates hugely."""

import ctypes
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import psutil

_BUSY = 10  # how many times its CPU time a piece of work may take by the clock
_POLL_SECONDS = 0.025


class _Stopped(BaseException):
    """Not an `Exception`, so that the edited code's own handlers let it through."""


class Stopwatch:
    """Seconds of work, so that a busy machine gets as far as a quiet one; but not for ever."""

    def __init__(self) -> None:
        self._start = time.monotonic(), time.process_time()

    def spent(self) -> float:
        clock, cpu = time.monotonic() - self._start[0], time.process_time() - self._start[1]
        return max(min(cpu, clock), clock / _BUSY)  # several threads may be at work


class Guard:
    """Runs trials in the calling thread, while another thread watches the clock and the memory.

    A trial is stopped between two Python instructions, so one long call into C runs to its end.
    On Linux an allocation past the limit fails at once; elsewhere it is noticed once it is used.
    """

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._process = psutil.Process()
        self._thread = ctypes.c_ulong(threading.get_ident())
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._limit: tuple[Stopwatch, float] | None = None
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Guard":
        self._baseline = self._process.memory_info()
        self._watcher.start()
        self._cap = ExitStack()
        self._cap.enter_context(self._capped_allocations())
        return self

    def __exit__(self, *_: object) -> None:
        self._cap.close()
        self._closed.set()
        self._watcher.join()

    def passes(self, trial: Callable[[], object], seconds: float) -> bool:
        """Whether `trial` returns something true within the limits."""
        try:
            try:
                self._limit = Stopwatch(), seconds
                return bool(trial())
            finally:
                self._disarm()
        except (Exception, SystemExit, _Stopped):
            self._disarm()  # the stop may have landed inside the first call
            return False

    def _disarm(self) -> None:
        with self._lock:
            self._limit = None

    def _watch(self) -> None:
        collections, restarted = _full_collections(), None
        while not self._closed.wait(_POLL_SECONDS):
            is_too_big = self._process.memory_info().rss > self._baseline.rss + self._memory
            with self._lock:
                # In a large process one collection outlasts a trial, through no fault of the edit.
                before, collections = collections, _full_collections()
                if self._limit and collections != before and self._limit is not restarted:
                    self._limit = restarted = Stopwatch(), self._limit[1]
                if self._limit and (is_too_big or self._limit[0].spent() > self._limit[1]):
                    stop = ctypes.py_object(_Stopped)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(self._thread, stop)

    @contextmanager
    def _capped_allocations(self) -> Iterator[None]:
        if sys.platform != "linux":
            yield
            return
        import resource

        before = resource.getrlimit(resource.RLIMIT_DATA)
        limits = [each for each in before if each != resource.RLIM_INFINITY]
        cap = min([self._baseline.data + self._memory, *limits])
        resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)


def _full_collections() -> int:
    return int(gc.get_stats()[-1]["collections"])
