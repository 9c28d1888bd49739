"""Edits to numbers: axes, counts, constants and scales."""

import ast
import itertools
import math
import re

from shapes.common.bindings import reads_a_size
from shapes.experiments.fixes.kinds.table import (
    Context,
    Edits,
    Kind,
    called,
    kind,
    literal,
    whole_literal,
)

_NUMBER = ast.Constant | ast.UnaryOp
_AXIS_KEYWORDS = {"dim", "dims", "axis", "dim0", "dim1", "start_dim", "end_dim"}
_TAKE_AXES = {
    "softmax", "log_softmax", "sum", "mean", "var", "std", "max", "min", "amax", "amin", "argmax",
    "argmin", "cumsum", "cumprod", "logsumexp", "any", "all", "cat", "concat", "concatenate",
    "stack", "squeeze", "unsqueeze", "expand_dims", "flatten", "unflatten", "size", "transpose",
    "swapaxes", "movedim", "moveaxis", "gather", "scatter", "scatter_add", "index_select", "flip",
    "unbind", "chunk", "split", "roll", "repeat_interleave", "sort", "argsort", "narrow", "select",
}  # fmt: skip
_EPSILONS = ("1e-4", "1e-5", "1e-6", "1e-8", "1e-12")
_MOST_COUNTED = 65


def _is_axis(node: ast.AST, at: Context) -> bool:
    parent = at.parent(node)
    if isinstance(parent, ast.Tuple | ast.List):
        parent = at.parent(parent)
    if isinstance(parent, ast.keyword):
        return parent.arg in _AXIS_KEYWORDS
    if isinstance(parent, ast.Subscript):
        return getattr(parent.value, "attr", "") == "shape"
    return called(parent) in _TAKE_AXES


@kind(_NUMBER, 1, "order", "shape")
def another_axis(node: ast.expr, at: Context) -> Edits:
    axis = whole_literal(node, at)
    if not isinstance(axis, int) or not _is_axis(node, at):
        return
    owner = at.parent(node)
    while isinstance(owner, ast.keyword | ast.Tuple | ast.List):
        owner = at.parent(owner)
    rank = max(at.rank(owner or node), 1)
    # People count the last two axes from the end and the first two from the start.
    yield "-1"
    for other in range(rank - 1):
        if other != axis % rank:
            yield str(other - rank if axis < 0 and other == rank - 2 and other else other)


@kind(ast.Call, 2, "order", "shape")
def other_axes_exchanged(node: ast.Call, at: Context) -> Edits:
    listed = node.args[-1] if node.args else None
    axes = listed.elts if isinstance(listed, ast.Tuple | ast.List) else node.args
    axes = [axis for axis in axes if literal(axis) is not None]
    if called(node) in ("permute", "transpose") and 2 < len(axes) <= 5:
        for order in itertools.permutations(axes):
            yield {old: at[new] for old, new in zip(axes, order, strict=True)}
    elif called(node) in ("transpose", "swapaxes", "flatten") and len(axes) == 2:
        for first, second in itertools.combinations(range(at.rank(node)), 2):
            yield {axes[0]: str(first), axes[1]: str(second)}


@kind(_NUMBER, 1, "positions")
def off_by_one(node: ast.expr, at: Context) -> Edits:
    value = whole_literal(node, at)
    if isinstance(value, int) and not _is_axis(node, at):
        whole = at.parent(node)
        is_term = isinstance(whole, ast.BinOp) and isinstance(whole.op, ast.Add | ast.Sub)
        if is_term and isinstance(whole, ast.BinOp) and node is whole.right and value == 1:
            yield {whole: at[whole.left]}
        yield from (str(other) for other in (value - 1, value + 1) if other or not is_term)


@kind(_NUMBER, 2, "factor")
def another_constant(node: ast.expr, at: Context) -> Edits:
    value = whole_literal(node, at)
    if value is None or _is_axis(node, at):
        return
    for constant in at.constants:
        yield repr(int(constant) if isinstance(value, int) and constant % 1 == 0 else constant)
    if 0 < abs(value) < 1e-2:
        yield from _EPSILONS if value > 0 else ("-1e9",)  # a mask written as -1e-9
    elif abs(value) >= 1000:
        yield from (repr(value * 10), repr(type(value)(value / 10)))
    else:
        others = (-value, 0, 1, -1, 2, value * 2, value / 2)
        yield from (repr(type(value)(other)) for other in others)
        yield from ("0.5", "-0.5") if isinstance(at.parent(node), ast.BinOp) else ()


