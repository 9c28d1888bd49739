"""The weakest evidence: sizes. Each name proposed here is true of this run, and may be chance."""

from collections.abc import Iterable, Iterator
from math import prod

from shapes.tracer.algebra.axes import DATA, PARAMETER, WIDTH, WIDTH_PART, Dim, dims_of
from shapes.tracer.algebra.expr import Expr, product
from shapes.tracer.algebra.naming import SAME_SIZE, Names, Proposal
from shapes.tracer.algebra.space import Dims, Slice
from shapes.tracer.algebra.vocabulary import DATA_ROLES, WIDTH_ROLES, Role, role_of

# Code is full of 2s, 3s and 4s that mean nothing else: pairs, halves, q-k-v.
SMALL = 4
_LARGEST_RATIO = 8


def as_pair_in_a_head(names: Names) -> Iterator[Proposal]:
    """Rotations work on pairs, so two copies inside a head are no group of heads."""
    twos = [dim for dim in names.unnamed() if dim.born == "repeat" and dim.size == 2]
    if not twos:
        return
    space, heads = names.space, names.head_widths
    pieces = {piece.root for piece, cut in space.slices.items() if cut.whole[-1].root in heads}
    declared = {dim.root for dim in space.named.values() if dim.role == "head"}
    splits = (root.splits or {} for root in heads | pieces | declared)
    parts = {part.root for split in splits for parts in split.values() for part in parts}
    for dim in twos:
        if dim.root in parts:
            yield Proposal(dim, Expr.of(2), "it makes two copies inside a head, as rotations do")


def as_share_of_the_whole(names: Names) -> Iterator[Proposal]:
    """A half, every other entry, or the rest."""
    for dim in names.unnamed():
        whole, parts = names.space.siblings.get(dim, (dim, (dim,)))
        if dim.born == "slice":
            if name := _as_slice(names, dim, names.space.slices[dim]):
                yield Proposal(dim, name, "its size fits what it was sliced from")
        elif dim.born != "count" and parts[0].born == "count" and parts[0].size == 2:
            if name := _fraction(names, (whole,), 2):
                yield Proposal(dim, name, "it is one of two equal pieces")


