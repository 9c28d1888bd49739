"""Comparing the gradients of two runs whose outputs agree, and finding where they part.

Tensors are paired by sums that no change of layout alters. Going back from the result, the fault
is just after the last tensor that both runs have, but with different gradients.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from shapes.common.errors import error_text
from shapes.common.source import Location
from shapes.common.units import plural
from shapes.experiments.diff.citing import Citer, distinct
from shapes.experiments.diff.describing import describe
from shapes.experiments.diff.numbers import MASKED
from shapes.experiments.diff.recording import Recorded
from shapes.experiments.diff.results import Parting, Suspect
from shapes.experiments.diff.rounding import epsilon
from shapes.experiments.diff.suspects import Blamed
from shapes.experiments.diff.tape import Node, ancestry
from shapes.experiments.diff.weights import weights_among
from shapes.experiments.values import Path, tensors_in

Pairs = Sequence[tuple[Path, Path]]


@dataclass(frozen=True)
class Checked:
    parting: Parting | None  # None if the gradients agree
    inputs: int = 0  # how many were compared
    weights: int = 0
    weights_left_out: int = 0  # the reference has no trainable weights with their numbers

    @property
    def summary(self) -> str:
        inputs, weights = plural(self.inputs, "input"), plural(self.weights, "weight")
        text = f"The gradients of {inputs} and {weights} were compared."
        if self.weights_left_out:
            text += f" The reference has no trainable match for {self.weights_left_out} more."
        return text


class _Backward:
    """The gradient of every tensor of a run, for one fixed random weighting of its results."""

    def __init__(self, run: Recorded, paths: Sequence[Path]) -> None:
        self.values = {n: t for n, t in run.taper.tensors.items() if t.is_floating_point()}
        random, terms = torch.Generator().manual_seed(0), []
        with torch.enable_grad():
            for output in (run.outputs[path] for path in paths):
                weighting = torch.randn(output.shape, generator=random).to(output)
                if output.requires_grad:
                    terms.append((output * weighting * output.isfinite()).sum().real)
            total = sum(terms[1:], terms[0]) if terms else None
        watched = {node: t for node, t in self.values.items() if t.requires_grad}
        self.of: dict[Node, Tensor] = {}
        if total is not None and watched:
            found = torch.autograd.grad(total, [*watched.values()], allow_unused=True)
            self.of = {
                n: g.to_dense() for n, g in zip(watched, found, strict=True) if g is not None
            }

    def gradient(self, node: Node) -> Tensor:
        return self.of[node] if node in self.of else torch.zeros_like(self.values[node])

    def marks(self, nodes: Sequence[Node]) -> tuple[Tensor, float]:
        """Sums of the gradient, each entry weighted by a hash of its value; and their scale."""
        sums, squares = torch.zeros(3, dtype=torch.float64), 0.0
        for node in nodes:
            value, gradient = _usable(self.values[node]), self.gradient(node).cpu().double()
            sums += torch.stack([(gradient * (value * f + 1).sin()).sum() for f in (3, 11, 29)])
            squares += gradient.square().sum().item()
        return sums, math.sqrt(squares)

    def print_of(self, nodes: Sequence[Node]) -> tuple[int, float, float]:
        values = [_usable(self.values[node]) for node in nodes]
        sizes, squares = (sum(f(v).sum().item() for v in values) for f in (torch.abs, torch.square))
        return sum(node.size for node in nodes), sizes, squares


def _usable(tensor: Tensor) -> Tensor:
    tensor = tensor.detach().cpu().double()
    return tensor.masked_fill(~tensor.isfinite() | (tensor <= MASKED), 0)


def check_gradients(mine: Recorded, reference: Recorded, pairs: Pairs, slack: float = 0) -> Checked:
    theirs = _Backward(reference, [path for _, path in pairs])
    try:
        own = _Backward(mine, [path for path, _ in pairs])
    except Exception as error:
        writes = [node for node in mine.tape.nodes if node.writes]
        steps = [Blamed(node, "this changes a tensor in place") for node in reversed(writes)]
        suspects = tuple(Citer(mine.tape, ()).lines(steps))
        return Checked(Parting(suspects, error=f"The backward pass raised {error_text(error)}"))
    comparer = _Comparer(own, theirs, max(2e-4, slack, 8 * epsilon(mine.tape.nodes)))
    inputs = [
        (_node_of(mine, a), _node_of(reference, b))
        for a, b in zip(tensors_in(mine.arguments), tensors_in(reference.arguments), strict=True)
        if a.is_floating_point()
    ]
    groups = [([a] if a else [], [b] if b else []) for a, b in inputs]
    weights, left_out = comparer.weight_groups(mine, reference)
    wrong = [
        own_nodes
        for own_nodes, others in (*groups, *weights)
        if not comparer.agree(own_nodes, others)
    ]
    parting = comparer.locate(mine, [n for nodes in wrong for n in nodes]) if wrong else None
    return Checked(parting, len(inputs), sum(len(nodes) for nodes, _ in weights), left_out)


def _node_of(run: Recorded, argument: Tensor) -> Node | None:
    return next((n for n, t in run.taper.tensors.items() if t is argument and not n.site), None)


class _Comparer:
    def __init__(self, own: _Backward, theirs: _Backward, tolerance: float) -> None:
        self._own, self._theirs, self._tolerance = own, theirs, tolerance
        # A gradient that is zero but for rounding, as that of the keys' bias is, has no scale.
        sizes = [g.nan_to_num(0, 0, 0).norm().item() for n, g in theirs.of.items() if not n.site]
        self._floor = 1e-2 * max(sizes, default=0)

    def agree(self, own: Sequence[Node], theirs: Sequence[Node]) -> bool:
        (have, own_scale), (want, scale) = self._own.marks(own), self._theirs.marks(theirs)
        room = 5 * self._tolerance * max(scale, self._floor) if math.isfinite(scale) else 0
        if len(own) == len(theirs) == 1 and abs(own_scale - scale) > room:
            return False
        return torch.allclose(have, want, 0, room, equal_nan=True)

    def weight_groups(
        self, mine: Recorded, reference: Recorded
    ) -> tuple[list[tuple[list[Node], list[Node]]], int]:
        """Those with the same numbers, then all the rest as one, since some may be fused."""
        by_print: dict[tuple[int, str], tuple[list[Node], list[Node]]] = defaultdict(
            lambda: ([], [])
        )
        for side, (run, backward) in enumerate(((mine, self._own), (reference, self._theirs))):
            for node in weights_among(run.tape.nodes):
                if node in backward.values and backward.values[node].requires_grad:
                    size, _, squares = backward.print_of([node])
                    by_print[size, f"{squares:.9g}"][side].append(node)
        groups = [group for group in by_print.values() if all(group)]
        own, theirs = (
            [n for g in by_print.values() if not all(g) for n in g[side]] for side in (0, 1)
        )
        if own and self._are_alike(self._own.print_of(own), self._theirs.print_of(theirs), 1e-9):
            return [*groups, (own, theirs)], 0
        return groups, len(own)

    def locate(self, mine: Recorded, wrong: list[Node]) -> Parting:
        prints: dict[int, list[tuple[Node, tuple[int, float, float]]]] = defaultdict(list)
        # A view has the numbers of its base, but only a part of its gradient.
        for node in (node for node in self._theirs.values if not node.moves):
            prints[node.size].append((node, self._theirs.print_of([node])))
        live = ancestry(mine.tape.outputs.values())
        cleared, lost = set[Node](), {}
        for node in live:
            if not cleared.isdisjoint(node.parents):
                cleared.add(node)
            elif node in self._own.values and not node.moves:
                own = self._own.print_of([node])
                twins = [
                    n
                    for n, theirs in prints[node.size]
                    if self._are_alike(own, theirs, self._tolerance / 10)
                ]
                flowing = [twin for twin in twins if twin in self._theirs.of]
                if node in self._own.of and any(self.agree([node], [twin]) for twin in flowing):
                    if self._own.of[node].norm() > self._floor:  # next to none proves nothing
                        cleared.add(node)
                elif flowing or (twins and node in self._own.of):
                    lost[node] = (flowing or twins)[0]
        last = next(reversed(lost), wrong[0] if wrong else live[-1])
        steps = list(self._steps(last, live, cleared))
        by_hand = [line for step in steps[:4] for line in self._backward_lines(step.node)]
        suspects = tuple(distinct([*by_hand, *Citer(mine.tape, ()).lines(steps)]))
        how, twin = self._how(mine, last, lost.get(last))
        at = last.location or next((user.location for user in last.users), None)
        return Parting(
            suspects,
            how,
            at=at,
            reference_at=twin.location if twin else None,
            subject=mine.subject(last),
        )

    def _steps(self, last: Node, live: list[Node], cleared: set[Node]) -> Iterator[Blamed]:
        values = self._own.values
        after = {last}
        for node in live:
            # The first step whose own gradient is right may still pass it back wrongly.
            if any(parent in after and parent not in cleared for parent in node.parents):
                after.add(node)
        near = after if last in self._own.of else {*after, *ancestry([last])}
        for node in reversed(live):
            flows = node not in values or values[node].requires_grad
            if node in near and node.site and not flows:
                is_cut = any(p in values and values[p].requires_grad for p in node.parents)
                # Or it was made anew from plain numbers.
                if is_cut or (node.held is not None and not node.parents):
                    yield Blamed(node, "the gradient stops here")
        following = [node for node in live if node in after and node is not last]
        yield from (Blamed(node, "the gradient passes through here") for node in following[:12])
        yield Blamed(last, "the last tensor whose gradient differs")

    def _backward_lines(self, node: Node) -> Iterator[Suspect]:
        """The last line of the `backward` of an autograd.Function, if one made the tensor."""
        step = getattr(self._own.values.get(node), "grad_fn", None)
        if function := getattr(step, "_forward_cls", None):
            code = function.backward.__code__
            last = max(line or 0 for _, _, line in code.co_lines())
            yield Suspect(Location(code.co_filename, last), "this backward gives the gradient")

    def _how(
        self, mine: Recorded, node: Node, twin: Node | None
    ) -> tuple[tuple[str, ...], Node | None]:
        if twin is None:
            return (), None
        if node not in self._own.of:
            return ("No gradient reaches it, though one does in the reference.",), twin
        if twin not in self._theirs.of:
            return ("A gradient reaches it, though none does in the reference.",), twin
        have, want = self._own.values[node], self._theirs.values[twin]
        if have.shape == want.shape and torch.allclose(_usable(have), _usable(want), 1e-3, 1e-4):
            described = describe(
                self._own.of[node], self._theirs.of[twin], mine.labels(node), self._tolerance
            )
            if described and not described.order:
                return (
                    f"Its gradient: {described.sentence[0].lower()}{described.sentence[1:]}",
                ), twin
        return ("The reference has the same tensor, with another gradient.",), twin

    @staticmethod
    def _are_alike(have: Sequence[float], want: Sequence[float], tolerance: float) -> bool:
        return all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(have, want, strict=True))
