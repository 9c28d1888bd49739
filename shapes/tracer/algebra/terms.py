"""Sizes as code writes them: `3 * self.n_heads * x.shape[-1]`."""

from fractions import Fraction
from math import prod
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from shapes.common.source import Location
from shapes.tracer.algebra.axes import Dim, Entity

Operator = Literal["+", "-", "*", "/"]


class Word(Entity):
    """A variable, a parameter or an attribute."""

    text: str  # empty for one that means nothing to the reader, such as nn.Linear's in_features
    size: int | None = None  # a constructor's arguments are gone, and are learnt from its weights
    definition: "Term | None" = None
    home: object = None  # the function of a word so short that it means nothing elsewhere
    is_label: bool = False  # it names an axis that was there already, as the `b` of a pattern does
    members: "dict[str | int, Word]" = {}  # if it is a config or a pair


class Length(Struct, frozen=True):
    """An entry of a tensor's shape."""

    dims: tuple[Dim, ...]


class Arithmetic(Struct, frozen=True):
    operator: Operator
    left: "Term"
    right: "Term"


Term = int | Fraction | Word | Length | Arithmetic
_TERMS = frozenset(get_args(Term))


class Mention(NamedTuple):
    """The code at `location` gives `term` as the size of the product of `dims`."""

    dims: tuple[Dim, ...]
    term: Term
    location: Location


def is_term(value: object) -> bool:
    return type(value) in _TERMS


def size_of_term(term: Term) -> int | Fraction | None:
    """Division is exact here, so a quotient that Python rounded fits no axis."""
    if isinstance(term, Word):
        if term.size is None and term.definition is not None:
            size = size_of_term(term.definition)
            return size if isinstance(size, int) else None
        return term.size
    if isinstance(term, Length):
        return term.dims[0].size if len(term.dims) == 1 else prod([dim.size for dim in term.dims])
    if not isinstance(term, Arithmetic):
        return term
    left, right = size_of_term(term.left), size_of_term(term.right)
    return None if left is None or right is None else _apply(term.operator, left, right)


def learn(term: Term, size: int | Fraction | None) -> None:
    """`term` is `size`. Work out the size of its one unknown word, if it has just one."""
    rest: Term | None = term
    while isinstance(rest, Word):
        if not isinstance(size, int) or size_of_term(rest) not in (None, size):
            return
        rest.size, rest = size, rest.definition
    if isinstance(rest, Arithmetic) and size is not None:
        term = rest
        left, right = size_of_term(term.left), size_of_term(term.right)
        if left is None and right is not None:
            learn(term.left, _apply(INVERSE[term.operator], size, right))
        elif right is None and left is not None:
            if term.operator in "+*":
                learn(term.right, _apply(INVERSE[term.operator], size, left))
            else:
                learn(term.right, _apply(term.operator, left, size))


INVERSE: dict[str, Operator] = {"+": "-", "-": "+", "*": "/", "/": "*"}


def _apply(operator: str, left: int | Fraction, right: int | Fraction) -> int | Fraction | None:
    if operator == "/":
        if not right:
            return None
        result: int | Fraction = Fraction(left, right) if left % right else left // right
    else:
        result = left * right if operator == "*" else left + (right if operator == "+" else -right)
    return result if type(result) is int or result.denominator != 1 else int(result)
