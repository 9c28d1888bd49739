"""Edits that use one thing in scope in the place of another."""

import ast
import itertools
import re

from shapes.experiments.fixes.kinds.table import (
    Context,
    Edits,
    called,
    kind,
    literal,
    nearest,
    whole_literal,
)
from shapes.experiments.fixes.observing import Seen

_MOST_ALIKE, _MOST_OTHERS = 6, 10


def _same_sort(one: Seen, other: Seen) -> bool:
    if one.sort == "callable":
        return bool(one.family) and one.family == other.family
    return one.sort == other.sort and one.sort not in ("module", "unknown", "NoneType")


def _alike(one: Seen, other: Seen) -> bool:
    return _same_sort(one, other) and (one.shape, one.dtype) == (other.shape, other.dtype)


def _stand_ins(node: ast.expr, at: Context, alike: bool) -> list[str]:
    seen, text = at.seen(node), at[node]
    is_measured = getattr(at.parent(node), "attr", "") in ("shape", "size")
    found = []
    for name, other in reversed(at.observed.scope.items()):  # the newest variables first
        is_steady = not at.observed.varying.intersection([name, *re.findall(r"\w+", text)])
        if seen.number is not None and seen.number == other.number and is_steady:
            continue
        is_likely = _alike(seen, other) and ("." in name) == isinstance(node, ast.Attribute)
        if is_measured:
            is_likely = seen.shape != other.shape and "." not in name
        if _same_sort(seen, other) and is_likely == alike:
            found.append(name)
    return nearest(text, found, _MOST_ALIKE if alike else _MOST_OTHERS)


@kind(ast.Name | ast.Attribute, 1)
def another_variable(node: ast.Name | ast.Attribute, at: Context) -> Edits:
    yield from _stand_ins(node, at, alike=True)


@kind(ast.expr, 1, "order", "factor", "positions", "shape")
def an_unused_variable(node: ast.expr, at: Context) -> Edits:
    """Where another was read in its place, or its value was worked out again, wrongly."""
    seen = at.seen(node)
    for name, other in at.unused.items():
        are_numbers = {seen.sort, other.sort} <= {"tensor", "int", "float"}
        if _same_sort(seen, other) or (are_numbers and not isinstance(node, ast.Name)):
            yield name


@kind(ast.Name | ast.Attribute, 3, "shape")
def an_unlike_variable(node: ast.Name | ast.Attribute, at: Context) -> Edits:
    yield from _stand_ins(node, at, alike=False)


@kind(ast.Attribute | ast.Subscript, 2)
def another_member(node: ast.Attribute | ast.Subscript, at: Context) -> Edits:
    members = at.observed.members.get(node.value, {})
    key = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
    if isinstance(key, str) and key in members:
        alike = (name for name, seen in members.items() if _alike(members[key], seen))
        for name in nearest(key, alike, _MOST_ALIKE):
            if isinstance(node, ast.Attribute):
                yield f"{at[node.value]}.{name}"
            else:
                yield {node.slice: at.passage.source(node.slice).replace(key, name)}


@kind(ast.expr, 3, "positions", "shape", "factor")
def a_variable_for_a_value(node: ast.expr, at: Context) -> Edits:
    """`cache[0]` for `cache[layer]`, `x.shape[0]` for `seq`, or `None` for `mask`."""
    seen = at.seen(node)
    if isinstance(node, ast.Name | ast.Attribute) or literal(at.parent(node)) is not None:
        return
    if seen.sort == "int":
        yield from at.integers()
        if isinstance(at.parent(node), ast.Tuple | ast.Subscript):
            yield from (name for name, each in at.in_scope("tensor").items() if each.dtype == "int")
    elif seen.sort in ("float", "bool"):
        yield from list(at.in_scope(seen.sort))[:_MOST_OTHERS]
    elif seen.sort == "NoneType" and isinstance(at.parent(node), ast.keyword | ast.Call):
        yield from [name for name in at.in_scope("tensor") if "." not in name][-_MOST_OTHERS:]
    elif seen.sort == "tensor":
        alike = [name for name, other in at.observed.scope.items() if _alike(seen, other)]
        yield from alike[::-1][:_MOST_ALIKE]


@kind(ast.Name | ast.Constant, 3, "positions", "shape")
def a_size_for_a_number(node: ast.Name | ast.Constant, at: Context) -> Edits:
    if at.seen(node).sort != "int" or literal(at.parent(node)) is not None:
        return
    if isinstance(node, ast.Name):
        yield from ("0", "1", "-1")
    elif isinstance(at.parent(node), ast.keyword | ast.Call | ast.Subscript):
        return
    tensors = [(name, seen) for name, seen in at.in_scope("tensor").items() if "." not in name]
    spelled: dict[int, str] = {}
    for name, seen in reversed(tensors):
        for axis, size in enumerate(seen.shape):
            spelled.setdefault(size, f"{name}.shape[{axis}]")
    yield from list(spelled.values())[:_MOST_OTHERS]


