"""Which steps of my run the reference vouches for, and which are still open.

A step with no twin proves nothing, since two right programs take different routes. But a step
whose numbers the reference has too could hardly have them unless all that led to it was right.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import torch
from torch import Tensor

from shapes.experiments.diff.numbers import Numbers, Pool, numbers_of
from shapes.experiments.diff.tape import Node, ancestry, compute, replay
from shapes.experiments.diff.windows import Windows, windows_of

# A run with more entries than this is first surveyed by its row sums, and then kept only in part.
KEPT_WHOLE = 2**22
LARGE = 2**22  # entries, in a table of weights that is too large to compare as a whole


class Side:
    """The values of one run, or of a stretch of it."""

    def __init__(self, ends: Sequence[Node], window: Sequence[Node] | None = None) -> None:
        self.ends = list(ends)
        self.precision = torch.float64 if window is None else torch.float32
        self._numbers: dict[tuple[Node, bool], Numbers] = {}
        self._traced: dict[Node, Tensor] = {}  # the values again, in autograd's graph
        self._bearing: dict[Node, Tensor] = {}
        self._relevant: dict[Node, Tensor] = {}
        if window is None:
            self.nodes = ancestry(ends)
            self.values = self._replay_with_autograd()
            # Right programs leave different junk at padded positions, where no gradient gets.
            self._bearing = self._entries_bearing_on(ends)
            self._relevant = {n: part for n, part in self._bearing.items() if not part.all()}
        else:
            self.nodes = ancestry(window, within={p for node in window for p in node.parents})
            kept = set(self.nodes)
            values = replay(ancestry(window), self.precision)
            self.values = {node: value for node, value in values if node in kept}

    def numbers(self, node: Node, only_relevant: bool = True) -> Numbers:
        key = (node, only_relevant and node in self._relevant)
        if key not in self._numbers:
            value = self.values[node]
            self._numbers[key] = numbers_of(self.relevant_part(node, value) if key[1] else value)
        return self._numbers[key]

    def relevant(self, node: Node) -> Tensor | None:
        """The entries that bear on the result; None if all do, for all that is known."""
        return self._relevant.get(node)

    def relevant_part(self, node: Node, value: Tensor) -> Tensor:
        relevant = self._relevant.get(node)
        return value[relevant] if relevant is not None and relevant.shape == value.shape else value

    def vouched_for_by(self, agreed: Collection[Node]) -> set[Node]:
        """The steps on which the agreed ones depend, in every entry that bears on the result.

        A step whose numbers were masked or overwritten on the way has not been put to the test.
        """
        witnesses = [n for n in agreed if n.from_input and self._is_witness(n, agreed)]
        tested = self._entries_bearing_on(witnesses)
        vouched = set(witnesses)
        for node in reversed(self.nodes):
            if tested and node in self._bearing:
                untested = (
                    self._bearing[node] & ~tested[node] if node in tested else self._bearing[node]
                )
                if untested.count_nonzero() <= 0.01 * self._bearing[node].count_nonzero():
                    vouched.add(node)
            elif not vouched.isdisjoint(node.users):
                vouched.add(node)
        return vouched

    def _is_witness(self, node: Node, agreed: Collection[Node]) -> bool:
        """Not so a step that only repeats its operands' numbers, or its own from a time before."""
        numbers, site = self.numbers(node), node.site
        if self.numbers(node, only_relevant=False).has_masked:
            return False  # which entries are masked, the rest cannot tell
        earlier = [
            self.numbers(other, only_relevant=False)
            for other in agreed
            if site and other.site and other.site.offset == site.offset and other.site is not site
            if other.index < node.index and other.site.stack == site.stack
        ]
        if any(numbers.are_among([each], 2e-7) for each in earlier[:2]):
            return False
        return makes_numbers(node, numbers, self.values)

    def _replay_with_autograd(self) -> dict[Node, Tensor]:
        with torch.enable_grad():
            for node in self.nodes:
                value = node.held
                if value is None:
                    value = compute(node, self._traced, self.precision)
                elif value.is_inference() or value.requires_grad:
                    value = value.detach().clone()
                if node.site and node.is_float and node.from_input and not value.requires_grad:
                    value = value.detach().requires_grad_()
                self._traced[node] = value
        return {node: value.detach() for node, value in self._traced.items()}

    def _entries_bearing_on(self, ends: Sequence[Node]) -> dict[Node, Tensor]:
        """Those that get a gradient. Nodes that get none at all are left out."""
        traced = {node: value for node, value in self._traced.items() if value.requires_grad}
        if not ends or not all(end in traced for end in ends):
            return {}
        random, weighted = torch.Generator().manual_seed(0), []
        try:
            # One sum, since autograd imports SymPy when it is given the ends' gradients.
            with torch.enable_grad():
                for end in ends:
                    weights = (
                        torch.rand(end.shape, generator=random).add_(0.5).to(traced[end].device)
                    )
                    weighted.append((traced[end] * weights * self._relevant.get(end, 1)).sum().real)
                total = torch.stack(weighted).sum()
            found = torch.autograd.grad(total, [*traced.values()], None, True, allow_unused=True)
        except RuntimeError:  # a kernel without a derivative
            return {}
        bearing = {n: g != 0 for n, g in zip(traced, found, strict=True) if g is not None}
        return {node: entries for node, entries in bearing.items() if entries.any()}


