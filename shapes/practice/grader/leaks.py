"""What a wrong answer lets through that the solution does not: "it sees the future"."""

import functools
from dataclasses import replace
from typing import Any

import torch

from shapes.experiments.probes.engine import first_leak, probe
from shapes.experiments.probes.results import FUTURE, PADDING, SAMPLES
from shapes.experiments.probes.setting import Promises
from shapes.experiments.probes.wording import witness_sentence
from shapes.experiments.runs import Function, attempt
from shapes.practice.grader.running import axes_by_position, traceable
from shapes.practice.grader.spec import Spec

_OPENINGS = {
    SAMPLES: "Your answer mixes the samples of the batch.",
    PADDING: "Your answer sees the padding.",
    FUTURE: "Your answer sees the future.",
}


@functools.cache
def promises_kept(spec: Spec) -> Promises | None:
    """No kata declares any: they are those that the solution is seen to keep."""
    masks = [
        position
        for position, (name, value) in enumerate(spec.cases[0].build(spec.inputs).items())
        if spec.axes.get(name) == "batch seq" and value.dtype == torch.bool
    ]
    asked = Promises(causal=True, padding=None if spec.checks.layers else min(masks, default=None))
    engine = functools.partial(probe, fix_seconds=0)
    probing = None if spec.checks.observe else _probed(engine, spec, spec.solution, asked)
    held = {each.check for each in probing.outcomes if each.status == "held"} if probing else ()
    padding = asked.padding if PADDING in held else None
    kept = replace(asked, independent=SAMPLES in held, causal=FUTURE in held, padding=padding)
    return kept if held else None


def leak_in(spec: Spec, function: Function) -> str | None:
    promises = promises_kept(spec.whole)
    leak = _probed(first_leak, spec, function, promises) if promises else None
    return f"{_OPENINGS[leak[0]]} {witness_sentence(*leak)}" if leak else None


def _probed(engine: Function, spec: Spec, function: Function, promises: Promises) -> Any:
    def probed() -> Any:
        (call,), arguments = traceable(spec, spec.cases[0], function)
        axes = axes_by_position(spec, arguments)
        return engine(call, list(arguments.values()), axes, promises, sizes=spec.cases[0].sizes)

    return attempt(probed)[0]
