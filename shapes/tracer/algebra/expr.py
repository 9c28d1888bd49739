"""Arithmetic over axis names: `3*d_model`, `d_head/2`, `past+seq`."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

Powers = tuple[tuple[str, int], ...]
Term = tuple[int | Fraction, Powers]
_remembered = lru_cache(maxsize=4096)  # by identity, which results that are kept then share


class Expr:
    """A sum of terms such as `2*a/b`. Terms and names keep the order they were written in.

    Every layer of a model does the same sums, so their results are kept.
    """

    __slots__ = ("names", "terms", "text")

    def __init__(self, terms: Iterable[Term]) -> None:
        merged: dict[frozenset[tuple[str, int]], Term] = {}
        for coefficient, powers in terms:
            key = frozenset(powers)
            before, order = merged.get(key, (0, powers))
            merged[key] = (before + coefficient, order)
        self.terms = tuple(term for term in merged.values() if term[0])
        self.names = frozenset(name for _, powers in self.terms for name, _ in powers)
        added_first = sorted(self.terms, key=lambda term: term[0] < 0)
        self.text = "".join(map(_term_text, added_first)).removeprefix("+") or "0"

    @staticmethod
    @_remembered
    def of(value: str | int) -> "Expr":
        return Expr([(1, ((value, 1),)) if isinstance(value, str) else (value, ())])

    def __repr__(self) -> str:
        return self.text

    @_remembered
    def __add__(self, other: "Expr") -> "Expr":
        return Expr(self.terms + other.terms)

    @_remembered
    def __sub__(self, other: "Expr") -> "Expr":
        return Expr(self.terms + tuple((-c, powers) for c, powers in other.terms))

    @_remembered
    def __mul__(self, other: "Expr") -> "Expr":
        return Expr((c * d, _multiply(p, q)) for c, p in self.terms for d, q in other.terms)

    @_remembered
    def over(self, other: "Expr") -> "Expr | None":
        """The quotient, or None for a division by a sum."""
        if len(other.terms) != 1:
            return None
        coefficient, powers = other.terms[0]
        inverse = tuple((name, -power) for name, power in powers)
        return self * Expr([(1 / Fraction(coefficient), inverse)])

    def value(self, sizes: Mapping[str, int]) -> int | Fraction:
        total: int | Fraction = 0
        for term, powers in self.terms:
            for name, power in powers:
                term *= sizes[name] ** power if power > 0 else Fraction(sizes[name]) ** power
            total += term
        return total


def product(factors: Sequence[Expr]) -> Expr:
    result = factors[0] if factors else Expr.of(1)
    for factor in factors[1:]:
        result = result * factor
    return result


def product_text(factors: Sequence[Expr]) -> str:
    """The factors in order. Neighbours that cancel are joined: `2*(d_head/2)` is `d_head`."""
    return _product_text(tuple(factors))


@_remembered
def _product_text(factors: tuple[Expr, ...]) -> str:
    kept: list[Expr] = []
    for factor in factors:
        while kept and (divisions := (kept[-1].text + factor.text).count("/")):
            joined = kept[-1] * factor
            if joined.text.count("/") >= divisions:
                break
            kept.pop()
            factor = joined
        if factor.text != "1":
            kept.append(factor)
    if len(kept) < 2:
        return kept[0].text if kept else "1"
    return "*".join(f"({f.text})" if len(f.terms) > 1 or "/" in f.text else f.text for f in kept)


def _multiply(left: Powers, right: Powers) -> Powers:
    powers = dict(left)
    for name, power in right:
        powers[name] = powers.get(name, 0) + power
    return tuple(item for item in powers.items() if item[1])


def _term_text(term: Term) -> str:
    coefficient, powers = term
    above = [name for name, power in powers for _ in range(power)]
    below = [name for name, power in powers for _ in range(-power)]
    if abs(coefficient.numerator) != 1 or not above:
        above.insert(0, str(abs(coefficient.numerator)))
    if coefficient.denominator != 1:
        below.append(str(coefficient.denominator))
    return ("-" if coefficient < 0 else "+") + "/".join(["*".join(above), *below])
