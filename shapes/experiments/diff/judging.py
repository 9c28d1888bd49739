"""Whether two functions differ by more than rounding, weights or chance, and if so where."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from shapes.common.errors import error_text
from shapes.common.frames import raised_at
from shapes.common.source import place_title
from shapes.common.units import dtype_name, plural
from shapes.experiments.diff.citing import Citer
from shapes.experiments.diff.fixing import Agreement, search_for_a_fix
from shapes.experiments.diff.gradients import check_gradients
from shapes.experiments.diff.locating import parting_of
from shapes.experiments.diff.recording import Called, Inputs, Recorded, call, paired, record
from shapes.experiments.diff.results import Comparison, Parting, Suspect, Verdict
from shapes.experiments.diff.rounding import (
    choice_of_rounding,
    epsilon,
    exactly,
    largest_gap,
    plain_rounding,
    round_weights_alike,
)
from shapes.experiments.diff.survey import is_small
from shapes.experiments.diff.suspects import Blamed
from shapes.experiments.diff.tables import unround_tables, unrounded_tables
from shapes.experiments.diff.tape import ReplayError, ancestry
from shapes.experiments.diff.widening import (
    HalfRun,
    can_be_widened,
    in_float32,
)
from shapes.experiments.fixes import Progress
from shapes.experiments.mismatch import compare_values
from shapes.experiments.runs import Function, neutral_state
from shapes.experiments.state import Snapshot
from shapes.experiments.values import LENIENT, path_text, tensors_in

# Two right runs each round on their own, and the worst entry of one is not that of the other.
_ROOM = 4
# Rounding that is this many times the reference's own is a loss of precision.
_IMPRECISE = 30
_FAR = 0.05
_COARSE = 1e-3  # a gap that could hide a bug
_COPIED_BYTES = 2**25  # of caches, buffers and weights, to undo what a run writes


def compare(
    mine: Function,
    reference: Function,
    inputs: Inputs,
    *,
    fix: bool = True,
    progress: Callable[[Progress], None] | None = None,
) -> Comparison:
    """It leaves the arguments, both functions' state and torch's random state as they were."""
    with neutral_state():
        judge = _Judge(mine, reference, inputs)
        tensors = list(dict.fromkeys([*judge.state.tensors, *tensors_in(list(inputs.arguments))]))
        if can_be_widened(tensors) and (half := judge.undecided_in_half()):
            with in_float32(tensors, half):
                wide = _Judge(mine, reference, inputs, half)
                if not wide.has_raised and not wide.undecided_in_half():
                    return replace(wide.conclude(fix, progress), is_widened=True)
        return judge.conclude(fix, progress)


class _Judge:
    def __init__(
        self, mine: Function, reference: Function, inputs: Inputs, half: HalfRun | None = None
    ) -> None:
        """`half` is given if the code is of half precision, and now runs in float32."""
        self._mine, self._reference, self._inputs = mine, reference, inputs
        others = [a for a in inputs.arguments if not isinstance(a, Tensor)]
        self.state = Snapshot(mine, reference, *others, copied_bytes=_COPIED_BYTES)
        self._half, self._notes = half, [half.note] if half else []
        self.is_cast = False
        start = time.monotonic()
        self._want, self._have = self._call(reference), self._call(mine)
        self.seconds = time.monotonic() - start
        self._pairs = paired(self._have, self._want)
        self._results = [
            (self._have.outputs[a], self._want.outputs[b]) for a, b in self._pairs or ()
        ]
        self._gap = largest_gap(self._results)
        self.has_raised = self._have.error is not None or self._want.error is not None

    def undecided_in_half(self) -> HalfRun | None:
        """If the two differ, rounding decided a choice, and mine has lost no precision."""
        if self.has_raised or not self._results or self._is_rounding or not self._close_choice:
            return None
        if not self.is_cast and any(have.dtype != want.dtype for have, want in self._results):
            return None
        with suppress(ReplayError, KeyError):
            if self._own_noise <= _IMPRECISE * self._noise:
                found = unrounded_tables(self._own_tape.tape.nodes, self._right_tape.tape.nodes)
                tables = {n.held: exact for n, exact in found.items() if n.held is not None}
                return HalfRun(self._close_choice, self._noise, self.is_cast, tables)
        return None

    def conclude(self, fix: bool, progress: Callable[[Progress], None] | None) -> Comparison:
        comparison = self._comparison()
        parting = comparison.parting
        if fix and parting.suspects and comparison.verdict in ("differ", "raises", "gradients"):
            functions = self._mine, self._reference
            agreement = Agreement(*functions, self.state, self._allowed_gap(), self.is_cast)
            search = search_for_a_fix(agreement, self._inputs, parting, self.seconds, progress)
            comparison = replace(comparison, search=search)
        return comparison

    def _comparison(self) -> Comparison:
        if (error := self._want.error) is not None:
            parting = Parting(
                reference_at=next(iter(raised_at(error)), None), error=error_text(error)
            )
            return self._ends_in("reference-raises", parting)
        if self._have.error is not None:
            return self._ends_in("raises", self._parting())
        if not self._results:
            if how := self._other_kind_of_result():
                return self._ends_in("differ", replace(self._parting(), how=(how,)))
            return self._ends_in("agree", Parting())
        self._note_what_is_compared()
        if self._is_rounding:
            return self._when_outputs_agree()
        if random := self._randomness():
            return self._ends_in("random", random)
        parting = self._parting()
        if self._close_choice:
            advice = "That alone can make right code differ, so compare in float32."
            parting = replace(parting, how=(*parting.how, f"{self._close_choice} {advice}"))
        if self._half:
            parting = replace(parting, how=(*parting.how, *self._half.doubts))
        return self._ends_in("weights" if parting.other_weights else "differ", parting)

    def _allowed_gap(self) -> float:
        usual = plain_rounding(self._want.outputs.values())
        return max(usual, _ROOM * self._noise, self._half.noise if self._half else 0.0)

    def _ends_in(self, verdict: Verdict, parting: Parting) -> Comparison:
        return Comparison(verdict, parting, self._gap, tuple(self._notes))

    def _call(self, function: Function) -> Called:
        called = call(function, replace(self._inputs, gradients=False))
        called.detach()
        self.state.restore()
        return called

    def _record(self, function: Function, is_reference: bool = False) -> Recorded:
        recorded = record(function, self._inputs, is_reference)
        self.state.restore()
        for module in reversed(_modules_of(function)):  # the outermost names a weight last
            recorded.names |= {id(weight): name for name, weight in module.named_parameters()}
        return recorded

    @cached_property
    def _own_tape(self) -> Recorded:
        return self._record(self._mine)

    @cached_property
    def _right_tape(self) -> Recorded:
        return self._record(self._reference, is_reference=True)

    def _parting(self) -> Parting:
        deadline = time.process_time() + max(5.0, 15 * self.seconds)
        return parting_of(self._own_tape, [self._right_tape], self._inputs, deadline)

    def _other_kind_of_result(self) -> str | None:
        """For results that are not tensors to be compared one with one."""
        both = (self._have, self._want)
        if any(each.outputs and each.result is not None for each in both):
            own, theirs = (
                "None" if each.result is None else plural(len(each.outputs), "tensor")
                for each in both
            )
            return f"Yours returns {own}, and the reference {theirs}."
        mismatch = compare_values(self._have.result, self._want.result, LENIENT)
        return mismatch.symptom if mismatch else None

    def _note_what_is_compared(self) -> None:
        for who, called, side in (("your", self._have, 0), ("the reference's", self._want, 1)):
            if len(called.outputs) > len(self._results):
                names = ", ".join(path_text("result", pair[side]) for pair in self._pairs or ())
                self._notes.append(
                    f"Of {who} {len(called.outputs)} results, only {names} is compared."
                )

    @cached_property
    def _is_rounding(self) -> bool:
        tensors = [tensor for result in self._results for tensor in result]
        if len({tensor.dtype for tensor in tensors}) == 1 and self._gap <= plain_rounding(tensors):
            return True
        own, right = self._own_tape.tape, self._right_tape.tape
        self.is_cast = round_weights_alike(own.nodes, right.nodes)
        if self._gap == math.inf:
            return False
        if not self.is_cast and any(have.dtype != want.dtype for have, want in self._results):
            return False
        if self._gap <= self._allowed_gap():
            return True
        if self._gap > _IMPRECISE * self._noise:
            return False
        with suppress(ReplayError):
            return largest_gap(zip(self._own_exact, self._right_exact, strict=True)) <= self._noise
        return False

    @cached_property
    def _own_exact(self) -> list[Tensor]:
        return exactly([self._own_tape.tape.outputs[path] for path, _ in self._pairs or ()])

    @cached_property
    def _right_exact(self) -> list[Tensor]:
        return exactly([self._right_tape.tape.outputs[path] for _, path in self._pairs or ()])

    @cached_property
    def _own_noise(self) -> float:
        return largest_gap(zip((have for have, _ in self._results), self._own_exact, strict=True))

    @cached_property
    def _noise(self) -> float:
        """How far the reference is from its own exact result; mine too, if it was cast to less."""
        ends = list(self._right_tape.tape.outputs.values())
        if not self._results or not ends:
            return 0.0
        is_fine = not self.is_cast and epsilon(ancestry(ends)) < 1e-4
        if is_fine and not is_small(ends) and self._gap > _FAR:
            return 2e-5  # too far for rounding, so not worth a run in float64
        try:
            noise = largest_gap(
                zip((want for _, want in self._results), self._right_exact, strict=True)
            )
            if self.is_cast:
                noise = max(noise, self._own_noise)
        except (ReplayError, KeyError):
            return 0.0
        return noise if noise < math.inf else 0.0

    def _when_outputs_agree(self) -> Comparison:
        have, want = self._results[0]
        if have.dtype != want.dtype:
            own, theirs = dtype_name(have.dtype), dtype_name(want.dtype)
            self._notes.append(f"Yours returns {own}, and the reference {theirs}.")
        if self._gap > _COARSE:
            self._notes.append(f"{self._what_rounding_hides()} Compare in float32 too.")
        if self._have.drew_random and self._want.drew_random:
            self._notes.append("Both draw random numbers, and were given the same seed.")
        given = list(tensors_in(list(self._inputs.arguments)))
        for number, (tensor, after, right) in enumerate(
            zip(
                given,
                tensors_in(self._have.arguments),
                tensors_in(self._want.arguments),
                strict=False,
            ),
            1,
        ):
            if largest_gap([(after, tensor)]) and not largest_gap([(right, tensor)]):
                self._notes.append(
                    f"Yours writes into input {number}, which the reference leaves as it was."
                )
        if not self._inputs.gradients:
            return self._ends_in("agree", Parting())
        if self._own_tape.error is not None:
            return self._ends_in("raises", self._parting())
        checked = check_gradients(self._own_tape, self._right_tape, self._pairs or ())
        self._notes.append(checked.summary)
        return self._ends_in(
            "gradients" if checked.parting else "agree", checked.parting or Parting()
        )

    def _what_rounding_hides(self) -> str:
        """Weights that were combined and then rounded leave such a gap too, so it is no verdict."""
        is_taped = self._gap > plain_rounding(self._want.outputs.values())
        with suppress(ReplayError, KeyError):
            if is_taped and not self._inputs.gradients:  # those need the tapes as they are
                own, right = self._own_tape.tape, self._right_tape.tape
                if unround_tables(own.nodes, right.nodes):
                    for stale in ("_own_exact", "_right_exact"):
                        vars(self).pop(stale, None)
                left = largest_gap(zip(self._own_exact, self._right_exact, strict=True))
                if left > _COARSE and not self._close_choice:
                    return (
                        f"With more exact floats a difference of {left:.0e} remains. It may be a "
                        "bug that this rounding hides, or come from weights rounded otherwise."
                    )
        return "A bug smaller than this rounding would not show."

    @cached_property
    def _close_choice(self) -> str | None:
        for run in (self._own_tape, self._right_tape):
            with suppress(ReplayError):
                if (node := choice_of_rounding(run.tape.outputs.values())) and node.location:
                    place = place_title(*node.location)
                    return f"Rounding decided what {node.name} picks at {place}."
        return None

    def _randomness(self) -> Parting | None:
        """If either gives another result with another seed."""
        how, suspects, reference_at = [], list[Suspect](), None
        for function, first in ((self._mine, self._have), (self._reference, self._want)):
            again = self._call(_reseeded(function))
            pairs = zip(again.outputs.values(), first.outputs.values(), strict=False)
            if largest_gap(pairs) <= plain_rounding(first.outputs.values()):
                continue
            is_mine = first is self._have
            tape = (self._own_tape if is_mine else self._right_tape).tape
            draws = [
                Blamed(n, "this draws random numbers")
                for n in ancestry(tape.outputs.values())
                if n.is_random
            ]
            lines = Citer(tape, ()).lines(draws)[:1]
            if is_mine:
                suspects = lines
            elif lines:
                reference_at = lines[0].location
            how.append(
                f"{'Yours' if is_mine else 'The reference'} gives another result each time it runs."
            )
        if not how:
            return None
        if any(
            module.training for module in (*_modules_of(self._mine), *_modules_of(self._reference))
        ):
            how.append("A module is in training mode. Call .eval() on both to turn dropout off.")
        at = suspects[0].location if suspects else None
        return Parting(tuple(suspects), tuple(how), at=at, reference_at=reference_at)


def _modules_of(function: Function) -> list[torch.nn.Module]:
    return list(Snapshot(function, copied_bytes=0).modules.values())


def _reseeded(function: Function) -> Function:
    def run(*arguments: Any) -> Any:
        torch.default_generator.manual_seed(1)
        return function(*arguments)

    return run
