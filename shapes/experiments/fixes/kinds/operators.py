"""Edits to operators, signs and the terms of an expression."""

import ast
import itertools

from shapes.experiments.fixes.kinds.table import Context, Edits, called, kind, literal
from shapes.experiments.fixes.passages import Change, grouped

_SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.Is: "is", ast.IsNot: "is not", ast.And: "and", ast.Or: "or",
}  # fmt: skip
_CONFUSED = {
    "+": "-,*", "-": "+", "*": "/,+,@,**", "/": "*,//", "//": "%,/,*", "%": "//", "**": "*",
    "@": "*", "&": "|", "|": "&", "^": "&,|", "<": "<=,>,>=", "<=": "<,>=,>", ">": ">=,<,<=",
    ">=": ">,<=,<", "==": "!=,<=,>=", "!=": "==,>,<", "is": "is not", "is not": "is",
    "and": "or", "or": "and",
}  # fmt: skip
_MOST_FACTORS = 10


def _between(left: ast.AST, right: ast.AST, old: str, new: str, at: Context) -> Change:
    listing = at.passage.listing
    start, end = listing.stretch(left)[1], listing.stretch(right)[0]
    return {(start, end): listing.text[start:end].replace(old, new, 1)}


@kind(ast.BinOp | ast.Compare | ast.BoolOp | ast.AugAssign, 1, "positions", "factor")
def another_operator(node: ast.AST, at: Context) -> Edits:
    match node:
        case (
            ast.BinOp(left, op, right)
            | ast.AugAssign(left, op, right)
            | ast.Compare(left, [op], [right])
            | ast.BoolOp(op, [left, right, *_])
        ) if type(op) in _SYMBOLS:
            old = _SYMBOLS[type(op)]
            for new in _CONFUSED[old].split(","):
                # A power of two whole numbers can take for ever, inside one instruction.
                if new != "**" or (literal(right) or 9) < 9:
                    yield _between(left, right, old, new, at)


@kind(ast.BinOp, 2, "order")
def remainder_or_quotient(node: ast.BinOp, at: Context) -> Edits:
    """`head % n_kv_heads` for `head // group`."""
    if isinstance(node.op, ast.Mod | ast.FloorDiv):
        symbol = "//" if isinstance(node.op, ast.Mod) else "%"
        yield from (f"{at[node.left]} {symbol} {name}" for name in at.integers())
        for whole in at.integers():  # the size of a group, where the line has their number
            yield f"{at[node.left]} // ({whole} // {at[node.right]})"


@kind(ast.BinOp, 2, "positions")
def mask_as_arithmetic(node: ast.BinOp, at: Context) -> Edits:
    """A mask multiplied or added in, where scores had to become -inf, or NaN had to go."""
    if not isinstance(node.op, ast.Add | ast.Sub | ast.Mult):
        return
    for scores, mask in ((node.left, node.right), (node.right, node.left)):
        tensor = at.tensor(scores)
        if not (tensor and tensor.dtype == "float" and at.tensor(mask)):
            continue
        tests = ("~{}", "{}") if at.seen(mask).dtype == "bool" else ("{} == 0", "{} != 0")
        for test, fill in [*((test, 'float("-inf")') for test in tests), (tests[0], "0.0")]:
            hidden = test.format(at[mask])
            if tensor.is_numpy:
                yield from (
                    f"{n}.where({hidden}, {fill}, {at[scores]})" for n in at.imports("numpy")
                )
            else:
                yield f"{at[scores]}.masked_fill({hidden}, {fill})"


@kind(ast.Assign | ast.AugAssign, 2)
def assigned_or_accumulated(node: ast.Assign | ast.AugAssign, at: Context) -> Edits:
    if isinstance(node, ast.AugAssign):
        yield _between(node.target, node.value, _SYMBOLS.get(type(node.op), "") + "=", "=", at)
        symbol = _SYMBOLS.get(type(node.op))
        yield f"{at[node.target]} = {at[node.target]} {symbol} {at[node.value]}"
        return
    target = node.targets[-1]
    if isinstance(target, ast.Subscript):
        yield from (_between(target, node.value, "=", new, at) for new in ("+=", "-="))
        if (number := literal(node.value)) and number < 0:
            yield f"{at[target]} -= {-number}"
    elif at[target] in at.observed.scope:
        symbols = "|&" if at.seen(node.value).dtype == "bool" else "+"
        yield from (_between(target, node.value, "=", f"{each}=", at) for each in symbols)
        yield {node.value: f"{at[target]} + {at[node.value]}"}


