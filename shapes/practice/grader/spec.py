"""A kata made ready to run."""

import copy
import functools
import inspect
import math
import zlib
from dataclasses import dataclass
from typing import Any

import einops
import numpy
import torch

from shapes.common.usercode import run_source
from shapes.experiments.cases import Arguments, Case, Draw, Inputs, remembering, standard_cases
from shapes.experiments.runs import Function, attempt
from shapes.experiments.values import Tolerance
from shapes.practice.catalogue import Kata, WrongAnswer
from shapes.practice.grader.arrays import ArrayAnswer
from shapes.practice.grader.checks import Checks
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.modules.flaws import KeepsNoState, UsesEveryParameter
from shapes.practice.grader.rules import NoTorch, Rule
from shapes.practice.grader.stated_example import PassesTheExample, example_calls
from shapes.tracer.annotations import annotated_axes


@dataclass(frozen=True, eq=False)
class Spec:
    """Each is made once, so whatever depends on it alone can be cached by it."""

    name: str
    answer_name: str
    checks: Checks
    routes: tuple[Function, ...]  # every right answer, the solution first
    wrong_answers: dict[WrongAnswer, Function]
    axes: dict[str, str]  # of each tensor argument, and of "return"
    inputs: Inputs
    cases: tuple[Case, ...]
    examples: tuple[Case, ...]  # the statement's, on which only values are compared
    rules: tuple[Rule, ...]  # the kata's own, and those of its kind of answer
    narrowed_from: "Spec | None" = None  # the kata with the biases that an answer goes without

    @property
    def solution(self) -> Function:
        return self.routes[0]

    @property
    def whole(self) -> "Spec":
        return self.narrowed_from or self

    @property
    def observe(self) -> Function | None:
        """That of a class is part of the function that the class is made into."""
        return None if self.checks.layers else self.checks.observe

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.checks.tolerance)

    @property
    def gradients(self) -> bool:
        return self.checks.gradients and not self.checks.numpy


@functools.cache
def load_spec(kata: Kata) -> Spec:
    path = kata.folder / "checks.py"
    checks: Checks = run_source(path.read_text("utf-8"), str(path))["CHECKS"]
    solution: Any = define(kata, kata.solution, "solution")
    others = kata.right_answers
    right = [solution, *(define(kata, a.source, f"right {i}") for i, a in enumerate(others))]
    wrong = {answer: define(kata, answer.source, answer.id) for answer in kata.wrong_answers}
    calls = [] if checks.layers else example_calls(kata, solution, numpy=checks.numpy)
    examples = (Case((("example", str(number)),)) for number in range(len(calls)))
    return Spec(
        name=kata.name,
        answer_name=kata.answer_name,
        checks=checks,
        routes=tuple(as_function(checks, answer) for answer in right),
        wrong_answers={known: as_function(checks, answer) for known, answer in wrong.items()},
        axes=annotated_axes(solution.forward if checks.layers else solution),
        inputs=remembering(functools.partial(_inputs, checks, calls)),
        cases=standard_cases(checks.inputs, checks.cases),
        examples=tuple(examples),
        rules=(*checks.rules, *_rules_of_the_kind(kata, checks)),
    )


def as_function(checks: Checks, answer: Function) -> Function:
    if not checks.layers:
        return ArrayAnswer(answer) if checks.numpy else answer
    module = ModuleAnswer(answer, checks.layers, checks.observe, checks.survey)
    attempt(lambda: module.cast(_with_most_roles(checks)))  # the others can be inferred from it
    return module


@functools.cache
def _with_most_roles(checks: Checks) -> list[Any]:
    inputs = functools.partial(_inputs, checks, [])
    every = (case.build(inputs) for case in standard_cases(checks.inputs, checks.cases))
    return list(max(every, key=lambda arguments: len(arguments["weights"])).values())


def _inputs(checks: Checks, examples: list[Arguments], draw: Draw, /, **settings: Any) -> Arguments:
    if "example" in settings:
        return copy.deepcopy(examples[int(settings["example"])])
    if checks.numpy:
        draw.dtype = torch.float64  # NumPy's own, to which even `x / np.sqrt(d)` widens float32
    arguments = checks.inputs(draw, **settings)
    if checks.layers:
        layers = checks.layers(*(arguments[n] for n in inspect.signature(checks.layers).parameters))
        arguments["weights"] = {k: v for layer in layers for k, v in layer.draw(draw).items()}
    return arguments


def _rules_of_the_kind(kata: Kata, checks: Checks) -> list[Rule]:
    if checks.layers:
        return [
            UsesEveryParameter(),
            *([] if checks.observe else [KeepsNoState()]),
            PassesTheExample(kata),
        ]
    return [NoTorch()] if checks.numpy else []


def define(kata: Kata, source: str, label: str) -> Function:
    """Run `source` and return the kata's function or class, with its lines open to citation."""
    # An edit of the solution has no place for imports of its own.
    namespace: dict[str, Any] = {
        "torch": torch,
        "F": torch.nn.functional,
        "nn": torch.nn,
        "np": numpy,
    }
    namespace |= {"__name__": kata.name, "math": math, "einops": einops}
    file = f"{kata.name} ({label} {zlib.crc32(source.encode()):x})"  # one name for one text
    answer: Function = run_source(source, file, namespace)[kata.answer_name]
    return answer
