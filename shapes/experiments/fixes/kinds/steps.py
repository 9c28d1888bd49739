"""Edits that add a step which was left out, or drop one too many."""

import ast
import itertools

from shapes.experiments.fixes.kinds.indices import broadcast_indices
from shapes.experiments.fixes.kinds.table import Context, Edits, called, kind
from shapes.experiments.fixes.observing import Seen

_BY_DTYPE = {
    "float": "sqrt() square() abs() exp() log() relu() tanh() sigmoid() softmax(dim=-1) "
    "log_softmax(dim=-1) clone() detach() flip(-1) tril() diag() mean() sum()",
    "int": "clamp(min=0) clamp(min=1) abs() flip(-1) cumsum(-1) cumprod(-1) clone()",
    "bool": "tril() triu(1) flip(-1) cumprod(-1) clone()",
}


def _transposed(tensor: Seen, first: int, second: int) -> str:
    rank = len(tensor.shape)
    if rank == 2:
        return ".T"
    axes = "-2, -1" if (first, second) == (rank - 2, rank - 1) else f"{first}, {second}"
    return f".swapaxes({axes})" if tensor.is_numpy else f".transpose({axes})"


@kind(ast.Call | ast.Attribute, 1, "order", "factor", "dtype", "shape")
def extra_step(node: ast.Call | ast.Attribute, at: Context) -> Edits:
    if isinstance(node, ast.Attribute):
        if node.attr in ("T", "mT"):
            yield at[node.value]
        return
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    for operand in [owner] if owner and at.tensor(owner) else node.args[:2]:
        sorts = {at.seen(operand).sort, at.seen(node).sort}
        if at.tensor(operand) or len(sorts) == 1 or sorts == {"int", "float"}:
            yield at[operand]


@kind(ast.Call, 1, "order")
def reshaped_for_transposed(node: ast.Call, at: Context) -> Edits:
    """`view(batch, n_heads, seq, d)` where the data lies as `(batch, seq, n_heads, d)`."""
    if called(node) not in ("view", "reshape") or not isinstance(node.func, ast.Attribute):
        return
    before, after = at.tensor(node.func.value), at.tensor(node)
    if not before or not after or not node.args:
        return
    for first, second in itertools.combinations(range(len(before.shape)), 2):
        shape = list(before.shape)
        shape[first], shape[second] = shape[second], shape[first]
        turned = at[node.func.value] + _transposed(before, first, second)
        if tuple(shape) == after.shape:
            yield turned
        elif second == first + 1:  # a transpose leaves nothing that `view` could join
            yield {node.func: f"{turned}.reshape"}
    sizes = getattr(node.args[0], "elts", node.args)
    end = at.passage.listing.stretch(node)[1]
    for (first, one), (second, other) in itertools.combinations(enumerate(sizes), 2):
        shift = len(after.shape) - len(sizes) if isinstance(sizes[0], ast.Starred) else 0
        if not isinstance(one, ast.Starred):
            step = _transposed(after, first + shift, second + shift)
            yield {**at.swapped(one, other), (end, end): step}


@kind(ast.Call | ast.Attribute, 2, "order")
def transposed_for_reshaped(node: ast.Call | ast.Attribute, at: Context) -> Edits:
    """The other way round: the sizes were right as they stood after the transpose."""
    is_turn = called(node) in ("transpose", "swapaxes") or getattr(node, "attr", "") in ("T", "mT")
    inner = getattr(node.func if isinstance(node, ast.Call) else node, "value", None)
    if is_turn and isinstance(inner, ast.Call) and called(inner) in ("view", "reshape"):
        stretch = at.passage.listing.stretch
        for one, other in itertools.pairwise(inner.args):
            yield {**at.swapped(one, other), (stretch(inner)[1], stretch(node)[1]): ""}


@kind(ast.expr, 2, "order", "shape", adds=True)
def missing_transpose(node: ast.expr, at: Context) -> Edits:
    if (tensor := at.tensor(node)) and not _is_only_measured(node, at):
        for first in reversed(range(len(tensor.shape) - 1)):
            yield at[node] + _transposed(tensor, first, first + 1)


@kind(ast.expr, 3, "shape", adds=True)
def missing_axis(node: ast.expr, at: Context) -> Edits:
    tensor = at.tensor(node)
    if tensor and not isinstance(at.parent(node), ast.Attribute | ast.Subscript):
        if 1 in tensor.shape:
            yield from (f"{at[node]}.squeeze({a})" for a, n in enumerate(tensor.shape) if n == 1)
        yield from (f"{at[node]}[{index}]" for index in broadcast_indices(len(tensor.shape)))


@kind(ast.Assign, 3, "positions", "shape", adds=True)
def missing_expand(node: ast.Assign, at: Context) -> Edits:
    """The index of a gather or a scatter does not broadcast."""
    index = at.tensor(node.value)
    if index and index.dtype == "int" and 1 in index.shape and not index.is_numpy:
        for size in at.sizes():
            sizes = ", ".join(size if each == 1 else "-1" for each in index.shape)
            yield {node.value: f"{at[node.value]}.expand({sizes})"}


@kind(ast.expr, 3, "dtype", adds=True)
def missing_cast(node: ast.expr, at: Context) -> Edits:
    tensor = at.tensor(node)
    if not tensor or _is_only_measured(node, at):
        return
    if tensor.is_numpy:
        yield from (f"{at[node]}.astype({name})" for name in ("float", "bool", "int"))
        return
    yield from (f"{at[node]}.{name}()" for name in ("float", "bool", "long"))
    if isinstance(at.parent(node), ast.stmt | ast.BinOp):
        floats = (name for name, seen in at.in_scope("tensor").items() if seen.dtype == "float")
        yield from (f"{at[node]}.to({name}.dtype)" for name in itertools.islice(floats, 1))


@kind(ast.expr, 4, adds=True)
def missing_method(node: ast.expr, at: Context) -> Edits:
    tensor = at.tensor(node)
    if not tensor or _is_only_measured(node, at):
        return
    if not tensor.is_numpy:
        yield from (f"{at[node]}.{method}" for method in _BY_DTYPE[tensor.dtype].split())
        return
    yield from (f"{at[node]}.copy()", f"{at[node]} ** 2")
    for module in at.imports("numpy"):
        yield from (f"{module}.{f}({at[node]})" for f in ("sqrt", "exp", "log", "abs", "tanh"))


@kind(ast.expr, 3, adds=True)
def missing_call(node: ast.expr, at: Context) -> Edits:
    """A layer or helper that was not applied: one in scope, or one as a nearby line calls it."""
    tensor = at.tensor(node)
    if not tensor or tensor.dtype != "float" or _is_only_measured(node, at):
        return
    callables = at.in_scope("callable")
    for name, seen in callables.items():
        if seen.family == "1 arguments" and name != "self":
            yield f"{name}({at[node]})"
    for call in ast.walk(at.passage.function) if at.passage.function else ():
        if isinstance(call, ast.Call) and len(call.args) > 1 and at[call.func] in callables:
            rest: list[ast.AST] = [*call.args[1:], *call.keywords]
            yield f"{at[call.func]}({', '.join([at[node], *map(at.passage.source, rest)])})"
    if isinstance(at.parent(node), ast.stmt | ast.BinOp | ast.Call):
        for module in at.imports("torch.nn.functional"):
            yield from (f"{module}.{name}({at[node]})" for name in ("gelu", "silu", "normalize"))


def _is_only_measured(node: ast.expr, at: Context) -> bool:
    return getattr(at.parent(node), "attr", "") in ("shape", "size", "dtype", "device", "ndim")
