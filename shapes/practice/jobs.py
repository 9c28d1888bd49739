"""What the runner's worker does with a kata's file. This is the side that imports torch."""

import difflib
import functools
import time
from collections.abc import Iterator
from pathlib import Path

from shapes.common.errors import InputError
from shapes.common.usercode import load_file
from shapes.experiments.runs import Function, neutral_state
from shapes.practice.catalogue import all_kata, read_kata
from shapes.practice.examiner import Review
from shapes.practice.grader import grading
from shapes.practice.grader.adapting import fitted
from shapes.practice.grader.judging import cases_to_study
from shapes.practice.grader.locating import QUICK, THOROUGH
from shapes.practice.grader.spec import as_function, load_spec
from shapes.practice.grader.tracing import trace_case
from shapes.practice.grader.verdict import Announce, Verdict
from shapes.practice.grader.warming import rehearsals, warming_up

_SLICE_SECONDS = 0.05


def warm_up() -> None:
    """torch imports much of itself only on first use, which is not an answer's time."""
    for rehearsal in rehearsals(all_kata()[0]):
        rehearsal()


def prepare(_file: Path, folder: Path) -> bool:
    """A little more of the warm-up for one kata. True while some may be left."""
    end = time.monotonic() + _SLICE_SECONDS
    return any(time.monotonic() > end for _ in _warming_up(folder))


@functools.cache
def _warming_up(folder: Path) -> Iterator[None]:
    return warming_up(read_kata(folder))


def grade_file(
    file: Path, folder: Path, name: str, is_urgent: bool = False, report: Announce | None = None
) -> Verdict:
    effort = QUICK if is_urgent else THOROUGH
    return grading.grade(read_kata(folder), _load_answer(file, name), effort, report)


def review_file(file: Path, folder: Path) -> Review | None:
    spec = load_spec(read_kata(folder))
    if spec.checks.numpy:
        return None  # its steps would be torch's, and not NumPy's
    answer = _load_answer(file, spec.answer_name)
    with neutral_state():
        function = as_function(spec.checks, answer)
        spec = fitted(spec, function)
        case = cases_to_study(spec, function)[0]
        return Review(*(trace_case(spec, f, case).recording for f in (function, spec.solution)))


def _load_answer(file: Path, name: str) -> Function:
    members = vars(load_file(file))
    functions: dict[str, Function] = {key: item for key, item in members.items() if callable(item)}
    if name not in functions:
        near = "".join(f" Rename {own}?" for own in difflib.get_close_matches(name, functions, 1))
        kind = "class" if name[:1].isupper() else "function"
        raise InputError(f"{file.name} defines no {kind} called {name}.{near}")
    return functions[name]
