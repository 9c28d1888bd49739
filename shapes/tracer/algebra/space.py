"""All the dims of one run, and what its ops proved about them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, Protocol

from shapes.common.source import Location
from shapes.tracer.algebra.axes import (
    DATA,
    PARAMETER,
    WIDTH,
    WIDTH_PART,
    Axis,
    Birth,
    Dim,
    Factor,
    Pair,
    dims_of,
    has_role,
    is_data,
)
from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.terms import Mention
from shapes.tracer.algebra.vocabulary import DATA_ROLES, WIDTH_ROLES, Role, role_of

Dims = tuple[Dim, ...]


class Equation(NamedTuple):
    """The product of `whole` is `constant` plus the sum of the products of `terms`."""

    whole: Dims
    terms: tuple[Dims, ...]
    constant: int = 0


class Slice(NamedTuple):
    whole: Dims
    start: int
    stop: int
    step: int


class Clash(NamedTuple):
    """Two factors that an op lined up, though they are known to differ."""

    op: int
    left: Factor
    right: Factor


class Reordering(NamedTuple):
    """Two products that an op lined up, which hold `moved` at different places."""

    op: int
    left: Axis
    right: Axis
    moved: Factor


class Cut(NamedTuple):
    """A view whose new axes begin or end inside old ones, while also joining them."""

    op: int
    before: Axis
    after: tuple[Axis, ...]
    meaningless: bool  # no reading as a split followed by a join makes sense of it


class Reason(NamedTuple):
    """Why a dim has its name."""

    kind: str  # "declared", "arithmetic", or a kind from the table in evidence.py
    is_guess: bool
    why: str  # a clause for the user
    at: Location | None = None


class Code(Protocol):
    """What the source code says about some dims. See reading/mentions.py."""

    def of_makers(self, dims: Sequence[Dim]) -> list[Mention]: ...

    def of_users(self, dims: Sequence[Dim]) -> list[Mention]: ...

    def settings(self) -> Iterable[tuple[str, int]]: ...


_PLACEHOLDERS = frozenset({"made", "range", "repeat", "outside", "count", "unknown", "cut"})


class Space:
    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = dict(sizes)
        self.named: dict[str, Dim] = {}  # names that are on some axis; the other sizes are free
        self.reasons: dict[str, Reason] = {}  # for names on inputs that nobody declared
        self.code: Code | None = None
        self.op = -1  # the op whose rule is running
        self.dims: list[Dim] = []
        self.equations: list[Equation] = []
        self.slices: dict[Dim, Slice] = {}
        self.siblings: dict[Dim, tuple[Dim, Dims]] = {}  # a part's whole, and all its parts
        self.inferred: set[Dim] = set()  # parts that a view gave as -1
        self.hints: list[tuple[Dim, Role]] = []
        self.projections: list[tuple[Axis, Dim]] = []  # what a weight consumed, and produced
        self.pairs: list[Pair] = []
        self.clashes: list[Clash] = []
        self.reorderings: list[Reordering] = []
        self.cuts: list[Cut] = []

    def dim(self, size: int, born: Birth, flags: int = 0) -> Dim:
        dim = Dim(size, born, self.op, flags)
        self.dims.append(dim)
        return dim

    def axis(self, size: int, born: Birth) -> Axis:
        dim = Dim(size, born, self.op, WIDTH | PARAMETER if born == "weight" else 0)
        self.dims.append(dim)
        return (Factor(dim),)

    def named_dim(self, name: str, scope: int) -> Dim:
        if name not in self.named:
            dim = self.named[name] = self.dim(self.sizes[name], "declared")
            dim.name, dim.declared, dim.role = Expr.of(name), True, role_of(name)
            dim.flags = DATA if dim.role in DATA_ROLES else WIDTH * (dim.role in WIDTH_ROLES)
        self.named[name].scopes |= {scope}
        return self.named[name]

    def split(self, factor: Factor, sizes: Sequence[int]) -> Axis:
        flags = factor.dim.root.flags
        inherited = DATA if flags & DATA else flags | WIDTH_PART if flags & WIDTH else 0
        parts = tuple([self.dim(size, "part", inherited) for size in sizes])
        for part in parts:
            self.siblings[part] = (factor.dim, parts)
        self._define(factor.dim, parts)
        return tuple([factor.becomes(part) for part in parts])

    def total(self, pieces: Sequence[Axis], constant: int, size: int) -> Axis:
        """The axis that is `pieces` end to end, and `constant` more."""
        first = pieces[0][-1]
        are_data = any(map(is_data, pieces))
        whole = self.dim(size, "sum", DATA * are_data)
        if any(has_role(piece, "length") for piece in pieces):
            whole.role = "length"
        for piece in pieces:
            if are_data and len(piece) == 1 and not piece[0].dim.root.flags:
                piece[0].dim.root.flags = DATA  # what goes before new tokens is tokens
        self.equations.append(Equation((whole,), tuple(map(dims_of, pieces)), constant))
        return (first.becomes(whole),)

    def meet(self, left: Axis, right: Axis) -> Axis:
        """Two axes of one size were lined up. Returns the one that says more, else `left`."""
        if left is right:
            return left
        if len(left) == 1 == len(right):
            if left[0].dim is right[0].dim:
                return left
            self._line_up(left[0], right[0])
            if left[0].dim.declared and left[0].dim.size != 1:  # nothing says more
                return left
        elif dims_of(left) == dims_of(right):
            return left
        else:
            self._meet_products(left, right)
        if _information(right) <= _information(left):
            return left
        if left[0].pair is not None and len(left) == 1:
            return tuple([left[0].becomes(factor.dim) for factor in right])
        return right

    def unite(self, one: Dim, other: Dim) -> bool:
        """Put two dims in one class, unless they are known to differ."""
        one, other = one.root, other.root
        if one is other:
            return True
        if other.name is not None:
            one, other = other, one
        flags = one.flags | other.flags
        if other.name is not None or (flags & DATA and flags & WIDTH_PART):
            return False
        if one.born == "cut" or other.born == "cut":
            return False
        other.parent, one.flags = one, flags
        if one.name is None:
            one.role = one.role or other.role
        for parts in (other.splits or {}).values():
            self._remember_split(one, parts)
        return True

    def _line_up(self, left: Factor, right: Factor) -> None:
        # A size-one axis broadcasts against anything, so meeting one proves nothing.
        if left.dim.size != 1 and not self.unite(left.dim, right.dim):
            self.clashes.append(Clash(self.op, left, right))

    def _meet_products(self, left: Axis, right: Axis) -> None:
        ours = [factor for factor in left if factor.dim.size != 1]
        theirs = [factor for factor in right if factor.dim.size != 1]
        if not ours or any(factor.dim.size == 0 for factor in ours):
            return
        for single, other, wide in ((left, right, theirs), (right, left, ours)):
            are_alike = is_data(wide) or not is_data(other)
            is_unnamed = len(single) == 1 and single[0].dim.root.name is None
            if is_unnamed and len(wide) < len(other) and are_alike:
                self.equations.append(Equation(dims_of(single), (dims_of(other),)))
                return  # it is `batch*seq` and not `seq`, even where batch is 1
        if len(ours) > 1 and len(theirs) > 1 and (moved := _moved(ours, theirs)):
            self.reorderings.append(Reordering(self.op, left, right, moved))
            shared = {f.dim.root for f in ours} & {f.dim.root for f in theirs}
            ours = [factor for factor in ours if factor.dim.root not in shared]
            theirs = [factor for factor in theirs if factor.dim.root not in shared]
        sizes = [tuple([factor.dim.size for factor in side]) for side in (ours, theirs)]
        for here, there in blocks(*sizes):
            some, others = tuple(ours[here]), tuple(theirs[there])
            if len(some) > len(others):
                some, others = others, some
            if len(others) == 1:
                self._line_up(some[0], others[0])
            elif len(some) == 1:
                self._define(some[0].dim, dims_of(others))
            else:
                self.equations.append(Equation(dims_of(some), (dims_of(others),)))

    def _define(self, whole: Dim, parts: Dims) -> None:
        if whole.born != "cut" and self._remember_split(whole.root, parts):
            self.equations.append(Equation((whole,), (parts,)))

    def _remember_split(self, root: Dim, parts: Dims) -> bool:
        """Whether this is a new way to split `root`. The same sizes again are the same parts."""
        if root.splits is None:
            root.splits = {}
        known = root.splits.setdefault(tuple([part.size for part in parts]), parts)
        if known is not parts and {dim.root for dim in known} != {dim.root for dim in parts}:
            for old, new in zip(known, parts, strict=True):
                self.unite(old, new)
        return known is parts


@lru_cache(maxsize=1024)  # a model has few different views, and each layer has them all
def blocks(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[tuple[slice, slice], ...]:
    """The shortest runs of two lists of sizes that have equal products."""
    found = []
    i = j = 0
    while i < len(left) and j < len(right):
        first_i, first_j, ours, theirs = i, j, left[i], right[j]
        while ours != theirs:
            if ours < theirs:
                i += 1
                ours *= left[i]
            else:
                j += 1
                theirs *= right[j]
        i, j = i + 1, j + 1
        found.append((slice(first_i, i), slice(first_j, j)))
    return tuple(found)


def _moved(left: Sequence[Factor], right: Sequence[Factor]) -> Factor | None:
    """A factor that is in both products once, with a different stride."""
    ours, theirs = [f.dim.root for f in left], [f.dim.root for f in right]
    if ours == theirs:
        return None
    for i, root in enumerate(ours):
        if ours.count(root) == 1 == theirs.count(root):
            after = theirs[theirs.index(root) + 1 :]
            if prod(dim.size for dim in ours[i + 1 :]) != prod(dim.size for dim in after):
                return left[i]
    return None


def _information(axis: Axis) -> tuple[int, int]:
    """Orders axes by how much they say: the user's names, then structure, then placeholders."""
    level, named_ones = 2, 0
    for factor in axis:
        dim = factor.dim
        if dim.size == 1 and dim.root.name is not None:
            named_ones += 1
        elif not dim.declared:
            level = min(level, 0 if dim.size == 1 or dim.born in _PLACEHOLDERS else 1)
    return named_ones, level + (level == 2 and len(axis) == 1)
