"""The steps that neither a match nor a graft has cleared, the likeliest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from shapes.experiments.diff.bracketing import Bracket
from shapes.experiments.diff.grafting import Graft, Grafter
from shapes.experiments.diff.settings import Setting
from shapes.experiments.diff.tape import Node, ancestry

_NAMED_SETTINGS = ("dim", "dims", "diagonal", "correction", "keepdim")
_NEAR = 36  # steps
_REORDERINGS = ("permute", "transpose", "t")
_SPLITS = ("split", "split_with_sizes", "unbind")
_UNMATCHED = "this leads there, and no match was found for it in the reference"


@dataclass(frozen=True)
class Blamed:
    node: Node
    note: str
    setting: Setting | None = None  # another value of this argument makes the run right
    is_wrong: bool = False  # shown, and all its operands are right
    is_another: bool = False  # a right tensor, but not the one that belongs here
    is_unlikely: bool = False
    operand: Node | None = None  # that the step should not have been given
    user: Node | None = None  # a step may be missing between this one and the blamed one


class Suspects:
    def __init__(self, grafter: Grafter) -> None:
        self._grafter, self._survey = grafter, grafter.survey
        self._open = set(self._survey.open)

    def between(self, bracket: Bracket) -> Iterator[Blamed]:
        """Each chain's first suspect, then each one's second, and so on."""
        on_the_way = self._open.intersection(ancestry([bracket.goal.node] if bracket.goal else []))
        rankings = [list(self._of_chain(chain, on_the_way)) for chain in bracket.chains]
        for rank in range(max(map(len, rankings), default=0)):
            yield from (ranking[rank] for ranking in rankings if rank < len(ranking))
        if not rankings:
            yield from self._open_steps(self._survey.open, None)
        grafted = [graft.node for chain in bracket.chains for graft in chain]
        for node in reversed(ancestry(grafted, within=self._open)):
            yield Blamed(node, "this is near the first difference", is_unlikely=True)

    def culprit(self, chain: list[Graft]) -> Graft:
        """The graft that marks the fault. One on a step that is right only makes up for a later."""
        first = chain[0]
        if first.setting or self.is_wrong_operand(first):
            return first
        if self._grafter.is_regrouping(first):
            return self._first_misplaced(chain)
        if self.steps_left_out(first):  # they belong after the last of its mere rearrangements
            user = _next_computed(chain)
            for graft in chain[1:]:
                if graft.node.name == "write":  # into a cache
                    return graft
                is_alike = graft.node.moves and graft.node.size == first.node.size
                if not is_alike or _is_in_statement_of(graft.node, user):
                    break
                first = graft
        return first

    def is_wrong_operand(self, graft: Graft) -> bool:
        """Whether the tensor is a given one, or a right one that other lines use too."""
        node = graft.node
        is_right = graft.only_for_open and self._is_right(node)
        is_shared = is_right and len({user.location for user in node.users}) > 1
        return is_shared or (not node.site and not self._grafter.is_regrouping(graft))

    def is_merely_unsuited(self, graft: Graft) -> bool:
        """Whether the replaced tensor is the reference's too, so that its numbers are right."""
        node = graft.node
        return self._grafter.has_exactly(node) or (node.from_input and self._is_right(node))

    def steps_left_out(self, graft: Graft) -> list[Node]:
        """The reference's steps from its twin of my tensor to the one that belongs in its place."""
        if graft.stand_in is None or not graft.node.is_float:
            return []
        route = ancestry([graft.stand_in.source])
        for twin in reversed(self._grafter.equals(graft.node)):
            while twin.moves and len(twin.parents) == 1 and twin.size == twin.parents[0].size:
                twin = twin.parents[0]
            after = {twin}
            for node in route:
                if not after.isdisjoint(node.parents):
                    after.add(node)
            if steps := [n for n in route if n in after and n is not twin and n.is_computed]:
                return steps
        return []

    def before_failure(self, operands: list[Node]) -> Iterator[Blamed]:
        """Where the operands of a step that raised took a shape that the reference has nowhere."""
        shapes = {node.shape for node in self._survey.right}
        for operand in operands:
            steps = [n for n in ancestry([operand], within=self._open) if n.site]
            # What led to a tensor that the reference has is right, however odd it looks.
            right = set(ancestry(n for n in steps if n.from_input and self._grafter.has_exactly(n)))
            steps = [n for n in steps if not n.is_hidden and n not in right]
            strays = [n for n in steps if not self._grafter.has_exactly(n)]
            if strays and strays[-1] is operand:
                first = next((n for n in strays if n.shape not in shapes), strays[0])
                yield Blamed(first, "the reference has no tensor like this one", is_wrong=True)
                yield from (Blamed(n, "this leads to the error") for n in reversed(strays))

    def first_of_an_odd_size(self, end: Node, theirs: Node) -> Iterator[Blamed]:
        """For a result with an axis of a wrong length, the step that brought in a factor of it."""
        # Of a long run the survey keeps only a stretch, which may lack the size of the vocabulary.
        known = {size for node in (*self._survey.right, *ancestry([theirs])) for size in node.shape}
        wrong = [size for size in end.shape if size not in known]
        for node in ancestry([end], self._open) if len(end.shape) == len(theirs.shape) else ():
            odd = [size for size in node.shape if size > 1 and size not in known]
            if (
                node.site
                and not node.is_hidden
                and any(n % size == 0 for n in wrong for size in odd)
            ):
                yield Blamed(
                    node, f"no tensor of the reference has an axis of {odd[0]}, as this has"
                )
                return

    def _first_misplaced(self, chain: list[Graft]) -> Graft:
        """A reshape makes a wrong order of axes final, but a transpose may have set it."""
        sound = list(takewhile(lambda graft: self._grafter.equals(graft.node), chain))
        for graft in reversed(sound):
            inner = [n for n in ancestry([graft.node])[-8:] if n.site is graft.node.site]
            reorders = any(node.name in _REORDERINGS for node in inner)
            if graft.node.site and reorders and not self._grafter.has_exactly(graft.node):
                return graft
        # Of the reference's very shape and yet not its tensor: two axes of one length are swapped.
        for graft in sound:
            if graft.stand_in and graft.stand_in.tensor.shape == graft.node.shape:
                if graft.node.site and not self._grafter.has_exactly(graft.node):
                    return graft
        if len(sound) < len(chain):
            return chain[len(sound)]
        return next((g for g in chain if not self._grafter.has_exactly(g.node)), chain[-1])

    def _of_chain(self, chain: list[Graft], on_the_way: set[Node]) -> Iterator[Blamed]:
        graft = self.culprit(chain)
        node = graft.node
        users = [user for user in node.users if user in on_the_way]
        if graft.setting:
            for each in chain:
                if each.setting:
                    what = each.setting.name if each.setting.name in _NAMED_SETTINGS else "number"
                    note = f"with another {what} here, the steps after it come out right"
                    yield Blamed(each.node, note, each.setting)
        elif graft.copies:  # so no one caller is to blame
            note = "with another value here, in each call, the steps after it come out right"
            on_its_line = [user for user in node.users if user.location == node.location]
            yield from (Blamed(each, note) for each in (node, *on_its_line))
        elif self.is_wrong_operand(graft):
            for user in users:
                yield Blamed(
                    user,
                    "with another operand here, the steps after it come out right",
                    is_another=not node.site,
                    operand=node,
                )
        elif not node.site:
            yield from (
                Blamed(
                    user, "with its operand laid out otherwise, the steps after it come out right"
                )
                for user in users
            )
        elif self._grafter.equals(node) or self.steps_left_out(chain[0]):
            consumer = _next_computed(chain)
            if consumer is not None and consumer.index <= node.index:
                consumer = _next_computed([graft])
            others = [g.node for g in chain if g.node.site and g.node.size == node.size]
            others = [n for n in others if n.location != node.location and n.moves]
            others = [n for n in others if consumer is None or n.index < consumer.index]
            others.sort(key=lambda other: abs(other.index - node.index))
            note = "this is not the tensor that the next steps need"
            yield Blamed(node, note, is_another=True, user=None if others else consumer)
            yield from (Blamed(other, "that tensor passes through here") for other in others)
            yield from _splits_before(node) if self._grafter.is_regrouping(graft) else ()
        else:
            yield from self._open_steps(ancestry([node], within=self._open), node)
        earlier = node
        while earlier.moves and earlier.parents and (earlier := earlier.parents[0]) in self._open:
            if earlier.moves and not earlier.is_hidden and not self._grafter.has_exactly(earlier):
                yield Blamed(earlier, "this arranges the entries before that")
        # Right numbers in the wrong places vouch for the steps that put them there.
        for earlier in reversed(ancestry([node])[-_NEAR:]) if not graft.setting else ():
            is_placing = earlier.moves or not earlier.from_input or not earlier.is_float
            if is_placing and earlier.site and not (earlier.is_view or earlier.is_hidden):
                if earlier in self._survey.mine.values and not self._grafter.equals(earlier):
                    yield Blamed(earlier, _UNMATCHED)
        yield Blamed(node, "with another value here, the steps after it come out right")
        for user in users[:1]:
            yield Blamed(user, "the wrong value is used here", is_unlikely=True)

    def _open_steps(self, steps: list[Node], last: Node | None) -> Iterator[Blamed]:
        """The fault is in one of `steps`. Those with no twin may be right all the same."""
        lost = [n for n in steps if self._survey.is_lost(n) and not self._is_right(n)]
        of_data = [node for node in lost if node.from_input]
        first = of_data[0] if of_data else last or next(reversed(steps), None)
        if first is None:
            return
        before = ancestry([first], within=set(steps))[:-1]
        strays = [n for n in before if n.site and not n.is_hidden and not self._is_right(n)]
        differs = "the values are wrong by here"
        is_first = "the first step for which the reference has no match"
        yield Blamed(
            first, differs if first is last else is_first, is_wrong=first is last and not strays
        )
        # What only moves wrong numbers is not to blame for them.
        if last is not None and (made := of_data[-1] if of_data else last) is not first:
            yield Blamed(made, differs if made is last else "the last step that may be at fault")
        yield from (Blamed(n, _UNMATCHED) for n in reversed(strays))
        yield from (Blamed(n, "the reference does not have these numbers") for n in of_data[1:24])

    def _is_right(self, node: Node) -> bool:
        # A table's signs and order count, and so does which numbers a mask or a ReLU lets through.
        is_twin = node in self._survey.twins and node.from_input and node not in self._open
        return is_twin or bool(self._grafter.equals(node))


def _splits_before(node: Node) -> Iterator[Blamed]:
    """A product comes out transposed if its operands were unpacked in the wrong order."""
    steps = ancestry([node])[-_NEAR:]
    splits = [each for each in steps if each.name in _SPLITS and each.from_input]
    if len(splits) > 1 and splits[-1].site is splits[-2].site:
        yield Blamed(splits[-1], "this names the parts that it is made from")


def _next_computed(chain: list[Graft]) -> Node | None:
    users = list(chain[0].node.users)
    for user in users:
        if user.is_computed:
            return user
        users += user.users
    return None


def _is_in_statement_of(node: Node, other: Node | None) -> bool:
    if node.site is None or other is None or other.site is None:
        return False
    span = other.site.span
    return node.site.call is other.site.call and span.line <= node.site.line <= span.end_line
