"""The lines that the runs of a wrong answer point to, before any edit is tried."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from shapes.experiments.diff.locating import locate
from shapes.experiments.diff.results import Parting
from shapes.experiments.runs import Function, attempt
from shapes.experiments.values import tensors_in
from shapes.practice.grader.judging import Trial
from shapes.practice.grader.likeness import known_values, steps_of
from shapes.practice.grader.lines import (
    Lead,
    distinct,
    is_answers,
    loop_around,
)
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.modules.flaws import MADE_HERE, in_own_names, later_lines, made_at
from shapes.practice.grader.running import axes_by_position, run_own, traceable
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.walking import Walk


def suspects_of(
    spec: Spec,
    function: Function,
    trial: Trial,
    walked: Walk,
    like: list[Lead],
    routes: int,
    seconds: float,
) -> tuple[Parting, list[Lead]]:
    """`like` are the lines by which a listed mistake has shown, so one before them may win."""
    if plain := _without_comparing(spec, function, trial, walked):
        return Parting(), distinct([*plain, *like])
    deadline = time.process_time() + seconds
    parting = _parting(spec, function, trial, routes, deadline)
    if spec.observe and not any(is_answers(s.location.file) for s in parting.suspects):
        parting = _parting(spec, function, trial, routes, deadline, _what_it_differentiates)
    found = [each for each in parting.suspects if is_answers(each.location.file)]
    own = [(each.location, each.note) for each in found]
    if all(each.evidence == "near" for each in found) and trial.run.error is None:
        own = [*_first_unknown(spec, trial, walked), *own]
    elif (
        like
        and found
        and found[0].evidence == "shown"
        and own[0][0] in walked.leading_to(like[0][0])
    ):
        like = [own[0], *like]
    return parting, distinct([*like[:1], *own[:1], *like[1:], *own[1:]])


def _without_comparing(spec: Spec, function: Function, trial: Trial, walked: Walk) -> list[Lead]:
    """For the failures that no value of a step shows."""
    assert trial.mismatch is not None
    match trial.mismatch.failure:
        case "type":
            return walked.ending
        case "shape":
            return _loop_of_a_wrong_length(spec, function, trial, walked)
        case "gradients":
            return _parameter_that_should_not_learn(spec, function, trial)
    return []


def _first_unknown(spec: Spec, trial: Trial, walked: Walk) -> list[Lead]:
    """Where no step after the fault can be compared, as after a random draw."""
    known = known_values(spec, trial.case)
    tensors = [each for each in walked.settings if not each.is_plain]
    right = [each for each in tensors if known.has(each.entries)]
    # A few whole numbers may be right by chance, and so vouch for nothing before them.
    vouching = {each.at for each in right if each.has_fractions}
    cleared = {each.at for each in right}.union(*map(walked.leading_to, vouching))
    unknown = [each for each in tensors if each.at not in cleared]
    return [(each.at, "the first value that no right answer has") for each in unknown[:1]]


def _loop_of_a_wrong_length(
    spec: Spec, function: Function, trial: Trial, walked: Walk
) -> list[Lead]:
    """The loop in which an axis grew round by round to a wrong length."""
    if not any(map(loop_around, walked.lines)):
        return []
    results = (trial.run.result, run_own(spec, spec.solution, trial.case).result)
    wrong = {
        mine
        for have, want in zip(*map(tensors_in, results), strict=False)
        if have.ndim == want.ndim
        for mine, theirs in zip(have.shape, want.shape, strict=True)
        if mine != theirs
    }
    steps = steps_of(spec, function, trial.case) if wrong else []
    shapes = defaultdict(list)
    for step in steps:
        if step.name == "cat":
            shapes[step.lines[0]].append(step.result.shape)
    for at, rounds in shapes.items():
        grown = {last for first, last in zip(rounds[0], rounds[-1], strict=False) if last > first}
        if grown & wrong and (loop := loop_around(at)):
            return [(loop[0], "the axis of the wrong length grows in this loop")]
    return []


def _parameter_that_should_not_learn(spec: Spec, function: Function, trial: Trial) -> list[Lead]:
    """The line that tries to freeze it, or else the one that makes it."""
    assert trial.mismatch is not None
    subject = trial.mismatch.subject
    want = run_own(spec, spec.solution, trial.case, backward=trial.backward).gradients or {}
    if not isinstance(function, ModuleAnswer) or subject not in want or want[subject].any():
        return []
    values = list(trial.case.build(spec.inputs).values())
    path = in_own_names(subject, function, values).removeprefix("self.").split()[0]
    made = made_at(function.cast(values).survey.module, path)
    attempts = [(at, "this does not freeze it") for at in later_lines(made, "requires_grad")]
    return [*attempts[:1], *((at, MADE_HERE) for at in made)]


def _what_it_differentiates(function: Function) -> Function:
    """A gradient left in `.grad` has no steps to compare, but the loss that it came from has."""

    def total_loss(*arguments: Any) -> Any:
        with torch.enable_grad(), mock.patch.object(torch.autograd, "backward") as backward:
            function(*arguments)
        return sum(call.args[0] for call in backward.call_args_list)

    return total_loss


def _parting(
    spec: Spec,
    function: Function,
    trial: Trial,
    routes: int,
    deadline: float,
    seen_as: Callable[[Function], Function] = lambda function: function,
) -> Parting:
    def located() -> Parting:
        (mine, *right), arguments = traceable(spec, trial.case, function, *spec.routes[:routes])
        return locate(
            seen_as(mine),
            [seen_as(route) for route in right],
            list(arguments.values()),
            axes=axes_by_position(spec, arguments),
            sizes=trial.case.sizes,
            gradients=trial.backward,
            tolerance=spec.checks.tolerance or 0.0,
            seconds=deadline - time.process_time(),
        )

    parting, _ = attempt(located)  # a class that cannot be built has only its error to show
    if parting is None or (parting.error and trial.run.error is None):
        return Parting()  # the imitation of NumPy raised, and the answer did not
    return parting
