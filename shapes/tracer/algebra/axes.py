"""Dims, the factors that carry them through a run, and the pairs that attention scores have."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.vocabulary import Role

Birth = Literal[
    "declared",  # named by the caller or an annotation
    "weight",  # an axis of a parameter
    "outside",  # an axis of another tensor made before the trace
    "made",  # a size passed to zeros, topk and the like
    "range",  # the length of an arange
    "repeat",  # copies made by expand or repeat
    "count",  # how many pieces a cat, stack or split has
    "loop",  # the same, where one line made all the pieces
    "part",  # one factor of a split
    "slice",
    "sum",  # the length of a cat or pad
    "inserted",  # a size-one axis put in on purpose, by unsqueeze or view
    "kept",  # a size-one axis left behind, by keepdim or gather
    "cut",  # what a view across axes leaves; it has no meaning and gets no name
    "unknown",  # from an op with no rule, or depending on the data
]

# What is known of a class of dims, as bits.
DATA = 1  # batch or sequence
WIDTH = 2  # fixed by the weights
WIDTH_PART = 4  # split off a width, as heads are
PARAMETER = 8


class Entity(Struct, eq=False):
    """Equal only to itself. A run makes thousands, and a Struct is built four times as fast as a
    dataclass. Each gets its own copy of an empty default.
    """

    def __repr__(self) -> str:
        return object.__repr__(self)  # its fields would lead through the whole run


class Dim(Entity):
    """A length. Dims shown to be the same form a class, whose `root` holds what is known."""

    size: int
    born: Birth
    op: int  # index of the op that made it
    flags: int = 0
    parent: "Dim | None" = None
    name: Expr | None = None
    declared: bool = False  # a plain name of the user's, as against arithmetic over names
    role: Role | None = None
    scopes: frozenset[int] = frozenset()  # the signatures that use its name
    splits: "dict[tuple[int, ...], tuple[Dim, ...]] | None" = None

    @property
    def root(self) -> "Dim":
        dim = self
        while (parent := dim.parent) is not None:
            if parent.parent is not None:
                dim.parent = parent.parent
            dim = parent
        return dim


class Factor(Entity):
    """One occurrence of a dim. Its identity tells the two axes of a square tensor apart."""

    dim: Dim
    pair: "Pair | None" = None
    side: int = 0  # 0 among the pair's rows, 1 among its columns
    follows: "Factor | None" = None  # the axis of the scores that this mask axis met

    def becomes(self, dim: Dim) -> "Factor":
        """A factor for a part or slice of this one, on the same side of the scores."""
        return Factor(dim, self.pair, self.side)

    @property
    def in_scores(self) -> "Factor | None":
        """The factor of attention scores that this one is, or was broadcast against."""
        factor = self
        while factor.pair is None or factor.pair.key_side is None:
            if factor.follows is None:
                return None
            factor = factor.follows
        return factor


Axis = tuple[Factor, ...]
Layout = tuple[Axis, ...]


class Pair(Entity):
    """Every row against every column: attention scores, or what may turn out to be."""

    op: int
    sides: tuple[Axis, Axis]  # the factors that the rows and the columns came from
    batched: tuple[Axis, Axis] = ((), ())  # each operand's batch factors
    summed: Axis = ()
    softmax: int | None = None  # the op that made weights of the scores
    key_side: int | None = None
    values: Axis | None = None  # the width of what the weights averaged, once they have


def size_of(axis: Axis) -> int:
    size = 1
    for factor in axis:
        size *= factor.dim.size
    return size


def factors_of(layout: Layout) -> Axis:
    return tuple([factor for axis in layout for factor in axis])


def dims_of(axis: Axis) -> tuple[Dim, ...]:
    return tuple([factor.dim for factor in axis])


def is_blank(factor: Factor) -> bool:
    """A size-one axis that stands for nothing, unlike a batch of one."""
    return factor.dim.size == 1 and factor.dim.root.name is None


def has_role(axis: Axis, *roles: Role) -> bool:
    return any(factor.dim.root.role in roles for factor in axis)


def is_data(factors: Iterable[Factor]) -> bool:
    return any(factor.dim.root.flags & DATA for factor in factors)


def pair_in(layout: Layout) -> Pair | None:
    """The pair whose rows and columns are both in `layout`."""
    seen: list[Factor] = []
    for axis in reversed(layout):
        for factor in axis:
            if factor.pair is not None:
                if any(f.pair is factor.pair and f.side != factor.side for f in seen):
                    return factor.pair
                seen.append(factor)
    return None