@kind(ast.Call, 1, "positions")
def another_fill_value(node: ast.Call, at: Context) -> Edits:
    if called(node) in ("masked_fill", "where", "full", "full_like", "new_full", "fill"):
        values = [*node.args[1:], *(k.value for k in node.keywords if "value" in (k.arg or ""))]
        for value in values:
            if at.seen(value).sort in ("int", "float"):
                yield from ({value: text} for text in ('float("-inf")', "0.0", "-1e9"))
    elif called(node) in ("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"):
        if node.args:
            stretch = at.passage.listing.stretch
            end, sizes = (
                stretch(node.func)[1],
                (stretch(node.args[0])[0], stretch(node.args[-1])[1]),
            )
            name, shape = (
                re.sub("zeros|ones", "full", called(node)),
                at.passage.listing.text[slice(*sizes)],
            )
            shape = f"({shape})" if node.args[1:] else shape
            yield {(end - len(called(node)), end): name, sizes: f'{shape}, float("-inf")'}


@kind(ast.Assign, 1, "positions")
def another_masking_value(node: ast.Assign, at: Context) -> Edits:
    if isinstance(node.targets[0], ast.Subscript) and at.seen(node.value).sort in ("int", "float"):
        yield from ({node.value: text} for text in ('float("-inf")', "0.0"))


def _is_count(node: ast.expr, at: Context) -> bool:
    """A whole number or a tensor of them, where it is used as a position or a length."""
    seen, parent = at.seen(node), at.parent(node)
    if literal(node) is not None or isinstance(parent, ast.Attribute):
        return False
    if called(parent) in ("view", "reshape", "expand"):
        return False
    return seen.sort == "int" or seen.dtype == "int"


@kind(ast.expr, 2, "positions", adds=True)
def one_more_or_less(node: ast.expr, at: Context) -> Edits:
    if _is_count(node, at) or (at.is_assigned(node) and isinstance(node, ast.BinOp)):
        yield from (f"{at[node]} + 1", f"{at[node]} - 1")


@kind(ast.expr, 3, "positions", adds=True)
def missing_offset(node: ast.expr, at: Context) -> Edits:
    if _is_count(node, at):
        for name in at.integers(8):
            yield from (f"{at[node]} + {name}", f"{at[node]} - {name}")


@kind(ast.Assign, 3, "positions", "shape", adds=True)
def missing_length(node: ast.Assign, at: Context) -> Edits:
    """A count of new tokens, where the ones that came before count too."""
    if at.seen(node.value).sort == "int":
        lengths = {
            size: f"{name}.shape[{axis}]"
            for name, seen in reversed(at.in_scope("tensor").items())
            for axis, size in enumerate(seen.shape)
        }
        yield from ({node.value: f"{text} + {at[node.value]}"} for text in lengths.values())


@kind(ast.BinOp, 3, "shape", adds=True)
def missing_bound(node: ast.BinOp, at: Context) -> Edits:
    """The last block may be short, and the first window too."""
    if at.seen(node).sort == "int" and isinstance(node.op, ast.Add | ast.Sub):
        yield f"max({at[node]}, 0)"
        yield from (f"min({at[node]}, {name})" for name in at.integers(6))


@kind(ast.expr, 3, "positions", adds=True)
def missing_stride(node: ast.expr, at: Context) -> Edits:
    """A row's number for its first position in a flat tensor, or a position for its slot."""
    is_term = at.is_assigned(node) or isinstance(getattr(at.parent(node), "op", None), ast.Add)
    if at.seen(node).dtype == "int" and is_term:
        for name in at.integers(8):
            yield from (f"{at[node]} {symbol} {name}" for symbol in ("*", "%", "//"))