@kind(ast.UnaryOp, 1, "positions", "factor")
def extra_negation(node: ast.UnaryOp, at: Context) -> Edits:
    if literal(node) is None:
        yield at[node.operand]


@kind(ast.Tuple | ast.List, 2, "factor")
def sign_on_the_other(node: ast.Tuple | ast.List, at: Context) -> Edits:
    for one, other in itertools.permutations(node.elts[:3], 2):
        if isinstance(one, ast.UnaryOp) and at.tensor(one):
            yield {one: at[one.operand], other: f"-{at[other]}"}


@kind(ast.expr, 2, "positions", "factor", adds=True)
def missing_negation(node: ast.expr, at: Context) -> Edits:
    seen = at.seen(node)
    if isinstance(node, ast.UnaryOp | ast.Constant) or isinstance(at.parent(node), ast.Attribute):
        return
    if seen.dtype == "bool":
        yield f"~{at[node]}"
    elif seen.sort == "bool":
        yield f"not {at[node]}"
    elif seen.sort in ("tensor", "int", "float") and called(at.parent(node)) != "view":
        yield f"-{at[node]}"
        if seen.sort == "tensor" and isinstance(at.parent(node), ast.BinOp):
            yield f"1 - {at[node]}"


@kind(ast.BinOp | ast.IfExp, 1, "order")
def operands_swapped(node: ast.BinOp | ast.IfExp, at: Context) -> Edits:
    if isinstance(node, ast.IfExp):
        yield at.swapped(node.body, node.orelse)
    elif isinstance(node.op, ast.Sub | ast.Div | ast.MatMult | ast.FloorDiv | ast.Mod) or (
        isinstance(node.op, ast.Pow) and at.tensor(node)
    ):
        yield at.swapped(node.left, node.right)
        if isinstance(node.op, ast.MatMult):  # the transposed product, as gradients often are
            left, right = (_untransposed(side, at) for side in (node.left, node.right))
            yield f"{right} @ {left}"


def _untransposed(node: ast.expr, at: Context) -> str:
    if isinstance(node, ast.Attribute) and node.attr in ("T", "mT"):
        return at[node.value]
    if isinstance(node, ast.Call) and called(node) in ("t", "transpose", "swapaxes"):
        return at[at.operand(node) or node]
    return at[node] + (".T" if len(at.seen(node).shape) == 2 else ".mT")


@kind(ast.BinOp | ast.BoolOp | ast.IfExp, 1, "factor", "positions")
def extra_term(node: ast.BinOp | ast.BoolOp | ast.IfExp, at: Context) -> Edits:
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.expr) and part is not getattr(node, "test", None):
            if not at.tensor(node) or at.seen(part).sort not in ("int", "float"):
                yield at[part]


@kind(ast.BinOp, 2, "factor")
def regrouped(node: ast.BinOp, at: Context) -> Edits:
    """Parentheses in the wrong place, also those of a call: `sqrt(v) + e` for `sqrt(v + e)`."""
    left, right, outer = node.left, node.right, _SYMBOLS.get(type(node.op))
    if isinstance(left, ast.BinOp):
        joined = grouped(f"{at[left.right]} {outer} {at[right]}")
        yield f"{at[left.left]} {_SYMBOLS.get(type(left.op))} {joined}"
        joined = grouped(f"{at[left.left]} {outer} {at[right]}")
        yield f"{joined} {_SYMBOLS.get(type(left.op))} {at[left.right]}"
    if isinstance(right, ast.BinOp):
        joined = grouped(f"{at[left]} {outer} {at[right.left]}")
        yield f"{joined} {_SYMBOLS.get(type(right.op))} {at[right.right]}"
    if isinstance(left, ast.BinOp) and isinstance(right, ast.BinOp):  # `a * h + 1 / n`
        joined = grouped(f"{at[left.right]} {outer} {at[right.left]}")
        first, last = (_SYMBOLS.get(type(side.op)) for side in (left, right))
        yield f"{at[left.left]} {first} {joined} {last} {at[right.right]}"
    if isinstance(left, ast.Call) and (inner := at.operand(left)):
        yield _with_part(left, inner, grouped(f"{at[inner]} {outer} {at[right]}"), at)


