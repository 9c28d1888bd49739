"""The one way from a target's name to a call of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from unittest.mock import patch

import torch

from shapes.common.errors import InputError
from shapes.common.source import place_title
from shapes.targets.built_in import built_in_target
from shapes.targets.hugging_face import hugging_face_target
from shapes.targets.inputs import UnknownAxesError, options_of
from shapes.targets.python_code import python_target
from shapes.targets.request import BUILT_IN, CODE, HUGGING_FACE, Request, kind_of
from shapes.targets.running import TargetTrace, run
from shapes.targets.target import Target
from shapes.targets.tensors import names_in


def build_target(name: str, request: Request, like: Target | None = None) -> Target:
    """The same name and request give the same weights and inputs each time.

    With `like`, it takes that target's tensors, in order, and its sizes.
    """
    torch.manual_seed(0)
    kind = kind_of(name)
    if kind == HUGGING_FACE:
        return hugging_face_target(name.removeprefix("hf:"), request, like)
    if kind == BUILT_IN:
        return built_in_target(name, request, like)
    return python_target(name, request, like)


def build_pair(first: str, second: str, request: Request) -> tuple[Target, Target]:
    """Two targets that take the same tensors. Each uses the options that it knows."""
    names = (first, second)
    request = replace(request, is_shared=True)
    # A model's config fixes its sizes, and a built-in's annotations its inputs. Code can follow.
    order = (HUGGING_FACE, BUILT_IN, CODE)
    leads = min((1, 0), key=lambda i: order.index(kind_of(names[i])))
    try:
        leader = build_target(names[leads], request)
    except UnknownAxesError:  # the other may be annotated
        leads = 1 - leads
        leader = build_target(names[leads], request)
    follower = build_target(names[1 - leads], request, leader)
    pair = (follower, leader) if leads else (leader, follower)
    takers = [target for target, name in zip(pair, names, strict=True) if kind_of(name) == CODE]
    for name in request.arguments:
        if all(name in target.unused for target in takers):
            raise InputError(f"Neither of the two has a parameter called {name!r}.")
    return pair


def trace_target(
    name: str,
    request: Request,
    trace: Callable[[Target], TargetTrace] = run,
    may_guess: bool = True,
) -> TargetTrace:
    """Build the target and give it to `trace`."""
    try:
        target = build_target(name, request)
    except UnknownAxesError as unknown:
        if not (may_guess and unknown.guesses):
            raise
        return _trace_a_guess(name, request, trace, unknown)
    traced = trace(target)
    if kind_of(name) != HUGGING_FACE:
        return replace(traced, notes=(*traced.notes, *_idle_sizes(target, traced)))
    if traced.needs_values:
        # transformers looks at values to skip work, such as a mask that blocks nothing. Under a
        # compiler, which has no values either, it does the work instead.
        with patch("torch.compiler.is_compiling", return_value=True):
            again = trace(build_target(name, request))
        if not again.recording.has_raised:
            traced = again
    return traced


def _trace_a_guess(
    name: str, request: Request, trace: Callable[[Target], TargetTrace], unknown: UnknownAxesError
) -> TargetTrace:
    """Only a run with no finding counts, since a finding might be the fault of the guess."""
    failures = []
    for guess in unknown.guesses:
        traced = trace_target(name, replace(request, inputs=request.inputs + guess), trace)
        if not traced.recording.findings:
            note = f"A guess that runs: {options_of(guess)}. Give other axes if it is wrong."
            return replace(traced, notes=(note, *traced.notes))
        failures.append((guess, traced.recording))
    guess, recording = max(failures, key=lambda failure: len(failure[1].steps))
    finding = recording.findings[-1]
    place = "".join(f" at {place_title(*location)}" for location in finding.locations[:1])
    tried = f"That guess got furthest, but had a finding{place}. Add it to see which.\n"
    raise UnknownAxesError(unknown.names, [guess], tried)


def _idle_sizes(target: Target, traced: TargetTrace) -> Iterator[str]:
    """A mistyped --size would otherwise change nothing, and say nothing."""
    if target.unclaimed and traced.recording.steps:
        axes = {axis for step in traced.recording.steps for axis in step.outputs[0].axes}
        names = {name for axis in axes if axis.is_known for name in names_in(axis.name)}
        if idle := [name for name in target.unclaimed if name not in names]:
            yield f"--size had no effect for {', '.join(idle)}: no axis or parameter has that name."
