"""What might be put in place of one of my tensors, and running on from there."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from shapes.experiments.diff.settings import Setting, other_settings, plain_numbers
from shapes.experiments.diff.stand_ins import Match, StandIn, StandIns, differing
from shapes.experiments.diff.survey import Survey
from shapes.experiments.diff.tape import Node, ReplayError, ancestry, compute, widened

# How far the search reaches: each limit is a little more than one attention layer needs.
_REFERENCE_STEPS = 130
VOUCHED_STEPS = 50
_STAND_INS = 14


@dataclass(frozen=True)
class Graft:
    node: Node
    value: Tensor
    stand_in: StandIn | None = None
    setting: Setting | None = None  # instead of a stand-in: the step run with another argument
    only_for_open: bool = False  # vouched steps keep the value that they had
    copies: tuple[Node, ...] = ()  # get the value too


class Grafter:
    def __init__(self, survey: Survey, deadline: float) -> None:
        self.survey, self._deadline = survey, deadline
        self._values, self._open = survey.mine.values, set(survey.open)
        sources = self._sources = _nearby_in_references(survey)
        inputs = [node for node in survey.references[0].nodes if node.is_input]
        lengths = frozenset(size for node in inputs for size in node.shape[1:] or node.shape)
        self._stand_ins = StandIns({node: survey.right[node] for node in sources}, lengths)
        self._tolerance = max(10 * survey.tolerance, survey.slack)
        self._numbers = plain_numbers(sources)
        self._holds: dict[tuple[Node, Node], bool] = {}
        self._matches: dict[Node, list[Match]] = {}

    @property
    def is_out_of_time(self) -> bool:
        return time.process_time() > self._deadline

    def matches(self, node: Node) -> list[Match]:
        if node not in self._matches:
            if node not in self._values or self.is_out_of_time:
                return []
            self._matches[node] = self._stand_ins.matches(self._values[node], self._tolerance)
        return self._matches[node]

    def equals(self, node: Node) -> list[Node]:
        """The reference's tensors that equal mine, but for layout."""
        equal = (match.stand_in for match in self.matches(node) if match.is_equal)
        return [stand_in.source for stand_in in equal if not stand_in.layout.is_guess]

    def has_exactly(self, node: Node, value: Tensor | None = None) -> bool:
        """Whether a reference has this tensor as it is. `value` is for one that leads nowhere."""
        own, tolerance = self._values[node] if value is None else value, self._tolerance
        return any(
            own.equal(other) or not differing(own, other, tolerance).any()
            for theirs, other in self.survey.right.items()
            if theirs.shape == node.shape and theirs.dtype == node.dtype
        )

    def is_regrouping(self, graft: Graft) -> bool:
        """Whether it brings the numbers that were there, in other places."""
        return graft.stand_in is not None and self._has_numbers(graft.stand_in, graft.node)

    def visible(self, node: Node) -> Node:
        """The tensor that the user passed, in place of the views that torch made of it."""
        while node.is_hidden and node.moves and len(node.parents) == 1:
            if node.parents[0] not in self._values:
                break
            node = node.parents[0]
        return node

    def stand_ins_for(self, node: Node, is_operand: bool = False) -> Iterator[Graft]:
        """The likeliest first. A vouched tensor's numbers are changed only for the open steps."""
        node = self.visible(node)
        survey = self.survey
        open_users = [user for user in node.users if user in self._open]
        is_settled = node in survey.vouched and not (is_operand or open_users)
        if node not in self._values or (is_settled and self.has_exactly(node)):
            return
        matches = self.matches(node)
        others = [match for match in matches if not match.is_equal and not match.stand_in.repeats]
        regrouped = [match for match in others if self._has_numbers(match.stand_in, node)]
        for match in regrouped[:_STAND_INS]:
            yield Graft(node, match.stand_in.value(), match.stand_in)
        is_sound = node.is_computed or not node.site or bool(self.equals(node))
        spares_vouched = node in survey.vouched and is_sound
        if is_settled and is_sound:
            return
        rest = [match for match in others[:_STAND_INS] if match not in regrouped]
        for match in (*rest, *self._broadcast_matches(node, open_users)):
            yield Graft(node, match.stand_in.value(), match.stand_in, only_for_open=spares_vouched)
        yield from self._parts(node)
        # A reduction without `keepdim` has the right numbers in the wrong shape.
        for match in matches:
            source, tensor = match.stand_in.source, match.stand_in.tensor
            if match.is_equal and tensor.shape != node.shape:
                if tensor.squeeze().shape == self._values[node].squeeze().shape:
                    yield Graft(node, tensor, StandIn.as_it_is(source, tensor))

    def copies_of(self, node: Node) -> tuple[Node, ...]:
        """The same positions or angles in the caller's other calls; none if one is right."""
        if node.from_input or node not in self._values or (site := node.site) is None:
            return ()
        place = (site.call.parent, site.code, site.offset, node.name, node.shape)
        copies = tuple(
            other
            for other, value in self._values.items()
            if (at := other.site) and at is not site and not other.from_input
            if (at.call.parent, at.code, at.offset, other.name, other.shape) == place
            if value.equal(self._values[node])
        )
        return copies if self._open.issuperset(copies) else ()

    def settings_for(self, node: Node) -> Iterator[Graft]:
        if node in self.survey.vouched or not all(p in self._values for p in node.parents):
            return
        own = self._values[node]
        for setting in other_settings(node, self._numbers):
            try:
                value = compute(node, self._values, self.survey.mine.precision, setting.of(node))
            except ReplayError:
                continue
            if value.shape != own.shape or not value.equal(own.to(value.dtype)):
                yield Graft(node, value, setting=setting)

    def rerun(
        self, grafts: Sequence[Graft], nodes: Sequence[Node]
    ) -> Iterator[tuple[Node, dict[Node, Tensor]]]:
        """Each of `nodes` that the grafts change, with all the values so far.

        A setting holds for every open step that its expression runs, as an edit would.
        """
        if self.is_out_of_time:
            return
        precision, vouched = self.survey.mine.precision, self.survey.vouched
        values = dict(self._values)
        given = {n: g.value for g in grafts if g.stand_in for n in (g.node, *g.copies)}
        settings = {
            node: graft.setting.of(node)
            for graft in grafts
            if graft.setting
            for node in self.survey.open
            if graft.setting.fits(node)
        }
        spares_vouched = any(graft.only_for_open for graft in grafts)
        first, changed = min(node.index for node in (*given, *settings)), set[Node]()
        for node in nodes:
            if node.index < first:
                continue
            if node in given:
                values[node] = given[node].to(widened(values[node], precision).dtype)
            elif node in settings or not (
                changed.isdisjoint(node.parents) or (spares_vouched and node in vouched)
            ):
                try:
                    values[node] = compute(node, values, precision, settings.get(node))
                except (ReplayError, KeyError):  # the latter for an operand that was not kept
                    return
            else:
                continue
            changed.add(node)
            yield node, values

    def _parts(self, node: Node) -> Iterator[Graft]:
        """For an index that picks too much, and then broadcasts, as `z[:, targets]` does."""
        if node.moves and node.is_float and not node.is_view and node in self._open:
            own = self.survey.mine.numbers(node, only_relevant=False)
            for source in self._sources:
                if source.moves and source.is_float and 1 < source.size < node.size:
                    theirs = self.survey.reference_numbers(source)
                    if len(theirs) < len(own) and theirs.are_among([own], self.survey.tolerance):
                        tensor = self.survey.right[source]
                        yield Graft(node, tensor, StandIn.as_it_is(source, tensor))

    def _broadcast_matches(self, node: Node, users: list[Node]) -> list[Match]:
        """For an operand that is broadcast, perhaps along the wrong axes."""
        for user in users:
            sizes = zip(reversed(node.shape), reversed(user.shape), strict=False)
            fits = len(node.shape) <= len(user.shape) and all(a in (1, b) for a, b in sizes)
            if fits and 1 < node.size < user.size:
                value = self._values[node].expand(user.shape)
                matches = self._stand_ins.matches(value, self._tolerance)
                smaller = [m for m in matches if m.stand_in.tensor.numel() < user.size]
                return [match for match in smaller if not match.is_equal][:_STAND_INS]
        return []

    def _has_numbers(self, stand_in: StandIn, node: Node) -> bool:
        """Whether a stand-in, which may be only a part of its source, has just a node's numbers."""
        source, tolerance = stand_in.source, self.survey.tolerance
        if (node, source) not in self._holds:
            own = self.survey.mine.numbers(node, only_relevant=False)
            is_kept = source in self.survey.right  # the result of a long run may not be
            theirs = self.survey.reference_numbers(source) if is_kept else stand_in.numbers
            fits = 2 < len(own) <= 1.02 * len(theirs)
            self._holds[node, source] = fits and own.are_among([theirs], tolerance)
        if not self._holds[node, source]:
            return False
        own, theirs = self.survey.mine.numbers(node, only_relevant=False), stand_in.numbers
        is_near = abs(own.all[-1] - theirs.all[-1:].sum()) <= 4 * tolerance * own.all[-1]
        return is_near and len(theirs) <= 1.02 * len(own) and own.are_among([theirs], tolerance)


def _nearby_in_references(survey: Survey) -> list[Node]:
    """The first steps that I did not reach, their operands, and the last that I did."""
    found: list[Node] = []
    for side, unreached in zip(survey.references, survey.unreached, strict=True):
        data = [node for node in unreached if node.from_input][:_REFERENCE_STEPS] or side.ends
        ahead = ancestry([node for node in data if node in side.values], within=set(unreached))
        first = next((node.index for node in data if node.is_computed), data[-1].index)
        before = [node for node in side.nodes if node.index < first and node.site][-VOUCHED_STEPS:]
        operands = [p for node in ahead for p in node.parents if p in side.values]
        constants = [
            node
            for node in side.nodes
            if node.site and not (node.is_float and (node.from_input or node.moves))
        ]
        nearby = {*ahead, *before, *operands, *constants[:_REFERENCE_STEPS]}
        found += sorted(nearby, key=lambda node: node.index)
    return found
