"""From the user's text, such as `batch seq n_heads*d_head`, to axes."""

import ast
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from shapes.common.errors import InputError
from shapes.tracer.algebra.axes import DATA, Axis, Factor
from shapes.tracer.algebra.expr import Expr, product, product_text
from shapes.tracer.algebra.space import Space
from shapes.tracer.algebra.vocabulary import DATA_ROLES, role_of


class Written(NamedTuple):
    """One axis as written. No factors means no name."""

    factors: tuple[Expr, ...]
    may_be_one: bool = False  # jaxtyping's `#`


def parse_axes(text: str, shape: Sequence[int]) -> tuple[Written, ...]:
    """One entry for each axis of `shape`. Reads jaxtyping's marks and einops' parentheses too."""
    words = list(_words(text))
    for i, word in enumerate(words):
        if word == "..." or word.lstrip("#").startswith("*"):
            count = len(shape) - len(words) + 1
            name = word.replace("*", "", 1) if count == 1 and word != "..." else "_"
            if count >= 0:
                words[i : i + 1] = [name] * count
            break
    if len(words) != len(shape):
        raise InputError(
            f"{text!r} names {len(words)} axes, but the tensor has {len(shape)}: {tuple(shape)}."
        )
    return tuple(map(parse_axis, words))


@lru_cache(maxsize=1024)
def _words(text: str) -> Sequence[str]:
    text = re.sub(r"(?<!\w)\(([\w ]+)\)", lambda group: "*".join(group[1].split()), text)
    return re.sub(r"\s+([-+*/]+)\s+", r"\1", text.replace(",", " ")).split()


@lru_cache(maxsize=1024)
def parse_axis(word: str) -> Written:
    text = word.partition("=")[0].lstrip("#?")
    if text.startswith("_"):
        return Written(())
    if text.isidentifier():  # including those that Python reserves, such as `in`
        return Written((Expr.of(text),), "#" in word)
    try:
        tree = ast.parse(text.replace("{", "").replace("}", ""), mode="eval").body
        return Written(tuple(map(_evaluate, _multiplied(tree))), "#" in word)
    except (SyntaxError, ValueError):
        raise InputError(
            f"Cannot read the axis {word!r}. Use names, whole numbers and + - * /."
        ) from None


def _multiplied(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _multiplied(node.left) + _multiplied(node.right)
    return [node]


def _evaluate(node: ast.expr) -> Expr:
    match node:
        case ast.Name(id=value) | ast.Constant(value=int(value)):
            return Expr.of(value)
        case ast.BinOp(left, ast.Add(), right):
            return _evaluate(left) + _evaluate(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _evaluate(left) - _evaluate(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _evaluate(left) * _evaluate(right)
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right):
            if quotient := _evaluate(left).over(_evaluate(right)):
                return quotient
    raise ValueError


def solve_sizes(axes: Sequence[tuple[Written, int]], sizes: dict[str, int]) -> None:
    """Add to `sizes` each name that the real sizes of `axes` determine."""
    open_ = [
        (product(written.factors), size)
        for written, size in axes
        if written.factors and not (written.may_be_one and size == 1)
    ]
    while solvable := [(e, size) for e, size in open_ if len(e.names - sizes.keys()) == 1]:
        expr, size = min(solvable, key=lambda item: len(item[0].text))
        open_.remove((expr, size))
        (name,) = expr.names - sizes.keys()
        if expr.text == name:
            sizes[name] = size
        elif 0 not in [sizes[known] for known in expr.names - {name}] or "/" not in expr.text:
            at_one, at_two = (expr.value(sizes | {name: trial}) for trial in (1, 2))
            value = 1 + Fraction(size - at_one, at_two - at_one) if at_one != at_two else -1
            if (
                value >= 0
                and value == int(value)
                and expr.value(sizes | {name: int(value)}) == size
            ):
                sizes[name] = int(value)


def misfit(written: Written, size: int, sizes: dict[str, int]) -> str | None:
    """Why an axis of `size` cannot be what was written, if it cannot."""
    if not written.factors or (written.may_be_one and size == 1):
        return None
    expr, text = product(written.factors), product_text(written.factors)
    known = ", ".join(f"{name}={sizes[name]}" for name in sorted(expr.names & sizes.keys()))
    missing = expr.names - sizes.keys()
    if missing:
        fits = len(missing) > 1 or not known
    else:
        divides_by_zero = "/" in text and 0 in [sizes[name] for name in expr.names]
        fits = not divides_by_zero and expr.value(sizes) == size
    return None if fits else f"an axis of size {size} cannot be {text}{known and ' with ' + known}"


def declare(space: Space, written: Written, size: int, scope: int) -> Axis | None:
    """The axis for `written`, or None where it gives no name."""
    if not written.factors or misfit(written, size, space.sizes):
        return None
    whole = product(written.factors)
    is_known = whole.names <= space.sizes.keys()
    if size == 1 and not (whole.names and is_known and whole.value(space.sizes) == 1):
        return None
    if not is_known:
        return (_formula(space, whole, size),)
    return tuple(
        Factor(space.named_dim(factor.text, scope))
        if factor.text.isidentifier()
        else _formula(space, factor, int(factor.value(space.sizes)))
        for factor in written.factors
    )


def _formula(space: Space, expr: Expr, size: int) -> Factor:
    is_data = bool(expr.names) and all(role_of(name) in DATA_ROLES for name in expr.names)
    dim = space.dim(size, "declared", DATA * is_data)
    dim.name = expr
    return Factor(dim)
