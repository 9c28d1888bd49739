"""Dealing a kata's roles to a module's parameters, in the order in which it uses them.

That order cannot tell queries from keys, nor how a fused projection is laid out. Each possibility
is a `Layout`, and `fitting` picks among them by results.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from shapes.practice.grader.modules.layers import Layer, Linear, Norm, Table, Weights, factors
from shapes.practice.grader.modules.uses import Survey, Use

NO_BIAS = -1  # in place of an address

Order = tuple[int, ...]
# For each form of Linear: the order of its names, of its d_in factors, and of its d_out factors,
# among which the names count as the first. Layers of one form are taken to be written alike.
Layout = dict[tuple[int, int, int], tuple[Order, Order, Order]]


@functools.cache
def _form(layer: Linear) -> tuple[int, int, int]:
    return len(layer.names.split()), len(factors(layer.d_in)), len(factors(layer.d_out))


def layouts(layers: Sequence[Layer], *, by_head: bool = False) -> Iterator[Layout]:
    """The plainest first. With `by_head`, that has the names inside the first factor."""
    forms = list(dict.fromkeys(_form(layer) for layer in layers if isinstance(layer, Linear)))
    every = (
        dict(zip(forms, each, strict=True)) for each in itertools.product(*map(_orders, forms))
    )

    def is_by_name(layout: Layout) -> bool:
        return any(form[0] > 1 and orders[2][:2] != (1, 0) for form, orders in layout.items())

    return iter(sorted(every, key=lambda each: (by_head and is_by_name(each), _oddness(each))))


def renamings(layout: Layout) -> Iterator[Layout]:
    """`layout`, and then the same with its names dealt in every order."""
    yield layout
    for form, (names, rows, columns) in layout.items():
        for order in itertools.permutations(names):
            yield layout | {form: (order, rows, columns)}


def _orders(form: tuple[int, int, int]) -> list[tuple[Order, Order, Order]]:
    names, rows, columns = (itertools.permutations(range(n)) for n in (*form[:2], form[2] + 1))
    wanted = (order for order in columns if form[0] > 1 or order[0] == 0)
    return list(itertools.product(names, rows, wanted))


def _oddness(layout: Layout) -> int:
    def swaps(order: Order) -> int:
        return sum(a > b for a, b in itertools.combinations(order, 2))

    return sum(swaps(names) + 2 * swaps(a) + 2 * swaps(b) for names, a, b in layout.values())


@dataclass
class Cast:
    """The addresses of the entries that play each role."""

    survey: Survey
    missing: list[Layer] = field(default_factory=list)
    spare: list[Use] = field(default_factory=list)
    by_head: bool = False  # a projection comes in more parts than it has names
    _fixed: Weights = field(default_factory=dict)
    _linear: list[tuple[Linear, list[Tensor]]] = field(default_factory=list)  # each bias below
    _parts: dict[object, list[tuple[Tensor, Tensor | None]]] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        """Every role has a parameter, and every parameter a role."""
        return not (self.missing or self.spare or self.survey.unused or self.survey.error)

    def roles(self, layout: Layout) -> Weights:
        """An optional bias that the module lacks is left out."""
        roles = dict(self._fixed)
        for layer, blocks in self._linear:
            names = layer.names.split()
            name_order, *orders = layout[_form(layer)]
            if (key := (layer, *orders)) not in self._parts:
                self._parts[key] = [part for own in blocks for part in _parts(layer, own, *orders)]
            for index, (own_matrix, own_bias) in zip(name_order, self._parts[key], strict=True):
                roles[f"w_{names[index]}"] = own_matrix
                if own_bias is not None:
                    roles[f"b_{names[index]}"] = own_bias
        return roles

    def roles_as_named(self, layout: Layout) -> int:
        """How many roles come from a parameter of their name: w_q from query, q_proj or wq."""
        roles, count = self.roles(layout), 0
        for layer, _ in self._linear:
            for name in layer.names.split() if " " in layer.names else ():
                own = self.survey.parameter_at(roles[f"w_{name}"]).lower()
                count += bool(re.search(rf"(^|[._])w?{name[0]}", own))
        return count


def _parts(
    layer: Linear, block: Tensor, row_order: Order, column_order: Order
) -> list[tuple[Tensor, Tensor | None]]:
    """A matrix and a bias for each name in the block, in the order in which they are stored."""
    count = block.shape[1] // layer.shape[1]
    matrix = _reordered(block[:-1].T, factors(layer.d_in), row_order).T
    both = _reordered(torch.cat([matrix, block[-1:]]), (count, *factors(layer.d_out)), column_order)
    return [
        (part[:-1].contiguous(), None if NO_BIAS in part[-1].tolist() else part[-1])
        for part in both.chunk(count, dim=1)
    ]


def _reordered(matrix: Tensor, sizes: tuple[int, ...], order: Order) -> Tensor:
    """Columns whose factors are stored in `order`, with those factors put in their own."""
    if list(order) == sorted(order):
        return matrix
    stored = matrix.unflatten(1, [sizes[factor] for factor in order])
    return stored.permute(0, *(1 + order.index(i) for i in range(len(order)))).flatten(1)


def deal(survey: Survey, layers: Sequence[Layer]) -> Cast:
    cast, left = Cast(survey), list(survey.uses)
    # Tables first: a row of one may look like a bias, and a tied head like a matrix of its own.
    for layer in sorted(layers, key=lambda layer: not isinstance(layer, Table)):
        if isinstance(layer, Table):
            taken = _deal_table(cast, layer, left)
        elif isinstance(layer, Norm):
            taken = _deal_norm(cast, layer, left)
        else:
            taken = _deal_linear(cast, layer, left)
        left = [use for use in left if use not in taken]
        cast.missing += [] if taken else [layer]
    cast.spare = left
    return cast


def _deal_table(cast: Cast, layer: Table, left: list[Use]) -> list[Use]:
    survey = cast.survey
    for use in left:
        name = survey.parameter_at(use.addresses)
        table = survey.addresses[name]
        if table.shape == (layer.width, layer.rows) and layer.width != layer.rows:
            table = table.T.contiguous()  # stored as the head reads it
        if table.shape[-1:] == (layer.width,) and table.numel() == layer.rows * layer.width:
            cast._fixed[f"table_{layer.name}"] = table.view(layer.rows, layer.width)
            return [use for use in left if survey.parameter_at(use.addresses) == name]
    return []


def _deal_norm(cast: Cast, layer: Norm, left: list[Use]) -> list[Use]:
    for use in left:
        if use.kind == "gain" and len(use.addresses) == layer.width:
            bias = _bias(use, layer.width, layer.bias, left)
            if bias is None and layer.bias:
                return []
            cast._fixed[f"gain_{layer.name}"] = use.addresses
            if bias is None:
                return [use]
            cast._fixed[f"bias_{layer.name}"] = bias.addresses
            return [use, bias]
    return []


def _deal_linear(cast: Cast, layer: Linear, left: list[Use]) -> list[Use]:
    """The matrix may come in blocks of columns, such as one a head, or in blocks of rows."""
    rows, columns = layer.shape[0], layer.shape[1] * len(layer.names.split())
    matrices = [use for use in left if use.kind == "matrix"]
    ways = itertools.product(range(len(matrices)), ((1, columns, rows), (0, rows, columns)))
    for start, (axis, full, across) in ways:
        blocks: dict[Use, Tensor] = {}
        stacks: dict[Use, Tensor] = {}
        room = full
        for use in matrices[start:]:
            if not room:
                break
            for stack in [use.addresses, *([] if use.is_oriented else [use.addresses.mT])]:
                count, *sizes = stack.shape
                if sizes[1 - axis] == across and count * sizes[axis] <= room:
                    blocks[use], stacks[use] = torch.cat(stack.unbind(), axis), stack
                    room -= count * sizes[axis]
                    break
        if room:
            continue
        with_bias = list(blocks) if axis else list(blocks)[-1:]
        widths = [blocks[use].shape[1] for use in with_bias]
        biases = [_bias(*each, layer.bias, left) for each in zip(with_bias, widths, strict=True)]
        if layer.bias and None in biases:
            return []
        parts = [
            bias.addresses if bias else torch.full((width,), NO_BIAS)
            for bias, width in zip(biases, widths, strict=True)
        ]
        for use, stack in stacks.items():  # which settles it for sizes at which both ways would fit
            use.addresses, use.is_oriented = stack, True
        cast.by_head |= len(blocks) > len(layer.names.split()) > 1
        both = torch.cat([torch.cat(list(blocks.values()), axis), torch.cat(parts)[None]])
        # As with queries alone beside fused keys and values, where each is laid out by itself.
        is_apart = len(set(widths)) > 1 and not any(width % layer.shape[1] for width in widths)
        cast._linear.append((layer, list(both.split(widths, 1)) if is_apart else [both]))
        return [*blocks, *filter(None, biases)]
    return []


def _bias(use: Use, width: int, allowed: bool | None, left: list[Use]) -> Use | None:
    fits = use.bias is not None and use.bias in left and len(use.bias.addresses) == width
    return use.bias if fits and allowed is not False else None
