"""Clearing my steps from above, with grafts of the reference's values.

First a goal is sought: a step past the fault that comes out right once some tensor is replaced.
Then the replacement is moved back, as far as it still makes the goal come out right.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product

from torch import Tensor

from shapes.experiments.diff.grafting import VOUCHED_STEPS, Graft, Grafter
from shapes.experiments.diff.numbers import Numbers, numbers_of
from shapes.experiments.diff.stand_ins import StandIn, differing
from shapes.experiments.diff.survey import makes_numbers
from shapes.experiments.diff.tape import Node, ancestry

_MEETINGS = 16
_CONSTANTS = 12
_HORIZON = 8  # computed steps in a row, after a graft, of which none comes out right
_REACH = 12  # steps that come out right, after which a graft is as good as any
_CLEARED = 24  # steps
_NEAR = 60  # open computed steps: with more before the result, it is no goal
_JOINT_STEPS, _JOINT_STAND_INS = 4, 6


@dataclass(frozen=True)
class Goal:
    node: Node
    want: Tensor | None = None  # for a result, which must be right entry by entry
    numbers: Numbers | None = None  # for a step on the way, whose layout may be any
    has_met: bool = False  # on the way to it, the graft met an operand that owes nothing to it


@dataclass
class Bracket:
    """Each chain is a set of grafts, any one of which does; one from every chain meets the goal."""

    goal: Goal | None = None
    chains: list[list[Graft]] = field(default_factory=list)
    cleared: list[Goal] = field(default_factory=list)  # the steps that then come out right


class Bracketer:
    def __init__(self, grafter: Grafter, wanted: Mapping[Node, Tensor]) -> None:
        """`wanted` has the right value of each of my wrong results."""
        self._grafter, self._survey, self._wanted = grafter, grafter.survey, wanted
        self._values, self._open = self._survey.mine.values, set(self._survey.open)
        self._unreached = {node for nodes in self._survey.unreached for node in nodes}

    def bracket(self) -> Bracket:
        found = self._first_goal()
        if found is None:
            return Bracket()
        goal, chains = found[0], self._moved_back(*found)
        if len(chains) == 1 and (found := self._goal_within(chains[0][0])):
            goal, chains = found[0], self._moved_back(*found)
        cleared = self._cleared_by(chain[0] for chain in chains)
        first = chains[0][0]
        if len(chains) == 1 and first.stand_in and (copies := self._grafter.copies_of(first.node)):
            in_each_call = replace(first, copies=copies)
            if len(more := self._cleared_by([in_each_call])) > len(cleared):
                chains[0][0], cleared = in_each_call, more
        return Bracket(goal, chains, cleared)

    def _cleared_by(self, grafts: Iterable[Graft]) -> list[Goal]:
        return list(islice(self._right_steps(list(grafts)), _CLEARED))

    def _first_goal(self) -> tuple[Goal, Graft] | None:
        """A graft may merely imitate the next step, so a goal is two right steps on from it."""
        fallback: tuple[Goal, Graft] | None = None
        for grafts in self._grafts_before_meetings(self._survey.open):
            found: list[tuple[int, Goal, Graft]] = []
            for graft in grafts:
                goal, first = self._goal_after(graft)
                if fallback is None and first is not None:
                    fallback = first, graft
                if goal is not None:
                    reach = len(self._cleared_by([graft]))
                    found.append((reach, goal, graft))
                    # A piece of another position comes out right too, but not for long.
                    if reach == _CLEARED or not (graft.stand_in and graft.stand_in.is_a_piece):
                        break
            if found:
                return max(found, key=lambda each: each[0])[1:]
        sources = self._survey.references[0].ends
        for (end, want), source in zip(self._wanted.items(), sources, strict=True):
            steps = [node for node in ancestry([end], self._open) if node.is_computed]
            if end in self._values and end.shape == want.shape and len(steps) <= _NEAR:
                return Goal(end, want), Graft(end, want, StandIn.as_it_is(source, want))
        return fallback

    def _goal_after(self, graft: Graft) -> tuple[Goal | None, Goal | None]:
        """Also the first step that comes out right, which may have to do."""
        met: dict[Node, Goal] = {}
        for step in self._right_steps([graft]):
            # Any position gives angles that the reference has, so only data can tell.
            if not step.node.from_input and step.want is None:
                continue
            if step.want is not None or met.keys() & ancestry([step.node], self._open):
                return step, None
            if step.has_met:
                met[step.node] = step
        return None, next(iter(met.values()), None)

    def _goal_within(self, graft: Graft) -> tuple[Goal, Graft] | None:
        """One piece of a tensor that a loop puts together, when every piece is wrong alike."""
        steps = ancestry([graft.node], self._open)
        if graft.setting or graft.node.is_computed or sum(map(self._survey.is_lost, steps)) < 2:
            return None
        right = numbers_of(graft.value)
        for other in chain.from_iterable(self._grafts_before_meetings(steps)):
            for step in self._right_steps([other], steps):
                if step.numbers and step.numbers.are_among([right], 2 * self._survey.tolerance):
                    return step, other
        return None

    def _grafts_before_meetings(self, steps: Iterable[Node]) -> Iterator[Iterator[Graft]]:
        """At the lost steps where data meets weights or other data; once for each expression."""
        expressions, tried = set(), set[Node]()
        for step in steps:
            operands = [p for p in step.parents if p.is_float and p.size > 1]
            if not (step.site and step.from_input and len(operands) > 1):
                continue
            expression = (step.site.stack, step.site.offset, step.function)
            if expression in expressions or not self._survey.is_lost(step):
                continue
            expressions.add(expression)
            if len(expressions) > _MEETINGS or self._grafter.is_out_of_time:
                return
            yield self._grafts_before(step, tried)

    def _grafts_before(self, step: Node, tried: set[Node]) -> Iterator[Graft]:
        # One table of angles or positions may spoil several operands at once.
        before = ancestry([step], self._open)
        constants = [n for n in before if not n.from_input and not (n.moves and n.parents)]
        for node in (*step.parents, *constants[-_CONSTANTS:]):
            if node not in tried:
                tried.add(node)
                copies = self._grafter.copies_of(node)
                for graft in self._grafter.stand_ins_for(node, is_operand=True):
                    yield graft
                    if copies and graft.node is node:
                        yield replace(graft, copies=copies)

    def _right_steps(
        self, grafts: Sequence[Graft], nodes: Sequence[Node] | None = None
    ) -> Iterator[Goal]:
        """The open steps that come out right after the grafts."""
        survey, misses = self._survey, 0
        replaced = {graft.node for graft in grafts if graft.stand_in}
        have_met: set[Node] = set()
        for node, values in self._grafter.rerun(grafts, nodes or survey.mine.nodes):
            others = (p for p in node.parents if values.get(p) is self._values.get(p))
            meets = node not in replaced and any(p.is_float and p.size > 1 for p in others)
            if meets or not have_met.isdisjoint(node.parents):
                have_met.add(node)
            if node in self._wanted and self._is_met(Goal(node, self._wanted[node]), values[node]):
                yield Goal(node, self._wanted[node])
            elif node.is_computed and node in self._open and node not in replaced:
                numbers = numbers_of(survey.mine.relevant_part(node, values[node]))
                is_right = not self._unreached.isdisjoint(survey.pool.holders(numbers))
                is_right = is_right and survey.are_new(numbers, values[node])
                if is_right and makes_numbers(node, numbers, values):
                    misses = 0
                    yield Goal(node, numbers=numbers, has_met=node in have_met)
                elif (misses := misses + 1) == _HORIZON:
                    return

    def _moved_back(self, goal: Goal, graft: Graft) -> list[list[Graft]]:
        self._goal, self._path = goal, ancestry([goal.node], within=self._values)
        pending, chains = [graft], list[list[Graft]]()
        while pending:
            last = pending.pop(0)
            others = [*pending, *(each[0] for each in chains)]
            found = [*self._earlier_grafts(last.node, others), last]
            found.sort(key=lambda graft: (graft.setting is None, graft.node.index))
            found = self._best_branch(found, others)
            joint = None if found[0].setting else self._joint_grafts(found[0].node, others)
            if joint:
                pending += joint
            else:
                chains.append(found)
        return sorted(chains, key=lambda each: each[0].node.index)

    def _best_branch(self, grafts: list[Graft], others: list[Graft]) -> list[Graft]:
        """A wrong order of keys can be made up for by one of queries, but only for a few steps."""
        before = {g.node: set(ancestry([g.node], within=self._values)) for g in grafts}
        roots = [g for g in grafts if g.setting or len(before[g.node] & before.keys()) == 1]
        if len(roots) < 2:
            return grafts

        def merit(graft: Graft) -> tuple[int, bool, bool, bool]:
            steps = list(islice(self._right_steps([*others, graft]), _REACH))
            reach = max((step.node.index for step in steps), default=0)
            if len(steps) == _REACH or any(step.want is not None for step in steps):
                reach = len(self._survey.mine.nodes) + self._survey.mine.nodes[-1].index
            is_new, is_odd = (
                not self._grafter.equals(graft.node),
                not self._grafter.has_exactly(graft.node),
            )
            return (
                reach,
                bool(graft.setting),
                is_new and not graft.setting,
                is_odd and not graft.setting,
            )

        best = max(roots, key=merit)
        rest = [
            g
            for g in grafts
            if g is not best and (best.node in before[g.node] or (g.setting and best.setting))
        ]
        return [best, *(g for g in rest if best.setting or not g.setting)]

    def _earlier_grafts(self, node: Node, others: list[Graft]) -> Iterator[Graft]:
        taken = {graft.node for graft in others}
        for earlier in reversed(self._region(node)):
            if earlier in taken or self._grafter.is_out_of_time:
                continue
            is_graftable = earlier is not node and not earlier.is_hidden
            stand_ins = self._grafter.stand_ins_for(earlier) if is_graftable else ()
            for tried in (self._grafter.settings_for(earlier), stand_ins):
                yield from islice((g for g in tried if self._heals([*others, g])), 1)

    def _joint_grafts(self, node: Node, others: list[Graft]) -> Sequence[Graft] | None:
        """For a step of which two operands are wrong, as queries and keys often are together."""
        grafter = self._grafter
        steps = filter(self._survey.is_lost, reversed(self._region(node)))
        pairs = ({grafter.visible(p): None for p in step.parents if p.size > 1} for step in steps)
        for pair in islice(
            (p for p in pairs if len(p) == 2 and all(n.site for n in p)), _JOINT_STEPS
        ):
            choices = [list(islice(grafter.stand_ins_for(n, True), _JOINT_STAND_INS)) for n in pair]
            for grafts in product(*choices):
                if self._heals([*others, *grafts]):
                    if not any(self._heals([*others, alone]) for alone in grafts):
                        return grafts
        return None

    def _region(self, node: Node) -> list[Node]:
        """The open steps that led to a node, with their operands, and the last vouched ones."""
        before = ancestry([node], within=self._values)
        steps = [each for each in before if each in self._open]
        recent = [each for each in before if each.site and each not in self._open][-VOUCHED_STEPS:]
        region = {*steps, *recent, *chain.from_iterable(step.parents for step in steps)}
        return [each for each in before if each in region]

    def _heals(self, grafts: Sequence[Graft]) -> bool:
        for node, values in self._grafter.rerun(grafts, self._path):
            if node is self._goal.node:
                return self._is_met(self._goal, values[node])
        return False

    def _is_met(self, goal: Goal, value: Tensor) -> bool:
        tolerance = max(self._survey.tolerance, self._survey.slack)
        if goal.want is not None:
            is_alike = value.shape == goal.want.shape
            return is_alike and not differing(value, goal.want, tolerance).any()
        assert goal.numbers is not None
        numbers = numbers_of(self._survey.mine.relevant_part(goal.node, value))
        is_whole = not numbers.is_broken and len(numbers) > 0.9 * len(goal.numbers)
        return is_whole and self._survey.has_all(numbers, [goal.numbers])
