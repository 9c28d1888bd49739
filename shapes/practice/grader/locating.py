"""Where a wrong answer parts from the solution, and an edit that makes it pass."""

import time
from dataclasses import dataclass, replace
from itertools import filterfalse

from shapes.common.frames import raised_at
from shapes.common.source import Location, Source, source_of
from shapes.experiments.diff.results import Parting
from shapes.experiments.fixes import Budget, Fix
from shapes.experiments.runs import Function
from shapes.practice.catalogue import WrongAnswer
from shapes.practice.grader.fixing import Tried, try_edits, try_numbers
from shapes.practice.grader.judging import Trial
from shapes.practice.grader.likeness import lines_like_the_fault
from shapes.practice.grader.lines import (
    Lead,
    bindings_at,
    cite,
    distinct,
    is_alias,
    is_answers,
    is_routine,
    loop_around,
    variables_of,
)
from shapes.practice.grader.omissions import if_a_step_is_missing
from shapes.practice.grader.running import run
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.suspecting import suspects_of
from shapes.practice.grader.verdict import Citation
from shapes.practice.grader.walking import Walk, walk

MAX_CITATIONS = 2  # and the line that raised
_RAISED = "the error is raised here"
_FOR_NUMBERS = 0.15  # the share of the time that is kept back from the edits


@dataclass(frozen=True)
class Effort:
    """How hard to look for the line and the fix. Whether an answer passes never depends on it."""

    routes: int  # right answers whose steps count as known
    seconds: float  # of CPU time, for finding where the answer parts from them
    suspects: int  # lines to edit
    budget: Budget  # for editing them; its seconds include those above


QUICK = Effort(1, 0.1, 8, Budget(tries=300, seconds=0.2, for_better=30))  # for a verdict on saving
THOROUGH = Effort(3, 1.5, 60, Budget(tries=5000, seconds=5.0, for_better=400))


@dataclass(frozen=True)
class Located:
    citations: tuple[Citation, ...]
    parting: Parting
    fix: Fix | None
    cause: str | None = None


def locate_failure(
    spec: Spec, function: Function, trial: Trial, known: WrongAnswer | None, effort: Effort
) -> Located:
    assert trial.mismatch is not None
    deadline = time.thread_time() + effort.budget.seconds
    walked = walk(lambda: run(spec, function, trial.case))
    if trial.mismatch.failure == "type" and trial.run.result is None and walked.lacks_return:
        cause = "The function reaches its end without a return statement."
        return Located(
            cite([(walked.ending[0][0], "the function ends here")]), Parting(), None, cause
        )
    stack = raised_at(trial.run.error) if trial.run.error else ()
    raised = [(at, _RAISED) for at in stack if is_answers(at.file)][:1]
    if isinstance(trial.run.error, AttributeError) and not raised:
        return Located((), Parting(), None)  # a method that the kata calls is missing

    like = lines_like_the_fault(spec, function, trial, known, walked) if known else []
    is_listed = bool(known and like and not trial.backward and _is_written_like(known, walked))
    parting, suspects = Parting(), like
    if not is_listed:
        parting, own = suspects_of(
            spec, function, trial, walked, like, effort.routes, effort.seconds
        )
        suspects = own or raised or ([] if trial.run.error else walked.ending)
    cited = [at for at, _ in suspects]
    stepless = {each.at for each in walked.settings if each.is_plain or is_alias(each.at)}
    variables = variables_of(cited[:MAX_CITATIONS], set(filterfalse(is_routine, stepless)))

    def budget(share: float) -> Budget:
        return replace(effort.budget, seconds=share * (deadline - time.thread_time()))

    tried = Tried()
    if lines := _lines_to_edit(cited, variables, walked)[: effort.suspects]:
        tried = try_edits(spec, function, trial, parting, lines, budget(1 - _FOR_NUMBERS))
        if not tried.lines and variables:
            tried = try_numbers(spec, function, trial, parting, list(dict(variables)), budget(1))
    if tried.lines:
        suspects = [*tried.lines, *suspects[:1]]
    elif suspects and lines and not is_listed:
        suspects = if_a_step_is_missing(spec, trial.case, suspects, walked)
    if not tried.lines and trial.mismatch.failure in ("values", "shape", "error"):
        suspects = [*suspects, *variables]
    leads = distinct(suspects)
    likeliest = [*leads[:1], *(lead for lead in leads[1:] if raised or not is_routine(lead[0]))]
    return Located(cite([*likeliest[:MAX_CITATIONS], *raised]), parting, tried.fix, parting.cause)


def _lines_to_edit(cited: list[Location], variables: list[Lead], walked: Walk) -> list[Location]:
    """The suspects, what sets their variables, and then every line that ran, the latest first."""
    loops = [loop for at in cited[:1] for loop in loop_around(at)]
    makers = [binding.location for at in cited[:1] for binding in bindings_at(at)]
    rest = sorted(walked.lines, reverse=True)
    lines = dict.fromkeys(
        [*cited[:MAX_CITATIONS], *loops, *dict(variables), *cited, *makers, *rest]
    )
    return sorted(lines, key=lambda at: at not in cited[:MAX_CITATIONS] and is_routine(at))


def _is_written_like(known: WrongAnswer, walked: Walk) -> bool:
    """Then its faulty line is known, and nothing need be searched."""
    theirs = Source.from_text(known.source)
    codes = {theirs.code(number) for number in range(1, len(theirs.lines) + 1)}
    return all(source_of(at.file).code(at.line) in codes for at in walked.lines)