@kind(ast.Call, 2, "factor")
def term_moved_out(node: ast.Call, at: Context) -> Edits:
    """`norm(x + y)` for `x + norm(y)`, or `softmax(s * k)` for `softmax(s) * k`."""
    inner = at.operand(node)
    if isinstance(inner, ast.BinOp):
        symbol, left, right = _SYMBOLS.get(type(inner.op)), at[inner.left], at[inner.right]
        yield f"{_with_part(node, inner, left, at)} {symbol} {right}"
        yield f"{left} {symbol} {_with_part(node, inner, right, at)}"


def _with_part(whole: ast.expr, part: ast.expr, new: str, at: Context) -> str:
    listing = at.passage.listing
    (start, end), (first, last) = listing.stretch(whole), listing.stretch(part)
    return listing.text[start:first] + new + listing.text[last:end]


@kind(ast.expr, 4, "positions", adds=True)
def missing_term(node: ast.expr, at: Context) -> Edits:
    """A residual, a bias, a gain, a running maximum or a second mask that was left out."""
    tensor, parent = at.tensor(node), at.parent(node)
    if not tensor or not (isinstance(parent, ast.stmt) or tensor.dtype == "bool"):
        return
    for name, other in reversed(at.in_scope("tensor").items()):
        for index, shape in _alignments(other.shape, tensor.shape):
            if tensor.dtype == "bool" and other.dtype != "float":
                mask = name + index + ("" if other.dtype == "bool" else ".bool()")
                yield from (f"{at[node]} & {mask}", f"{at[node]} | ~{mask}", f"{at[node]} | {mask}")
            elif tensor.dtype == "float" and shape:
                operators = "+*-" if other.dtype == "float" else "*"
                yield from (f"{at[node]} {each} {name}{index}" for each in operators)
        if tensor.dtype == other.dtype == "float" and other.shape == tensor.shape:
            yield from (f"{torch}.maximum({name}, {at[node]})" for torch in at.imports("torch"))
        if len(other.shape) == 2 and tensor.shape[-1:] == other.shape[:1]:
            yield f"{at[node]} @ {name}"


@kind(ast.Name, 4, "factor", adds=True)
def missing_factor(node: ast.Name, at: Context) -> Edits:
    """One term of a formula lacks a factor, as the chain rule or a running softmax has many."""
    tensor, parent = at.tensor(node), at.parent(node)
    is_term = isinstance(parent, ast.BinOp) or getattr(parent, "attr", "") in (
        "sum",
        "mean",
        "backward",
    )
    if not (tensor and tensor.dtype == "float" and is_term):
        return
    yield from (f"2 * {node.id}", f"{node.id} / 2")
    yield from (f"{node.id} * {name}" for name in list(at.in_scope("float"))[:_MOST_FACTORS])
    for name, other in list(reversed(at.in_scope("tensor").items()))[:_MOST_FACTORS]:
        for index, _ in _alignments(other.shape, tensor.shape)[:1] if other.dtype != "int" else ():
            yield f"{node.id} * {name}{index}"


@kind(ast.expr, 2, "positions", "factor", adds=True)
def unused_term(node: ast.expr, at: Context) -> Edits:
    """A variable or a layer that nothing reads was probably meant to go in somewhere."""
    own = at.seen(node)
    if own.sort not in ("tensor", "int", "float") or literal(node) is not None:
        return
    for name, other in at.unused.items():
        if other.sort == "callable" and own.sort == "tensor":
            yield f"{name}({at[node]})"
        elif other.sort in ("tensor", "int", "float"):
            symbols = "&|*" if other.dtype == "bool" else "+-*/"
            for index, _ in _alignments(other.shape, own.shape)[:1]:
                yield from (f"{at[node]} {symbol} {name}{index}" for symbol in symbols)
            if own.sort == "tensor" and other.dtype == "int":
                yield from (f"{at[node]}[{name}]", f"{at[node]}[{name}.flatten()]")


def _alignments(shape: tuple[int, ...], onto: tuple[int, ...]) -> list[tuple[str, tuple[int, ...]]]:
    """The usual indices that make `shape` broadcast with `onto`, and the shape that each gives."""
    options = [("", shape)]
    if len(shape) == 2 and len(onto) >= 2:
        options.append(("[:, None, None, :]", (shape[0], 1, 1, shape[1])))
        options.append(("[:, None, :]", (shape[0], 1, shape[1])))
        options.append(("[..., None]", (*shape, 1)))
    return [
        (index, new)
        for index, new in options
        if all(a == b or 1 in (a, b) for a, b in zip(new[::-1], onto[::-1], strict=False))
    ]
