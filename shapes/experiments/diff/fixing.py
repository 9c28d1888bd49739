"""Trying edits on the suspect lines, and keeping one only if the two then agree on fresh inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from shapes.experiments.diff.fresh import fresh_inputs
from shapes.experiments.diff.gradients import check_gradients
from shapes.experiments.diff.numbers import Numbers, numbers_of
from shapes.experiments.diff.recording import Called, Inputs, call, paired, record
from shapes.experiments.diff.results import Checkpoint, FixSearch, Parting
from shapes.experiments.diff.rounding import epsilon, largest_gap, plain_rounding
from shapes.experiments.fixes import Budget, Progress, find_fix
from shapes.experiments.runs import Function
from shapes.experiments.state import Snapshot
from shapes.tracer.graph import Op
from shapes.tracer.recorder import Recorder

# The search gets this many times the two plain runs, within these bounds in seconds.
_PASSES, _LEAST, _MOST = 30, 6.0, 120.0
_SLOW = 0.03  # seconds: a shorter run is quicker to finish than to watch and cut short


@dataclass(frozen=True)
class Agreement:
    mine: Function
    reference: Function
    state: Snapshot
    allowed_gap: float | None = None  # None for the usual rounding of the results' dtype
    is_cast: bool = False  # one of the two models runs in half precision on purpose

    def run(self, function: Function, inputs: Inputs) -> Called:
        try:
            called = call(function, replace(inputs, gradients=False))
            called.detach()
            return called
        finally:
            self.state.restore()

    def holds(self, inputs: Inputs, want: Called) -> bool:
        have = self.run(self.mine, inputs)
        pairs = paired(have, want) if have.error is None else None
        if not pairs:
            return False
        results = [(have.outputs[a], want.outputs[b]) for a, b in pairs]
        allowed = self.allowed_gap or plain_rounding(want.outputs.values())
        if not self.is_cast and any(own.dtype != right.dtype for own, right in results):
            return False
        if largest_gap(results) > allowed:
            return False
        if not inputs.gradients:
            return True
        try:
            runs = [record(function, inputs) for function in (self.mine, self.reference)]
            return (
                runs[0].error is None and check_gradients(runs[0], runs[1], pairs).parting is None
            )
        finally:
            self.state.restore()


def search_for_a_fix(
    agreement: Agreement,
    inputs: Inputs,
    parting: Parting,
    plain_seconds: float,
    progress: Callable[[Progress], None] | None,
) -> FixSearch:
    budget = Budget(seconds=min(max(_PASSES * plain_seconds, _LEAST), _MOST))
    want = agreement.run(agreement.reference, inputs)
    # The reference's results are taken before any edit, which might reach code that both share.
    cases = [(each, agreement.run(agreement.reference, each)) for each in fresh_inputs(inputs)]
    cases = [(each, right) for each, right in cases if right.error is None]
    if parting.error is None:  # a size that my code never took is no test of a fix
        cases = [case for case in cases if agreement.run(agreement.mine, case[0]).error is None]
    if not cases:
        return FixSearch(None, 0, True, 0)
    checkpoint = parting.checkpoint if plain_seconds > _SLOW else None

    def accept() -> bool:
        if checkpoint is not None:
            return _reaches(checkpoint, agreement, inputs)
        return agreement.holds(inputs, want)

    def confirm() -> bool:
        unchecked = cases if checkpoint is None else [(inputs, want), *cases]
        return all(agreement.holds(*case) for case in unchecked)

    search = find_fix(
        [suspect.location for suspect in parting.suspects],
        accept,
        confirm=confirm,
        budget=budget,
        progress=progress,
        symptom=parting.pattern,
        constants=parting.numbers,
    )
    return FixSearch(search.fix, search.tries, search.complete, 1 + len(cases))


class _Decided(BaseException):
    """Ends a run early. User code that catches `Exception` must not catch it."""


def _reaches(checkpoint: Checkpoint, agreement: Agreement, inputs: Inputs) -> bool:
    """Whether the step just past the fault comes out right. The layers after it are not run."""
    wanted = Numbers(np.array(checkpoint.numbers))
    last_op = 1.3 * checkpoint.ops + 40  # an edit may add steps

    def watch(op: Op, args: Any, kwargs: Any, result: Any) -> None:
        if op.index > last_op:
            raise _Decided(False)
        tensor = result[0] if isinstance(result, tuple) else result
        if isinstance(tensor, Tensor) and tensor.numel() == checkpoint.size:
            if op.index > 0.7 * checkpoint.ops - 40 and not op.signature.is_view:
                if wanted.are_among([numbers_of(tensor)], max(5e-5, 4 * epsilon([tensor]))):
                    raise _Decided(True)

    def watched(*arguments: Any) -> None:
        with Recorder(observer=watch):
            agreement.mine(*arguments)

    try:
        agreement.run(watched, inputs)
    except _Decided as decided:
        return bool(decided.args[0])
    return False
