"""From the cells that a notebook has run to a file that the grader can judge."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from shapes.common.errors import InputError
from shapes.common.files import write_atomically
from shapes.common.source import Source
from shapes.practice.catalogue import Kata
from shapes.practice.notebooks.writing import starter_cell
from shapes.practice.workspace import Workspace, fingerprint, starter_fingerprints


class CellCopies(Workspace):
    """The same workspace and progress, with each answer as its notebook last gave it."""

    def file(self, kata: Kata) -> Path:
        return self.progress.folder / "cells" / f"{kata.name}.py"


def answer_in(cells: Sequence[str], kata: Kata) -> str:
    """The last cell that defines the answer, after whatever it uses from other cells."""
    name = kata.answer_name
    defines = re.compile(rf"^(?:def|class)\s+{name}\b", re.MULTILINE)
    cell = next((cell for cell in reversed(cells) if defines.search(cell)), None)
    if cell is None:
        raise InputError(f"No cell that defines {name} has been run. Run yours, then this one.")
    if cell.strip() == starter_cell(kata):
        return kata.starter
    earlier = [statement for other in cells if other != cell for statement in _statements(other)]
    return "".join(f"{ast.unparse(s)}\n" for s in _needed(_statements(cell), earlier)) + cell


def save_answer(workspace: Workspace, kata: Kata, source: str) -> Workspace:
    """The workspace in which to grade it. A file with edits that no cell made is left alone."""
    copies = CellCopies(workspace.folder, workspace.progress.notify)
    copy, file = copies.file(kata), workspace.file(kata)
    ours = (*starter_fingerprints(kata), fingerprint(copy))
    is_ours = not file.exists() or fingerprint(file) in ours
    copy.parent.mkdir(exist_ok=True)
    write_atomically(copy, source)
    if not is_ours:
        return copies
    write_atomically(file, source)
    return workspace


def _statements(cell: str) -> list[ast.stmt]:
    """Empty after a syntax error, which the grader reports if it is in the answer."""
    return Source.from_text(cell).tree.body


def _needed(answer: list[ast.stmt], earlier: list[ast.stmt]) -> list[ast.stmt]:
    """The definition of each name that the answer uses, and of what those use.

    That is the latest for a function's body, and otherwise the one that there was at the time.
    """
    every = [*earlier, *answer]
    defined = list(map(_defined_by, every))
    needed = list(range(len(earlier), len(every)))
    for place in needed:  # which grows
        used = _globals_used(every[place])
        for names, end in ((used, len(every)), (used & _read_at_once(every[place]), place)):
            latest = {name: index for index in range(end) for name in defined[index]}
            needed += {latest[name] for name in names if name in latest} - set(needed)
    return [statement for place, statement in enumerate(earlier) if place in needed]


def _read_at_once(node: ast.AST) -> set[str]:
    later = node.body if isinstance(node, ast.FunctionDef) else []
    inside = (_read_at_once(part) for part in ast.iter_child_nodes(node) if part not in later)
    return {node.id} if isinstance(node, ast.Name) else set[str]().union(*inside)


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    targets = [statement.target] if isinstance(statement, ast.AnnAssign) else targets
    return [
        node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)
    ]


def _globals_used(statement: ast.stmt) -> set[str]:
    used, bound = set[str](), set[str]()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
    return used - bound
