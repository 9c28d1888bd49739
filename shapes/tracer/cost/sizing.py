"""Products of axes as arithmetic over names. An axis with no name keeps its number."""

from collections.abc import Iterable, Sequence

from shapes.tracer.algebra.axes import Dim, Factor, factors_of
from shapes.tracer.algebra.expr import Expr, product, product_text
from shapes.tracer.algebra.vocabulary import role_of
from shapes.tracer.cost.formula import add_up
from shapes.tracer.cost.record import CostRecord
from shapes.tracer.graph import Value


class Sizing:
    def __init__(self, record: CostRecord) -> None:
        self.numbers: set[int] = set()  # the sizes that had to stay numbers
        self.guesses: dict[str, int] = {}  # names that rest on equal sizes alone
        self.given: dict[Dim, Expr] = {}  # by root; better than any name that it has
        self._names = record.names
        self._splits = {
            part.root: (whole, [each.root for each in parts])
            for part, (whole, parts) in record.space.siblings.items()
        }
        self._sizes = record.recording.sizes
        self._known: dict[tuple[Dim, ...], Expr] = {}

    def entries(self, value: Value) -> Expr:
        return self.of(factors_of(value.axes))

    def of(self, factors: Iterable[Factor]) -> Expr:
        roots = tuple([factor.dim.root for factor in factors])
        if roots not in self._known:
            self._known[roots] = product([self.dim(dim) for dim in self._rejoined(roots)])
        return self._known[roots]

    def number(self, size: int) -> Expr:
        if size > 1:
            self.numbers.add(size)
        return Expr.of(size)

    def dim(self, dim: Dim) -> Expr:
        if dim.root in self.given:
            return self.given[dim.root]
        name = self._names.of((dim,))
        if name is None:
            return self.number(dim.size)
        reason = self._names.reason((Factor(dim),))
        if reason is not None and reason.is_guess and product(name).names:
            self.guesses[product_text(name)] = dim.size
        return _without_group(product(name), self._sizes)

    def _rejoined(self, roots: Sequence[Dim]) -> list[Dim]:
        """Heads and their width may have no names, and still make up one that has."""
        dims = list(roots)
        for dim in roots:
            if dim in dims and dim not in self._names and dim in self._splits:
                whole, parts = self._splits[dim]
                if whole in self._names and all(dims.count(p) >= parts.count(p) for p in parts):
                    for part in parts:
                        dims.remove(part)
                    dims.append(whole)
        return dims


def _without_group(expr: Expr, sizes: dict[str, int]) -> Expr:
    """`group` is no size of its own: a formula that kept it would not follow `n_heads`."""
    by_role = {role_of(name): name for name in sizes}
    group, heads, kv_heads = (by_role.get(role, "") for role in ("group", "heads", "kv_heads"))
    if not (group in expr.names and heads and kv_heads):
        return expr
    if sizes[group] * sizes[kv_heads] != sizes[heads]:
        return expr
    return add_up(
        Expr([(coefficient, powers)]) * Expr([(1, ((group, -n), (heads, n), (kv_heads, -n)))])
        for coefficient, powers in expr.terms
        for n in [dict(powers).get(group, 0)]
    )
