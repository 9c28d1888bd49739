"""What a bracket showed: the step where the two part, how, and up to where they agree."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from torch import Tensor

from shapes.common.source import Location, line_title
from shapes.common.units import dtype_name
from shapes.experiments.diff.bracketing import Bracket
from shapes.experiments.diff.describing import Description, describe, shape_text
from shapes.experiments.diff.grafting import Graft
from shapes.experiments.diff.recording import Recorded
from shapes.experiments.diff.results import Checkpoint, Parting
from shapes.experiments.diff.rounding import epsilon
from shapes.experiments.diff.survey import Survey
from shapes.experiments.diff.suspects import Suspects
from shapes.experiments.diff.tape import Node, ancestry

ROUNDING = 16  # in units of a dtype's epsilon
_UNSUITED = (
    "The reference has that tensor too, but the next steps come out right only with another one, "
    "or another part of it."
)
_WRONG_SCALE = (
    "The numbers that go into softmax() are right but for a constant factor. "
    "A scale is wrong, missing or applied twice."
)


def at_the_result(mine: Recorded, end: Node, theirs: Node, result: Sequence[Tensor]) -> Parting:
    """`result` is mine and the reference's."""
    described = describe(result[0], result[1], mine.labels(end), ROUNDING * epsilon(result))
    parting = Parting(at=end.location, reference_at=theirs.location, is_at_result=True)
    return _with_description(parting, described)


def at_the_graft(mine: Recorded, survey: Survey, suspects: Suspects, chain: list[Graft]) -> Parting:
    """How the replaced tensor differs from the one that set the run right."""
    graft = suspects.culprit(chain)
    numbers = (float(graft.setting.now),) if graft.setting else ()
    later = [each for each in chain if each.stand_in and each.node.index >= graft.node.index]
    later.sort(key=lambda each: each.node.index)
    if graft.setting:  # the line's whole result says more than a part of it
        on_the_line = [g for g in later if g.node.location == graft.node.location and g.node.value]
        graft = on_the_line[-1] if on_the_line else graft
    node = place = graft.node
    if not node.site or suspects.is_wrong_operand(graft):
        place = next((user for user in node.users if user in survey.open), node)
    stand_in = graft.stand_in or next(
        (each.stand_in for each in later if each.node.location == node.location), None
    )
    source = stand_in.source if stand_in else None
    if source is not None and not source.site:
        source = next((user for user in source.users if user in survey.right), None)
    parting = Parting(
        at=place.location,
        module=place.site.module if place.site else "",
        reference_at=source.location if source else None,
        numbers=numbers,
        is_inside_line=place is node and any(_goes_on_in_line(node, user) for user in node.users),
        subject=mine.subject(node) if place is node else _operand(mine, node, place.location),
    )
    described = _how(mine, survey, graft, suspects.steps_left_out(graft))
    if described and described.is_vague and (place is not node or not described.picture):
        if not graft.setting and suspects.is_merely_unsuited(graft):
            described = Description(_UNSUITED)
    parting = _with_description(parting, described)
    if described and described.is_scaled and _goes_into_a_softmax(node):
        parting = replace(parting, cause=_WRONG_SCALE)
    if source and source.is_float and node.is_float and epsilon([source]) != epsilon([node]):
        own, theirs = dtype_name(node.dtype), dtype_name(source.dtype)
        return replace(parting, how=(*parting.how, f"It is {own}, and the reference's {theirs}."))
    return parting


def with_agreement(parting: Parting, survey: Survey, culprit: Node, node: Node) -> Parting:
    """Add the last line before `node` whose numbers the reference has too."""
    steps = ancestry([node])
    unsure = {s.location for s in steps if s in survey.mine.values and survey.is_lost(s)}
    for step in reversed(steps):
        if step.is_computed and step.from_input and step not in survey.twins:
            unsure.add(step.location)  # even if an earlier step of its line has a twin
        is_agreed = step in survey.twins and step in survey.vouched and step.from_input
        if is_agreed and step.site and step.location not in (None, parting.at, *unsure):
            parting = replace(parting, agreed=step.location, agreed_module=step.site.module)
            parting = replace(parting, is_made_earlier=step.index > culprit.index)
            break
    return replace(parting, may_be_earlier=bool(unsure - {None, parting.at}))


def checkpoint_of(bracket: Bracket) -> Checkpoint | None:
    """The goal, or the first step after it that an observer of the kernels can see."""
    first = bracket.goal.node.index if bracket.goal else 0
    for step in bracket.cleared:
        value = step.node.value
        if step.numbers and value and value.op and step.node.index >= first:
            largest = tuple(step.numbers.all[-24:].tolist())
            return Checkpoint(value.op.index, step.node.size, largest)
    return None


def _how(mine: Recorded, survey: Survey, graft: Graft, left_out: list[Node]) -> Description | None:
    node = graft.node
    have, labels = survey.mine.values[node], mine.labels(node)
    wider = next((user for user in node.users if user.shape == graft.value.shape), None)
    if wider and node.size < wider.size and not graft.setting:
        with suppress(RuntimeError):  # if that step does not broadcast it
            have, labels = have.expand(wider.shape), mine.labels(wider)
    tolerance = max(10 * survey.tolerance, survey.slack)
    relevant = survey.mine.relevant(node)
    described = _in_its_own_part(have, graft, labels, tolerance, relevant) or describe(
        have, graft.value, labels, tolerance, relevant
    )
    if left_out and (described is None or described.is_vague):
        names = ", ".join(list(dict.fromkeys(step.name for step in left_out))[:4])
        sentence = f"The reference has this tensor too, but first puts it through {names}."
        picture = described.picture if described else None
        return Description(f"A step is missing. {sentence}", picture=picture)
    return described


def _in_its_own_part(
    have: Tensor, graft: Graft, labels: Sequence[str], tolerance: float, relevant: Tensor | None
) -> Description | None:
    """Where the reference's tensor is shorter, it says nothing about the rest of mine."""
    part = graft.stand_in.own_part() if graft.stand_in else ()
    if have.shape != graft.value.shape or len(part) != have.dim():
        return None
    if (shape := have[part].shape) == have.shape:
        return None
    relevant = relevant[part] if relevant is not None and relevant.shape == have.shape else None
    described = describe(have[part], graft.value[part], labels, tolerance, relevant)
    compared = f"The reference has only its first {shape_text(shape, labels)} to compare with."
    return described and replace(described, sentence=f"{compared} {described.sentence}")


def _goes_on_in_line(node: Node, user: Node) -> bool:
    return user.location == node.location and user.site is not node.site


def _goes_into_a_softmax(node: Node) -> bool:
    """As it is, but for a mask. Then no later step can undo a factor."""
    passed_on = (user for user in node.users if user.moves or user.name in ("masked_fill", "where"))
    is_there = any(user.name == "softmax" for user in node.users)
    return is_there or any(map(_goes_into_a_softmax, passed_on))


def _operand(mine: Recorded, node: Node, at: Location | None) -> str:
    shape = shape_text(node.shape, mine.labels(node))
    if node.site:
        line = line_title(node.site.location, at)
        return f"It reads a tensor of line {line}, with the axes {shape}."
    name = mine.names.get(id(node.held), "an input" if node.is_input else "a weight or buffer")
    return f"It reads {name}, with the axes {shape}."


def _with_description(parting: Parting, described: Description | None) -> Parting:
    if described is None:
        return parting
    return replace(
        parting,
        how=(described.sentence,),
        pattern=described.pattern,
        order=described.order,
        picture=described.picture,
        numbers=(*parting.numbers, *described.numbers),
    )
