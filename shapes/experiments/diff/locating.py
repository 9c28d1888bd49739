"""Where a function that is known to be wrong parts from its reference."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from shapes.experiments.diff import effects
from shapes.experiments.diff.bracketing import Bracketer
from shapes.experiments.diff.citing import Citer, distinct
from shapes.experiments.diff.gradients import check_gradients
from shapes.experiments.diff.grafting import Grafter
from shapes.experiments.diff.raising import explain_error
from shapes.experiments.diff.recording import Inputs, Recorded, paired, record
from shapes.experiments.diff.reporting import (
    ROUNDING,
    at_the_graft,
    at_the_result,
    checkpoint_of,
    with_agreement,
)
from shapes.experiments.diff.results import Parting, Suspect
from shapes.experiments.diff.rounding import epsilon, exactly, gap, largest_gap, round_weights_alike
from shapes.experiments.diff.survey import Survey, is_small
from shapes.experiments.diff.suspects import Blamed, Suspects
from shapes.experiments.diff.tables import unround_tables
from shapes.experiments.diff.tape import Node, ReplayError, ancestry
from shapes.experiments.diff.weights import other_weights
from shapes.experiments.runs import Function, neutral_state
from shapes.experiments.state import Snapshot
from shapes.experiments.values import tensors_in

_NO_AXES: Mapping[int, str] = {}


def locate(
    mine: Function,
    references: Sequence[Function],
    arguments: Sequence[Any],
    *,
    axes: Mapping[int, str] = _NO_AXES,
    sizes: Any = None,
    gradients: bool = False,
    seconds: float = 10.0,
    tolerance: float = 0.0,
) -> Parting:
    """The first reference gives the right result, and the others more right routes to it.

    `axes` names the arguments' axes, by position. After `seconds` of CPU time, no more of the
    reference's values are tried, and the suspects are those left by then. A difference of less
    than the share `tolerance` is taken for none.
    """
    inputs = Inputs(arguments, axes, sizes, gradients, tolerance)
    deadline = time.process_time() + seconds
    state = Snapshot(mine, *references, *(a for a in arguments if not isinstance(a, Tensor)))
    with neutral_state():
        runs: list[Recorded] = []
        for function in (mine, *references):
            runs.append(record(function, inputs, is_reference=bool(runs)))
            state.restore()
        return parting_of(runs[0], runs[1:], inputs, deadline)


def parting_of(
    mine: Recorded, references: list[Recorded], inputs: Inputs, deadline: float
) -> Parting:
    references = [references[0], *(each for each in references[1:] if each.error is None)]
    if references[0].error is not None:
        return Parting()
    if mine.error is not None:
        with torch.no_grad():
            return explain_error(mine, references, deadline)
    reference = references[0]
    pairs = [
        (a, b)
        for a, b in paired(mine, reference) or ()
        if a in mine.tape.outputs and b in reference.tape.outputs
    ]
    if not pairs:
        last = [Blamed(node, "the last step") for node in reversed(mine.tape.nodes[-4:])]
        return Parting(tuple(Citer(mine.tape, ()).lines(last)))
    results = [(mine.outputs[a], reference.outputs[b]) for a, b in pairs]
    gaps = [gap(*result) / max(ROUNDING * epsilon(result), inputs.slack) for result in results]
    wrong = [pair for pair, size in zip(pairs, gaps, strict=True) if size > 1]
    if not wrong:
        for (path, _), (have, want) in zip(pairs, results, strict=True):
            if have.dtype != want.dtype:
                return effects.other_dtype(mine, mine.tape.outputs[path], want)
        if _changes_an_argument(mine, reference):
            return effects.write_to_an_argument(mine)
        if inputs.gradients and (
            found := check_gradients(mine, reference, pairs, inputs.slack).parting
        ):
            return found
        wrong = [pair for pair, size in zip(pairs, gaps, strict=True) if size]
    if not wrong:
        return Parting()
    ends = {mine.tape.outputs[a]: reference.tape.outputs[b] for a, b in wrong}
    results = [(mine.outputs[a], reference.outputs[b]) for a, b in wrong]
    try:
        with torch.no_grad():
            return _by_values(mine, references, ends, results, inputs.slack, deadline)
    except Exception as error:  # code that the engine did not foresee must not cost the verdict
        if not isinstance(error, ReplayError):
            logging.getLogger(__name__).warning("shapes could not locate the difference: %r", error)
        return at_the_result(mine, *next(iter(ends.items())), results[0])


def _changes_an_argument(mine: Recorded, reference: Recorded) -> bool:
    pairs = zip(tensors_in(mine.arguments), tensors_in(reference.arguments), strict=False)
    return any(gap(own, theirs) > ROUNDING * epsilon([own]) for own, theirs in pairs)


def _by_values(
    mine: Recorded,
    references: list[Recorded],
    ends: dict[Node, Node],
    results: list[tuple[Tensor, Tensor]],
    slack: float,
    deadline: float,
) -> Parting:
    own, theirs = list(ends), list(ends.values())
    round_weights_alike(mine.tape.nodes, references[0].tape.nodes)
    error, right = largest_gap(results), [want for _, want in results]
    if is_small(own) or epsilon(ancestry(own)) > 1e-4 or not 0.05 < error < float("inf"):
        right = exactly(theirs)
        exact_error = largest_gap(zip(exactly(own), right, strict=True))
        if exact_error < min(error, 1) / 20 and (found := effects.imprecision(mine, own, error)):
            return found
        error = exact_error
        if tables := unround_tables(mine.tape.nodes, references[0].tape.nodes):
            right = exactly(theirs)
            error = largest_gap(zip(exactly(own), right, strict=True))
            if error < min(exact_error, 1) / 20:
                return effects.rounded_table(mine, tables)
    others = [list(each.tape.outputs.values()) for each in references[1:]]
    survey = Survey(
        own, [theirs, *others], min(max(error / 100, 2e-7), 1e-5), min(slack, error / 4)
    )
    grafter = Grafter(survey, deadline)
    bracket = Bracketer(grafter, dict(zip(own, right, strict=True))).bracket()
    suspects = Suspects(grafter)
    steps = list(suspects.between(bracket))
    culprit = suspects.culprit(bracket.chains[0]) if bracket.chains else None
    if steps and not (culprit and culprit.setting):
        start = culprit.node if culprit else steps[0].node
        if lacking := other_weights(mine.tape, references[0].tape, start, survey.vouched):
            return Parting(other_weights=tuple(map(mine.name_of, lacking)))
    near = {n for step in steps[:6] for n in (step.node, *step.node.parents)}
    dropped = list(effects.dropped_results(mine.tape, near))
    steps = [
        *dropped,
        *suspects.first_of_an_odd_size(own[0], theirs[0]),
        *steps,
        *(Blamed(n, "the result is made here", is_unlikely=True) for n in own),
    ]
    lines = Citer(mine.tape, survey.vouched, {goal.node for goal in bracket.cleared}).lines(steps)
    if not (culprit and culprit.setting):
        lines = _with_findings(mine, lines, ancestry([culprit.node] if culprit else own))
    if culprit is None:
        parting, last = at_the_result(mine, own[0], theirs[0], results[0]), steps[0].node
    else:
        parting, last = at_the_graft(mine, survey, suspects, bracket.chains[0]), culprit.node
    # No data leads to a mask or a table.
    used_at = bracket.goal.node if bracket.goal and not last.from_input else last
    parting = replace(parting, suspects=tuple(lines), checkpoint=checkpoint_of(bracket))
    if dropped:
        parting = replace(parting, cause=effects.cause_if_needed(dropped[0].node, grafter))
    return with_agreement(parting, survey, last, used_at)


def _with_findings(mine: Recorded, lines: list[Suspect], steps: list[Node]) -> list[Suspect]:
    """The tracer sees some mistakes from the axes alone, which is evidence of another kind."""
    on_the_way = {node.location for node in steps}
    found = [
        Suspect(finding.locations[0], f"the tracer reports {finding.check} here", "shown")
        for finding in mine.recorder.recording().findings
        if finding.severity == "mistake" and finding.locations[0] in on_the_way
    ]
    return distinct([*found[:1], *lines])