class Survey:
    def __init__(
        self,
        ends: Sequence[Node],
        reference_ends: Sequence[Sequence[Node]],
        tolerance: float,
        slack: float = 0,
    ) -> None:
        """`ends` are my wrong results, and `reference_ends` those of each reference.

        `tolerance` is for rounding, and `slack` for differences that the caller does not mind.
        """
        self.tolerance, self.slack = tolerance, slack
        self._windows: Windows | None = None
        if is_small(ends) and is_small(reference_ends[0]):
            self.mine = Side(ends)
            self.references = [Side(each) for each in reference_ends]
            self.vouched: set[Node] = set()
        else:
            self.tolerance = max(tolerance, 1e-5)
            self._windows = windows_of(ends, reference_ends[0])
            self.mine = Side(ends, self._windows.mine)
            self.references = [Side(reference_ends[0], self._windows.reference)]
            self.vouched = self._windows.vouched
        self.right = {n: value for side in self.references for n, value in side.values.items()}
        known = {
            node: side.numbers(node, only_relevant=False)
            for side in self.references
            for node in side.nodes
            if node.is_computed
        }
        self.pool = Pool(known, self.tolerance, slack)
        self.twins = {
            node: holders
            for node in self.mine.nodes
            if node.is_computed and (holders := self.pool.holders(self.mine.numbers(node)))
        }
        self.vouched |= self.mine.vouched_for_by(
            self.twins.keys() - self._windows.repeats if self._windows else self.twins
        )
        self.open = [n for n in self.mine.nodes if n.site and n not in self.vouched]
        self.unreached = [self._unreached(side) for side in self.references]

    def has_all(self, numbers: Numbers, others: Sequence[Numbers]) -> bool:
        is_near = any(numbers.are_near(other, self.slack) for other in others)
        return is_near or numbers.are_among(others, 2 * self.tolerance)

    def are_new(self, numbers: Numbers, value: Tensor) -> bool:
        """Whether my own run has nowhere computed these numbers, which are those of `value`."""
        if self._windows is not None and self._windows.has_computed(value):
            return False
        return not self._own_pool.holders(numbers)

    @cached_property
    def _own_pool(self) -> Pool[Node]:
        return Pool(
            {n: self.mine.numbers(n, only_relevant=False) for n in self.twins}, self.tolerance
        )

    def reference_numbers(self, node: Node) -> Numbers:
        side = next(side for side in self.references if node in side.values)
        return side.numbers(node, only_relevant=False)

    def is_lost(self, node: Node) -> bool:
        """Whether a step computes numbers that no reference has, and that lead to none."""
        if not node.is_computed or node in self.twins or node in self.vouched:
            return False
        numbers = self.mine.numbers(node)
        return numbers.is_broken or makes_numbers(node, numbers, self.mine.values)

    def _unreached(self, side: Side) -> list[Node]:
        """The reference's own open steps."""
        parts = defaultdict(list)
        for node, holders in self.twins.items():
            for holder in holders:
                parts[holder].append(self.mine.numbers(node, only_relevant=False))
        reached = [
            node
            for node in side.nodes
            if node in parts and self.has_all(side.numbers(node), parts[node])
        ]
        vouched = side.vouched_for_by(set(reached))
        return [node for node in side.nodes if node.site and node not in vouched]


def makes_numbers(node: Node, numbers: Numbers, values: dict[Node, Tensor]) -> bool:
    """False of masking, negating or taking a maximum, after which a match is no news."""
    parents = [p for p in node.parents if p.is_float and p.size <= LARGE and p in values]
    return not numbers.are_among((numbers_of(values[parent]) for parent in parents), 2e-7)


def is_small(ends: Sequence[Node]) -> bool:
    return sum(node.size for node in ancestry(ends) if not node.is_view) <= KEPT_WHOLE
