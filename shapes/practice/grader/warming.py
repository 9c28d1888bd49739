"""The work that is the same for every answer to a kata, done while the learner types."""

import functools
import importlib
from collections.abc import Callable, Iterator

from shapes.experiments.runs import neutral_state
from shapes.practice.catalogue import Kata
from shapes.practice.grader.adapting import likely_narrowings
from shapes.practice.grader.grading import grade, silenced
from shapes.practice.grader.idioms import token_counts
from shapes.practice.grader.judging import small_cases
from shapes.practice.grader.leaks import promises_kept
from shapes.practice.grader.likeness import known_values, own_steps
from shapes.practice.grader.locating import QUICK
from shapes.practice.grader.matching import culprit_of, fresh_case
from shapes.practice.grader.mix_ups import mix_ups
from shapes.practice.grader.running import run_own
from shapes.practice.grader.spec import define, load_spec
from shapes.practice.grader.tracing import usual_findings

Step = Callable[[], object]

# `torch._check` imports it, and so do many of torch's functions that are written in Python.
_IMPORTED_ON_FIRST_USE = "torch.fx.experimental.symbolic_shapes"


def warm_up(kata: Kata) -> None:
    for _ in warming_up(kata):
        pass


def warming_up(kata: Kata) -> Iterator[None]:
    """Pauses after each small step, so that a save need not wait for them all."""
    for step in _steps(kata):
        with neutral_state(), silenced():
            step()
        yield


def rehearsals(kata: Kata) -> Iterator[Step]:
    """A pass and a failure, which take torch and the grader through what they set up once."""
    for source in (kata.solution, *(wrong.source for wrong in kata.wrong_answers[:1])):
        yield functools.partial(grade, kata, define(kata, source, "warm-up"), QUICK)


def _steps(kata: Kata) -> Iterator[Step]:
    yield from rehearsals(kata)
    yield functools.partial(importlib.import_module, _IMPORTED_ON_FIRST_USE)
    yield token_counts
    whole = load_spec(kata)
    yield functools.partial(promises_kept, whole)
    for wrong, function in whole.wrong_answers.items():
        yield functools.partial(culprit_of, whole, wrong)
        yield functools.partial(own_steps, whole, function, whole.cases[0])
    for spec in (whole, *likely_narrowings(whole)):
        usual, fresh = spec.cases[0], fresh_case(spec.cases[0])
        yield functools.partial(usual_findings, spec, usual)
        yield functools.partial(known_values, spec, usual)
        for case in (*spec.cases, *([fresh] if fresh.suits(spec.inputs) else [])):
            yield functools.partial(run_own, spec, spec.solution, case)
        for case in (*spec.cases, *small_cases(spec)) if spec.gradients else ():
            yield functools.partial(run_own, spec, spec.solution, case, backward=True)
        # Most candidates for a match are ruled out by the first case that an answer fails.
        for function in (*spec.wrong_answers.values(), *mix_ups(spec).values()):
            for case in spec.cases[:2]:
                yield functools.partial(run_own, spec, function, case)
