"""What the runner and its worker say to each other, as pickles on a pair of pipes."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

GIVE_UP = 10  # Linux's SIGUSR1. It ends a fork, and unlike any other end leaves the worker alive


@dataclass(frozen=True, slots=True)
class Job:
    function: str  # `module:name`, so that the sender need not import it, or torch
    file: Path
    arguments: tuple[Any, ...]
    seconds: float
    is_own: bool = False  # it runs none of the learner's code, and what it leaves behind is wanted
    reports: bool = False  # the function takes `report`, which sends a value ahead of its result


@dataclass(frozen=True, slots=True)
class Ready:
    pid: int  # on Windows, not that of the launcher which a virtual environment puts between
    can_fork: bool


@dataclass(frozen=True, slots=True)
class Forked:
    pid: int


@dataclass(frozen=True, slots=True)
class Printed:
    text: str


@dataclass(frozen=True, slots=True)
class Reported:
    value: Any


@dataclass(frozen=True, slots=True)
class Renewed:
    """The job's time limit has started afresh."""


@dataclass(frozen=True, slots=True)
class Done:
    value: Any
    problem: str | None
    is_fatal: bool = False  # the worker has ended, or must


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Each message, until the other side is gone."""
    while True:
        try:
            yield pickle.load(pipe)
        except (EOFError, OSError, pickle.UnpicklingError):
            return
