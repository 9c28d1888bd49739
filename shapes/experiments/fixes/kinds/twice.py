"""One slip made in two places of a line, as in `x[0] - x[1]` for `x[:, 0] - x[:, 1]`."""

import ast
import itertools

from shapes.experiments.fixes.kinds.table import KINDS, Context, Edits, kind


@kind(ast.stmt, 3, "shape")
def the_same_slip_twice(_: ast.stmt, at: Context) -> Edits:
    """Two parts that are written alike get as many edits of a kind, and in the same order."""
    stretch = at.passage.listing.stretch
    for one, other in itertools.combinations(at.passage.nodes, 2):
        if _are_alike(one, other) and stretch(one)[1] <= stretch(other)[0]:
            for each in KINDS:
                if each.cost < 3 and isinstance(one, each.nodes):
                    edits = [list(each.changes_at(node, at)) for node in (one, other)]
                    if len(edits[0]) == len(edits[1]):
                        yield from ({**a, **b} for a, b in zip(*edits, strict=True))


def _are_alike(one: ast.AST, other: ast.AST) -> bool:
    match one, other:
        case ast.Subscript(), ast.Subscript():
            return type(one.slice) is type(other.slice)
        case ast.Call(ast.Attribute(_, name)), ast.Call(ast.Attribute(_, same)):
            return name == same
    return isinstance(one, ast.Name | ast.Constant | ast.UnaryOp) and ast.dump(one) == ast.dump(
        other
    )
