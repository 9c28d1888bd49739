"""Edits to slices, new axes, and the patterns of einsum and einops."""

import ast
import itertools
import re

from shapes.experiments.fixes.kinds.table import Context, Edits, called, kind, literal


def _items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


@kind(ast.Slice, 2, "positions", "shape")
def another_end(node: ast.Slice, at: Context) -> Edits:
    lower, upper, step = (at[part] if part else "" for part in (node.lower, node.upper, node.step))
    if step:
        yield from (f"{start}:{upper}:{step}" for start in ("", "1") if start != lower)
        yield f"{lower}:{upper}"
    elif lower and upper:
        yield from (f":{upper}", f"{lower}:", f"{lower} : {lower} + {upper}")
    elif end := lower or upper:
        bound = node.lower or node.upper
        size = at[bound.operand] if isinstance(bound, ast.UnaryOp) else end
        yield from (f":{size}", f"{size}:", f"-{size}:", f":-{size}", ":", "::2", "1::2")


@kind(ast.stmt, 2, "order")
def halves_or_neighbours(_: ast.stmt, at: Context) -> Edits:
    """The two ways to cut an axis in two: `[:half]` and `[half:]`, or `[::2]` and `[1::2]`."""
    for node in at.passage.nodes:
        owner = getattr(getattr(node, "func", None), "value", None)
        if called(node) == "chunk" and owner and at.tensor(owner):
            yield {node: f"{at[owner]}[..., ::2], {at[owner]}[..., 1::2]"}
    cuts = [
        (node.value, last)
        for node in at.passage.nodes
        if isinstance(node, ast.Subscript) and isinstance(last := _items(node)[-1], ast.Slice)
    ]
    change = {}
    for owner, cut in cuts:
        is_second, half = cut.lower and literal(cut.lower) != 0, f"{at[owner]}.shape[-1] // 2"
        if cut.step:
            change[cut] = f"{half} :" if is_second else f": {half}"
        else:
            change[cut] = "1::2" if is_second else "::2"
    if len(change) > 1:
        yield change


@kind(ast.Slice, 3, "positions", "shape", adds=True)
def another_window(node: ast.Slice, at: Context) -> Edits:
    if node.step:
        return
    if not (node.lower or node.upper):
        yield from ("1:", ":-1", "-1:")
        return
    names = at.integers(6)
    if node.upper and not node.lower:
        yield from (f"{name} : {name} + {at[node.upper]}" for name in names)
    yield from (f"{first}:{second}" for first, second in itertools.permutations(names, 2))


@kind(ast.Subscript, 2, "order", "shape", "positions")
def index_on_another_axis(node: ast.Subscript, at: Context) -> Edits:
    if not at.tensor(node.value):
        return
    items = [at.passage.source(item) for item in _items(node)]
    for index, item in enumerate(items):
        if item in (":", "...", "None") and len(items) > 1:
            yield {node.slice: ", ".join(items[:index] + items[index + 1 :])}
        if item in ("...", "0"):
            yield {_items(node)[index]: ":"}
    for index, new in itertools.product(range(len(items) + 1), (":", "None")):
        if new == "None" or index < len(items):
            yield {node.slice: ", ".join([*items[:index], new, *items[index:]])}
    if "..." not in items:
        yield {node.slice: ", ".join(["...", *(item for item in items if item != ":")])}


@kind(ast.Subscript | ast.Call, 3, "shape", "positions")
def new_axes_elsewhere(node: ast.Subscript | ast.Call, at: Context) -> Edits:
    """Any way to line a tensor up for broadcasting, in place of the way that was taken."""
    owner: ast.expr = node
    while True:
        if isinstance(owner, ast.Call) and isinstance(owner.func, ast.Attribute):
            if called(owner) != "unsqueeze":
                break
            owner = owner.func.value
        elif isinstance(owner, ast.Subscript):
            if not {at.passage.source(item) for item in _items(owner)} <= {":", "...", "None"}:
                break
            owner = owner.value
        else:
            break
    if owner is not node and (tensor := at.tensor(owner)):
        yield from (f"{at[owner]}[{index}]" for index in broadcast_indices(len(tensor.shape)))


def broadcast_indices(rank: int) -> list[str]:
    """Every way to put new axes among `rank` of them, up to four in all, such as `:, None`."""
    return [
        ", ".join(":" if axis in kept else "None" for axis in range(total))
        for total in range(rank + 1, 5)
        for kept in itertools.combinations(range(total), rank)
        if kept and kept[0] == 0
    ]


@kind(ast.Subscript, 2, "shape")
def one_entry_for_each_row(node: ast.Subscript, at: Context) -> Edits:
    """`x[:, index]` takes every entry of `index` from every row."""
    first, *rest = _items(node)
    if at.passage.source(first) == ":" and rest and (index := at.tensor(rest[0])):
        for module in at.imports("numpy" if index.is_numpy else "torch"):
            yield {first: f"{module}.arange(len({at[rest[0]]}))"}


@kind(ast.Subscript, 2, "shape", "positions")
def extra_index(node: ast.Subscript, at: Context) -> Edits:
    if isinstance(node.ctx, ast.Load) and at.tensor(node.value):
        yield at[node.value]


def _axis_names(node: ast.Constant, at: Context) -> list[list[re.Match[str]]]:
    """The axis names of each term of a pattern, as places in the literal's text."""
    if not isinstance(node.value, str) or "->" not in node.value:
        return []
    text = at.passage.source(node)
    has_words = called(at.parent(node)) != "einsum" or re.search(r"\w \w", text)
    name = re.compile(r"\w+" if has_words else r"[A-Za-z]")
    terms = re.finditer(r"[^,>]+", text)
    return [list(name.finditer(text, term.start(), term.end())) for term in terms]


def _respelled(text: str, names: dict[re.Match[str], str]) -> str:
    for place in sorted(names, key=lambda each: -each.start()):
        text = text[: place.start()] + names[place] + text[place.end() :]
    return text


@kind(ast.Constant, 1, "order", "shape")
def pattern_axes_swapped(node: ast.Constant, at: Context) -> Edits:
    for term in reversed(_axis_names(node, at)):
        for first, second in itertools.combinations(term, 2):
            yield _respelled(at.passage.source(node), {first: second[0], second: first[0]})


@kind(ast.Constant, 1, "order")
def every_product_reversed(node: ast.Constant, at: Context) -> Edits:
    """`(p1 h) (p2 w)` for `(h p1) (w p2)`."""
    if _axis_names(node, at):
        left, right = at.passage.source(node).split("->", 1)
        yield re.sub(r"\((\w+) (\w+)\)", r"(\2 \1)", left) + "->" + right


@kind(ast.Constant, 2, "order", "shape")
def another_pattern_axis(node: ast.Constant, at: Context) -> Edits:
    terms, text = _axis_names(node, at), at.passage.source(node)
    known = dict.fromkeys(place[0] for term in terms for place in term)
    for term in terms:
        for place, name in itertools.product(term, known):
            if name not in (other[0] for other in term):
                yield _respelled(text, {place: name})
    if terms and 2 < len(terms[-1]) <= 4:
        for order in itertools.permutations(place[0] for place in terms[-1]):
            yield _respelled(text, dict(zip(terms[-1], order, strict=True)))
