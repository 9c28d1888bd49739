"""Variables that are set and never read. A slip often leaves one behind."""

import ast
from functools import lru_cache

from shapes.common.bindings import reads_a_size


@lru_cache(maxsize=64)
def never_read(tree: ast.Module, function: ast.FunctionDef | None) -> frozenset[str]:
    """The function's variables and parameters, and the attributes of `self` in the whole file."""
    return frozenset(_unread_attributes(tree) | (_unread_names(function) if function else set()))


def count_never_read(tree: ast.Module) -> int:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return len(_unread_attributes(tree)) + sum(len(_unread_names(each)) for each in functions)


def _unread_names(function: ast.FunctionDef) -> set[str]:
    """Not so the sizes in `batch, seq, d_model = x.shape`, which have to be named."""
    found, spared = {each.arg for each in function.args.args}, {"self", "_"}
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ctx):
                (found if isinstance(ctx, ast.Store) else spared).add(name)
            case ast.Assign([ast.Tuple(names)], value) if reads_a_size(value):
                spared.update(map(ast.unparse, names))
            case ast.For(ast.Name(name)):
                spared.add(name)
    return found - spared


def _unread_attributes(tree: ast.Module) -> set[str]:
    found, read = set[str](), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            (found if isinstance(node.ctx, ast.Store) else read).add(ast.unparse(node))
    return {name for name in found - read if name.startswith("self.") and name.count(".") == 1}