def _as_slice(names: Names, dim: Dim, cut: Slice) -> Expr | None:
    size, name = prod(whole.size for whole in cut.whole), names.of(cut.whole)
    if name and cut.step > 1 and dim.size * cut.step == size:
        return _fraction(names, cut.whole, cut.step)
    others = names.slices_of.get(tuple([whole.root for whole in cut.whole]), {})
    if name and 2 * dim.size == size and {(0, dim.size), (dim.size, size)} <= others.keys():
        return _fraction(names, cut.whole, 2)
    before = names.of((others[0, cut.start],)) if (0, cut.start) in others else None
    if name and before and cut.stop == size:
        return only_name_of_its_size(names, dim) or product(name) - product(before)
    is_plain = len(cut.whole) == 1 and cut.whole[0].born != "unknown"
    candidates = _candidates(names, dim) if is_plain else []
    if any(whole.root.flags & WIDTH_PART for whole in cut.whole) or (name and not dim.flags):
        candidates = [name for name in candidates if role_of(name) not in DATA_ROLES]
    if len(candidates) == 1:
        return Expr.of(candidates[0])
    is_width = all(whole.root.flags & WIDTH for whole in cut.whole)
    if name and is_width and size % dim.size == 0 and size // dim.size <= _LARGEST_RATIO:
        return _fraction(names, cut.whole, size // dim.size)
    if name and not candidates and cut.step == 1 and cut.stop == size and cut.start <= SMALL:
        return product(name) - Expr.of(cut.start)
    return None


def _fraction(names: Names, whole: Dims, denominator: int) -> Expr | None:
    name = names.of(whole)
    return product(name).over(Expr.of(denominator)) if name else None


def by_size_of_a_part(names: Names) -> Iterator[Proposal]:
    """Parts go before wholes, whose names then follow by arithmetic."""
    yield from _by_size(names, (d for d in names.unnamed() if d.born == "part"), wholes=False)
    yield from _by_size(names, names.unnamed(), wholes=False)


def by_size(names: Names) -> Iterator[Proposal]:
    return _by_size(names, names.unnamed(), wholes=True)


def _by_size(names: Names, dims: Iterable[Dim], wholes: bool) -> Iterator[Proposal]:
    for dim in dims:
        if dim.born not in ("count", "unknown", "cut", "sum", "slice"):
            if wholes or dim.root not in names.wholes:
                if name := only_name_of_its_size(names, dim):
                    yield Proposal(dim, name, SAME_SIZE.why)


def only_name_of_its_size(names: Names, dim: Dim) -> Expr | None:
    candidates = _candidates(names, dim)
    if candidates and dim in names.space.siblings:
        candidates = _for_part(names, dim, names.space.siblings[dim][1], candidates)
    return Expr.of(candidates[0]) if len(candidates) == 1 else None


def _candidates(names: Names, dim: Dim) -> list[str]:
    same_size, flags = names.with_size(dim.size), dim.root.flags
    if len(same_size) > 1 and not flags & (DATA | WIDTH) and dim.born in ("made", "range", "part"):
        return same_size  # nothing speaks for one of them
    suiting = [name for name in same_size if _suits(names, name, dim)]
    if len(suiting) > 1 and flags & WIDTH:
        suiting = [name for name in suiting if role_of(name) not in DATA_ROLES]
        # A name that no axis has yet must be for something.
        unused = [n for n in suiting if n not in names.placed and n not in names.space.named]
        return unused if unused and dim.born != "part" else suiting
    return suiting


def _suits(names: Names, name: str, dim: Dim) -> bool:
    role, flags, declared = role_of(name), dim.root.flags, names.space.named.get(name)
    if dim.root in names.groups:
        return role == "group"
    if flags & DATA:
        return (dim.born == "slice" or not declared) and role not in (*WIDTH_ROLES, "batch")
    if role in DATA_ROLES and (flags & WIDTH_PART or (flags & PARAMETER and role == "batch")):
        return False
    if dim.size <= SMALL and role is not None:
        return name not in names.placed and _suits_when_small(names, role, dim, bool(declared))
    if name in names.placed and not flags & WIDTH and dim.born != "loop":
        return False
    if declared is None or dim.born in ("repeat", "loop"):
        return True
    if dim.born in ("slice", "range"):
        return role != "batch" and dim.size > SMALL
    is_width = bool(declared.flags & WIDTH) and not declared.flags & DATA
    return is_width and bool(flags & WIDTH) and dim.size > SMALL


def _suits_when_small(names: Names, role: Role, dim: Dim, is_declared: bool) -> bool:
    """A small size is too common to speak for a name; the dim must also be in its place."""
    if dim.born in ("loop", "repeat"):
        return dim.born == "loop" or role == "group"
    is_heads, head_widths = role in ("heads", "kv_heads"), names.head_widths
    if dim in names.space.siblings and dim.root.flags & WIDTH:
        whole, parts = names.space.siblings[dim]
        if whole.root.role == "head" or whole.root in head_widths:
            return False
        # Attention would have placed its heads, unless it loops over them.
        is_for_attention = not head_widths or parts[-1].root in head_widths
        is_last = dim is parts[-1]
        return is_for_attention and not is_last if is_heads else is_last or role != "head"
    if dim.born in ("weight", "outside"):
        return not is_declared and not (is_heads and head_widths)
    return not (is_declared or is_heads or role == "group")


def _for_part(names: Names, dim: Dim, parts: Dims, candidates: list[str]) -> list[str]:
    """A name appears once in a split, and a head's width comes after the count of heads."""
    taken = {expr.text for part in parts for expr in names.of((part,)) or ()}
    candidates = [name for name in candidates if name not in taken]
    rivals = [part for part in parts if part.size == dim.size and part not in names]
    if len(candidates) > 1 or len(rivals) > 1:
        wanted = ("head",) if dim is parts[-1] else ("heads", "kv_heads")
        if dim is not parts[-1] and len([p for p in rivals if p is not parts[-1]]) > 1:
            return []
        return [name for name in candidates if role_of(name) in wanted]
    return candidates


def as_packed_count(names: Names) -> Iterator[Proposal]:
    """The 3 of `3 n_heads d_head`."""
    space = names.space
    for dim in names.unnamed():
        if dim in space.siblings and dim not in space.inferred and dim.root not in names.wholes:
            is_last = all(part is dim or part in names for part in space.siblings[dim][1])
            if is_last and _is_small_number(names, dim):
                yield Proposal(dim, Expr.of(dim.size), "it is the small number left in a split")


def _is_small_number(names: Names, dim: Dim) -> bool:
    return dim.size < SMALL or (dim.size == SMALL and not names.with_size(dim.size))


def as_number(names: Names) -> Iterator[Proposal]:
    """A size that the code or the weights seem to fix."""
    for dim in names.unnamed():
        if _is_number(names, dim) and (dim.born == "count" or not _candidates(names, dim)):
            yield Proposal(dim, Expr.of(dim.size), "none of your names suits it")


def _is_number(names: Names, dim: Dim) -> bool:
    space, is_taken = names.space, bool(names.with_size(dim.size))
    if dim.born in ("repeat", "loop"):
        return dim.size == 2 or (dim.size <= SMALL and not is_taken)
    if dim not in space.siblings:
        return False
    if is_taken and not _is_small_number(names, dim) and dim.born != "count":
        return False
    whole, parts = space.siblings[dim]
    open_ = [part for part in parts if part not in names]
    if whole not in names:
        return len(open_) == 1 and bool(whole.root.flags & WIDTH)
    if space.inferred.intersection(open_):
        return dim not in space.inferred
    return dim.size <= SMALL and all(part is dim or part.size > dim.size for part in open_)


def as_multiple(names: Names) -> Iterator[Proposal]:
    """A projection to a few times its input's width: `4*d_model`."""
    for consumed, dim in names.space.projections:
        name = None if dim in names else names.of(dims_of(consumed))
        if name and len(name) == 1 and name[0].text.isidentifier():
            size = prod(factor.dim.size for factor in consumed)
            if size > SMALL and dim.size in (2 * size, 3 * size, 4 * size):
                if not _candidates(names, dim):
                    multiple = Expr.of(dim.size // size) * name[0]
                    yield Proposal(dim, multiple, "a projection widens its input by a whole factor")
                    names.settle()