@kind(ast.expr, 3, "positions", "shape")
def worked_out_otherwise(node: ast.expr, at: Context) -> Edits:
    """An offset or a count that two others make between them, such as `kv_seq - q_seq`."""
    if at.seen(node).sort == "int" and at.is_assigned(node) and not reads_a_size(node):
        for first, second in itertools.permutations(at.integers(5), 2):
            yield from (f"{first} {symbol} {second}" for symbol in ("-", "//"))
            yield from (f"{first} {symbol} {second}" for symbol in "*+" if first < second)
    elif at.seen(node).sort == "float" and at.is_assigned(node):
        scope = reversed(at.observed.scope.items())
        numbers = [
            n for n, each in scope if each.sort in ("int", "float", "tensor") and not each.shape
        ]
        yield from (f"{a} / {b}" for a, b in itertools.permutations(["1", *numbers[:6]], 2))


def _any_constant(node: ast.expr, at: Context) -> Edits:
    if (
        (own := at.seen(node).number) is not None
        and at.is_assigned(node)
        and not reads_a_size(node)
    ):
        if isinstance(own, int):
            yield from map(str, range(_MOST_COUNTED))
        for each in filter(None, at.constants):
            yield from map(repr, (each, 1 / each, own * each, own * each**2))


# No fix, since it suits one input only, but it shows that the variable is what is wrong.
ANY_CONSTANT = Kind("any constant", ast.expr, _any_constant, 1, False, ())


@kind(ast.BinOp, 3, adds=True)
def unguarded_division(node: ast.BinOp, at: Context) -> Edits:
    if isinstance(node.op, ast.Div) and at.tensor(node.right):
        guards = [*(f" + {each}" for each in _EPSILONS[:3]), ".clamp(min=1)"]
        yield from ({node.right: at[node.right] + guard} for guard in guards)


@kind(ast.BinOp, 3, "factor", adds=True)
def missing_count(node: ast.BinOp, at: Context) -> Edits:
    """A sum and a mean in one formula: one term lacks the number of entries."""
    if isinstance(node.op, ast.Add | ast.Sub):
        for term in (node.left, node.right):
            if (tensor := at.tensor(term)) and tensor.dtype == "float":
                for name in at.integers(3):
                    yield from ({term: f"{at[term]} {operator} {name}"} for operator in "*/")


@kind(ast.expr, 3, "factor", "shape", adds=True)
def halved_doubled_or_rooted(node: ast.expr, at: Context) -> Edits:
    if at.seen(node).sort in ("int", "float") or _is_count(node, at):
        if literal(node) is None and called(at.parent(node)) not in ("view", "reshape"):
            yield from (f"2 * {at[node]}", f"{at[node]} // 2")
            if isinstance(at.parent(node), ast.BinOp | ast.stmt | ast.keyword):
                yield from (f"{at[node]} ** 0.5", f"{at[node]} ** -0.5", f"1 / {at[node]}")


@kind(ast.Name | ast.Attribute, 3, "factor", "shape", adds=True)
def a_part_or_a_multiple(node: ast.Name | ast.Attribute, at: Context) -> Edits:
    """`d_model` where `d_model // n_heads` was meant."""
    size = at.seen(node).number
    if at.seen(node).sort in ("int", "float") and size:
        for name in at.integers(8):
            if (by := at.observed.scope[name].number) and by > 1:
                yield f"{at[node]} * {name}"
                if isinstance(size, float):
                    yield f"{at[node]} / {name}"
                elif size % by == 0 and size != by:
                    yield f"{at[node]} // {name}"


@kind(ast.expr, 3, "factor", adds=True)
def missing_scale(node: ast.expr, at: Context) -> Edits:
    tensor, parent = at.tensor(node), at.parent(node)
    is_whole = isinstance(parent, ast.stmt) or "softmax" in called(parent)
    is_product = isinstance(getattr(node, "op", None), ast.MatMult)
    if not tensor or tensor.dtype != "float" or not (is_whole or is_product):
        return
    for name in list(at.in_scope("float"))[:6]:
        yield from (f"{at[node]} * {name}", f"{at[node]} / {name}")
    for size in at.sizes():
        yield from (f"{at[node]} {operator} {size} ** 0.5" for operator in "/*")
        yield from (f"{at[node]} {operator} {size}" for operator in "/*")
    for factor in (2, *(each for each in at.constants if each and math.isfinite(each))):
        yield from (f"{at[node]} {operator} {factor!r}" for operator in "/*")
