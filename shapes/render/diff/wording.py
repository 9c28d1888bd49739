"""What a comparison says, as paragraphs that the terminal and HTML each lay out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from shapes.common.source import Location, place_title, source_of
from shapes.common.units import first_few, plural
from shapes.experiments.diff.results import Comparison, FixSearch, Order, Parting, Picture

_SUSPECTS_SHOWN = 3
_WEIGHTS_SHOWN = 6
_MAX_ERROR = 1500


@dataclass(frozen=True)
class Prose:
    text: str
    tone: Literal["plain", "good", "bad", "quiet"] = "plain"
    is_indented: bool = False


@dataclass(frozen=True)
class Line:
    place: str
    code: str
    tone: Literal["plain", "good", "bad"] = "plain"


@dataclass(frozen=True)
class Figure:
    """A drawing that its maker has laid out for both."""

    rows: tuple[str, ...]
    html: str


Block = Prose | Line | Order | Picture | Figure
Paragraph = list[Block]


def paragraphs_of(comparison: Comparison, notes: Sequence[str] = ()) -> list[Paragraph]:
    found: list[Paragraph] = [list(_finding(comparison))]
    if comparison.fix is not None:
        assert comparison.search is not None
        fix, tried = comparison.fix, plural(comparison.search.inputs, "input")
        said = Prose(f"With this line instead, the two agree (tried on {tried}):", "good")
        found.append([said, Line(place_title(fix.file, fix.line), fix.text.strip(), "good")])
    elif comparison.verdict != "random":
        found.append(list(_suspects(comparison.parting)))
        found.append([Prose(_no_fix(comparison.search), "quiet")] if comparison.search else [])
    found.append([Prose(note, "quiet") for note in (*notes, *comparison.notes)])
    return [paragraph for paragraph in found if paragraph]


def _finding(comparison: Comparison) -> Iterator[Block]:
    parting = comparison.parting
    match comparison.verdict:
        case "agree":
            gap = comparison.gap
            how = (
                f", but for rounding: a relative difference of {gap:.0e} at most"
                if gap
                else " exactly"
            )
            run = ", run in float32," if comparison.is_widened else ""
            yield Prose(f"On these inputs the two{run} agree{how}.", "good")
        case "weights":
            yield from _weights(parting.other_weights)
        case "random":
            yield Prose("The two cannot be compared, because of randomness.", "bad")
            yield from map(Prose, parting.how)
            yield from map(_line, filter(None, (parting.at, parting.reference_at)))
        case "reference-raises":
            yield Prose(
                "The reference raises an error, so there is nothing to compare with.", "bad"
            )
            yield from _error(parting, parting.reference_at)
        case _ if parting.error is not None:
            yield Prose("Yours raises an error, and the reference does not.", "bad")
            yield from _error(parting, parting.at)
        case "gradients":
            yield Prose("The outputs agree, but the gradients differ.", "bad")
            if parting.at and parting.how:
                yield Prose("Going back from the result, they part here:")
                yield from _at(parting)
                yield from _in_the_reference(parting, "The reference makes that tensor here:")
        case _:
            yield from _difference(parting)


def _difference(parting: Parting) -> Iterator[Block]:
    yield Prose("The two differ.", "bad")
    agreed = parting.agreed and _place(parting.agreed, parting.agreed_module)
    if parting.at is None or parting.is_at_result:
        if agreed:
            yield Prose(
                f"They agree up to {agreed}. No later step but the result could be compared:"
            )
        elif parting.at:
            yield Prose("No step but the result could be compared:")
    else:
        is_elsewhere = parting.module and not (agreed and parting.module == parting.agreed_module)
        where = f"here, in {parting.module}" if is_elsewhere else "here"
        is_earlier = agreed and (parting.agreed, parting.agreed_module) != (
            parting.at,
            parting.module,
        )
        parts = f"have parted by {where}" if parting.may_be_earlier else f"part {where}"
        start = f"They agree up to {agreed}, and" if is_earlier else "They"
        if is_earlier and parting.is_made_earlier:
            start = f"The activations agree up to {agreed}. In what those meet next, the two"
        yield Prose(f"{start} {parts}:")
    yield from _at(parting)
    yield from _in_the_reference(parting, "The reference's matching line:")


def _at(parting: Parting) -> Iterator[Block]:
    if parting.at is not None:
        yield _line(parting.at, "bad")
    if parting.subject:
        yield Prose(parting.subject, "quiet", is_indented=True)
    for number, sentence in enumerate(parting.how):
        yield Prose(sentence, is_indented=parting.at is not None)
        if number == 0:
            yield from filter(None, (parting.order, parting.picture))


def _in_the_reference(parting: Parting, said: str) -> Iterator[Block]:
    if parting.reference_at is not None:
        yield Prose(said)
        yield _line(parting.reference_at)


def _error(parting: Parting, at: Location | None) -> Iterator[Block]:
    error = parting.error or ""
    if at is not None and _place(at) not in error:
        yield _line(at, "bad")
    yield Prose(error if len(error) <= _MAX_ERROR else f"{error[:_MAX_ERROR]} ...")


def _weights(names: Sequence[str]) -> Iterator[Block]:
    yield Prose("The two have different weights, so no line is blamed.", "bad")
    yield Prose(f"The reference does not have the numbers of {len(names)} of yours:")
    yield Prose(first_few(names, _WEIGHTS_SHOWN), is_indented=True)
    yield Prose("Give both the same weights, as with load_state_dict, and compare again.")


def _suspects(parting: Parting) -> Iterator[Block]:
    if parting.suspects:
        yield Prose("Where the bug is likeliest to be (the order is a guess):")
    for suspect in parting.suspects[:_SUSPECTS_SHOWN]:
        yield _line(suspect.location)
        yield Prose(suspect.note, "quiet", is_indented=True)


def _no_fix(search: FixSearch) -> str:
    if not search.inputs:
        return "No fix was tried, since the two did not run on fresh inputs to test one on."
    if not search.tries:
        return "No fix was tried: none of these lines can be edited and run again."
    ending = "" if search.is_complete else " before the search reached its limit"
    return f"None of the {plural(search.tries, 'one-line edit')} tried{ending} made the two agree."


def _place(location: Location, module: str = "") -> str:
    place = place_title(*location)
    return f"{place} in {module}" if module else place


def _line(location: Location, tone: Literal["plain", "bad"] = "plain") -> Line:
    return Line(_place(location), source_of(location.file).code(location.line), tone)
