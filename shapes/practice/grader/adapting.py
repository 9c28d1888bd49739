"""Making any kind of answer a function of its kata's arguments, or saying why it is none."""

import functools
import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from torch import nn

from shapes.experiments.cases import Arguments, Case, Draw
from shapes.experiments.runs import Function, attempt
from shapes.practice.grader.modules.answer import ModuleAnswer
from shapes.practice.grader.modules.fitting import fit
from shapes.practice.grader.modules.flaws import miscast
from shapes.practice.grader.modules.layers import Linear, is_bias
from shapes.practice.grader.rules import Breach
from shapes.practice.grader.spec import Spec


def why_uncallable(spec: Spec, answer: Any) -> str | None:
    names = list(spec.cases[0].build(spec.checks.inputs))
    own = getattr(answer, "__name__", spec.answer_name)
    if spec.checks.layers is None:
        if isinstance(answer, type):
            return f"{own} is a class. This asks for a function, {own}({', '.join(names)})."
        return _why_not(own, answer, names)
    sizes = list(inspect.signature(spec.checks.layers).parameters)
    if isinstance(answer, nn.Module):
        return f"Give the class {type(answer).__name__} itself: it is built at many sizes."
    if not isinstance(answer, type):  # a function that builds the module will do
        return _why_not(own, answer, sizes)
    if not issubclass(answer, nn.Module):
        return f"{own} is not a subclass of nn.Module."
    if answer.forward is nn.Module.forward and answer.__call__ is nn.Module.__call__:
        return f"{own} has no method called forward."
    if answer.__init__ is nn.Module.__init__:
        return f"{own} has no __init__, and is built as {own}({', '.join(sizes)})."
    inputs = [] if spec.checks.observe else ["self", *names[len(sizes) :]]
    return (
        _why_not(own, answer, sizes)
        or (inputs and _why_not("forward", answer.forward, inputs))
        or None
    )


def _why_not(title: str, function: Function, names: Iterable[str]) -> str | None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # built-ins have none
        return None
    try:
        signature.bind(*names)
    except TypeError as error:
        has = ", ".join(signature.parameters)
        return f"{title}({has}) cannot be called as {title}({', '.join(names)}): {error}."
    return None


def fitted(spec: Spec, function: Function) -> Spec:
    """Find a class's layout, and give the kata without the biases that the class goes without."""
    if not isinstance(function, ModuleAnswer):
        return spec
    every = [_values(spec, case) for case in spec.cases]
    cast, _ = attempt(lambda: function.cast(every[0]))
    if cast is None or miscast(cast):
        return spec
    # Which projections have a bias is known only with the layout, so that is found with none.
    bare = _bare(spec)
    shallowest = min(zip(spec.cases, every, strict=True), key=lambda each: len(each[1][-1]))[0]
    for case in dict.fromkeys([shallowest, spec.cases[0]] if cast.is_whole else spec.cases[:1]):
        values, known = _values(bare, case), _known_results(bare, case)
        if attempt(functools.partial(fit, function, values, known, spec.tolerance))[0]:
            break
    lacking: set[str] = set()
    for own in every:  # a deeper model has more roles
        if roles := attempt(functools.partial(function.roles, own))[0]:
            lacking |= {role for role in own[-1] if is_bias(role) and role not in roles}
    return _without(spec, frozenset(lacking))


@functools.cache
def _known_results(spec: Spec, case: Case) -> list[Any]:
    """Of a short call: the solution's first, and then those of the listed wrong answers."""
    own = (spec.solution, *spec.wrong_answers.values())
    calls = (each.briefly for each in own if isinstance(each, ModuleAnswer))
    runs = (attempt(functools.partial(call, _values(spec, case))) for call in calls)
    return [result for result, error in runs if error is None]


def was_miscast(spec: Spec, function: Function, case: Case) -> bool:
    """Whether a class's failure on `case` is void, as its weights were in the wrong places."""
    return isinstance(function, ModuleAnswer) and function.retracts_a_cast(_values(spec, case))


def likely_narrowings(spec: Spec) -> set[Spec]:
    """A class's kata without the biases that people commonly leave out."""
    if not isinstance(spec.solution, ModuleAnswer):
        return set()
    sizes = {spec.solution.split(_values(spec, case))[0] for case in spec.cases}
    layers = (layer for own in sizes for layer in spec.solution.layers(*own))
    linear = [each for each in layers if isinstance(each, Linear) and each.bias is None]
    fused = [each for each in linear if " " in each.names]
    by_head = [each for each in linear if tuple in (type(each.d_in), type(each.d_out))]
    lacking = (
        frozenset(f"b_{name}" for each in group for name in each.names.split())
        for group in (fused, by_head, linear)
    )
    return {_bare(spec), *(_without(spec, roles) for roles in lacking)} - {spec}


def _values(spec: Spec, case: Case) -> list[Any]:
    return list(case.build(spec.inputs).values())


@functools.cache
def _bare(spec: Spec) -> Spec:
    roles = (role for case in spec.cases for role in _values(spec, case)[-1])
    return _without(spec, frozenset(filter(is_bias, roles)))


@functools.cache
def _without(spec: Spec, roles: frozenset[str]) -> Spec:
    def inputs(draw: Draw, **settings: Any) -> Arguments:
        arguments = spec.inputs(draw, **settings)
        kept = {role: each for role, each in arguments["weights"].items() if role not in roles}
        return arguments | {"weights": kept}

    return replace(spec, inputs=inputs, narrowed_from=spec) if roles else spec


def parameter_flaw(spec: Spec, function: Function) -> Breach | None:
    """What keeps a class from being loaded with the kata's weights."""
    if not isinstance(function, ModuleAnswer):
        return None
    for case in spec.cases:
        cast, _ = attempt(functools.partial(function.cast, _values(spec, case)))
        if cast is not None and (breach := miscast(cast)):
            return replace(breach, case=case)
    return None
