"""Running an answer on one case of its kata."""

import functools
from dataclasses import replace
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map_only

from shapes.experiments import runs
from shapes.experiments.cases import Arguments, Case
from shapes.experiments.mismatch import Mismatch, first_mismatch
from shapes.experiments.runs import Function, Run
from shapes.practice.grader.arrays import ArrayAnswer
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.watching import call_answer, count_calls

BRIEF_CALLS = 600


def observed(spec: Spec, function: Function, /, **arguments: Any) -> Any:
    """What the kata compares: the answer's result, or what the kata's `observe` makes of it."""
    call, observe = functools.partial(call_answer, function), spec.observe
    return observe(call, **arguments) if observe else call(**arguments)


def run(spec: Spec, function: Function, case: Case, *, backward: bool = False) -> Run:
    call = functools.partial(observed, spec, function)
    return runs.run(call, case.build(spec.inputs), backward=backward)


def run_own(spec: Spec, function: Function, case: Case, *, backward: bool = False) -> Run:
    """Like `run`, but remembered: the kata's own answers never change."""
    return _remembered(spec, function, case, backward)


@functools.cache
def _remembered(spec: Spec, function: Function, case: Case, backward: bool) -> Run:
    own = run(spec, function, case, backward=backward)
    # Its graph would keep every activation alive.
    return replace(own, result=tree_map_only(Tensor, Tensor.detach, own.result))


def traceable(spec: Spec, case: Case, *functions: Function) -> tuple[list[Function], Arguments]:
    """The functions with no step but the answers' own, and the arguments that they then take."""
    arguments = case.build(spec.inputs)
    values, first = list(arguments.values()), functions[0]
    if isinstance(first, ModuleAnswer):
        names = first.split(list(arguments))[1]
        modules = [each.loaded(values) for each in functions if isinstance(each, ModuleAnswer)]
        observe = spec.checks.observe
        ready = [functools.partial(observe, module) if observe else module for module in modules]
        return list(ready), {name: arguments[name] for name in names}
    plain = [each.on_torch if isinstance(each, ArrayAnswer) else each for each in functions]

    def observing(function: Function) -> Function:
        return lambda *given: observed(spec, function, **dict(zip(arguments, given, strict=True)))

    return [observing(each) if spec.observe else each for each in plain], arguments


def axes_by_position(spec: Spec, arguments: Arguments) -> dict[int, str]:
    return {
        position: spec.axes[name]
        for position, (name, value) in enumerate(arguments.items())
        if name in spec.axes and isinstance(value, Tensor)
    }


def compare(spec: Spec, have: Run, want: Run) -> Mismatch | None:
    mismatch = first_mismatch(have, want, spec.tolerance, spec.checks.may_change)
    if mismatch and mismatch.failure == "type" and spec.checks.numpy:
        return replace(mismatch, symptom=mismatch.symptom.replace("a tensor", "an array"))
    return mismatch


def is_brief(spec: Spec, function: Function, case: Case) -> bool:
    """Whether the run makes few enough torch calls to be studied quickly."""
    call, arguments = functools.partial(observed, spec, function), case.build(spec.inputs)
    return count_calls(lambda: runs.run(call, arguments)) <= BRIEF_CALLS