@kind(ast.Call | ast.Tuple | ast.List, 1, "order", "shape")
def neighbours_swapped(node: ast.Call | ast.Tuple | ast.List, at: Context) -> Edits:
    items = node.args if isinstance(node, ast.Call) else node.elts
    for first, second in itertools.combinations(items[:6], 2):
        sorts = {at.seen(first).sort, at.seen(second).sort}
        is_operand = isinstance(node, ast.Call) and first is items[0] and "tensor" in sorts
        if len(sorts) == 1 or not is_operand:
            yield at.swapped(first, second)


@kind(ast.stmt, 2, "order")
def variables_exchanged(_: ast.stmt, at: Context) -> Edits:
    """Two variables of the line in each other's places, or one misnamed wherever it stands."""
    uses: dict[str, list[ast.expr]] = {}
    for node in at.passage.nodes:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            uses.setdefault(at[node], []).append(node)
    for (one, ones), (other, others) in itertools.combinations(uses.items(), 2):
        if _same_sort(at.seen(ones[0]), at.seen(others[0])):
            if not (one.startswith(other + ".") or other.startswith(one + ".")):
                yield dict.fromkeys(ones, other) | dict.fromkeys(others, one)
    for nodes in uses.values():
        if len(nodes) > 1:
            yield from (dict.fromkeys(nodes, name) for name in _stand_ins(nodes[0], at, True))


@kind(ast.stmt, 3, "shape")
def a_variable_for_every_copy(_: ast.stmt, at: Context) -> Edits:
    """The same wrong number, once for the rows and once for the columns."""
    numbers = [node for node in at.passage.nodes if whole_literal(node, at) is not None]
    for value in dict.fromkeys(map(literal, numbers)):
        if len(copies := [node for node in numbers if literal(node) == value]) > 1:
            yield from (dict.fromkeys(copies, name) for name in at.integers(6))


@kind(ast.List, 2, "shape", adds=True)
def missing_first_piece(node: ast.List, at: Context) -> Edits:
    if not node.elts:
        yield from (f"[{name}]" for name in at.in_scope("tensor") if "." not in name)


@kind(ast.Name, 2)
def a_result_not_kept(node: ast.Name, at: Context) -> Edits:
    """`logits, _ = model(tokens, cache)`, or `cache = None` for `self.cache = None`."""
    if isinstance(node.ctx, ast.Store):
        if node.id == "_":
            read = (each.id for each in at.passage.nodes if isinstance(each, ast.Name))
            yield from (*read, *(name for name in at.in_scope("tensor") if "." not in name))
        elif f"self.{node.id}" in at.observed.scope:
            yield f"self.{node.id}"


@kind(ast.Assign | ast.Expr, 2)
def another_target(node: ast.Assign | ast.Expr, at: Context) -> Edits:
    """A result put in the wrong variable, or thrown away: `scores.masked_fill(...)`."""
    seen = at.seen(node.value)
    alike = [n for n, other in at.observed.scope.items() if "." not in n and _alike(seen, other)]
    for name in alike[::-1][:_MOST_ALIKE]:
        if isinstance(node, ast.Expr):
            yield f"{name} = {at[node.value]}"
        elif isinstance(node.targets[0], ast.Name):
            yield {node.targets[0]: name}


@kind(ast.Name, 4)
def as_written_elsewhere(node: ast.Name, at: Context) -> Edits:
    """A whole tensor, where a nearby line has the part or the view of one that belongs here."""
    is_passed = at.is_assigned(node) or isinstance(at.parent(node), ast.Call)
    if is_passed and at.tensor(node) and at.passage.function:
        for other in ast.walk(at.passage.function):
            is_read = isinstance(other, ast.Subscript) and isinstance(other.ctx, ast.Load)
            if is_read or called(other) in ("unsqueeze", "view"):
                yield at[other]


@kind(ast.Assign, 2)
def as_its_twin_line(node: ast.Assign, at: Context) -> Edits:
    """Queries, keys and values get a line each, and one of the lines is not like the others."""
    block = getattr(at.passage.around[-1], "body", []) if at.passage.around else []
    if node not in block or not isinstance(target := node.targets[0], ast.Name):
        return
    index = block.index(node)
    for twin in block[max(index - 2, 0) : index + 3]:
        match twin:
            case ast.Assign([ast.Name(name)], value) if name != target.id:
                part = rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])"
                text, count = re.subn(part, target.id, at.passage.source(value))
                if count:
                    yield {node.value: text}
