"""New shape comments, and a file's bytes with them added."""

import ast
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from shapes.comments.checking import Axes, known_names
from shapes.comments.claims import claims_in
from shapes.comments.notation import ANY_AXIS, names_in, shapes_in
from shapes.comments.observing import RETURNED, Observed, statement_alone_at
from shapes.common.errors import InputError
from shapes.common.files import write_atomically
from shapes.common.source import Source, source_of
from shapes.tracer.algebra.vocabulary import DATA_ROLES, role_of
from shapes.tracer.results import Axis

Names = tuple[str, ...]
Seen = set[tuple[int, Axes]]  # each shape of a variable, with the number of the run that had it


class Change(NamedTuple):
    file: str
    before: bytes
    after: bytes
    added: int


def comments_to_add(runs: Sequence[Observed]) -> list[Change]:
    # By file, then statement, then variable: every shape that it had.
    seen: dict[str, dict[int, dict[str, Seen]]] = defaultdict(dict)
    functions: dict[tuple[str, int], int] = {}
    known: set[str] = set()
    for number, run in enumerate(runs):
        known |= known_names(run, run.calls)
        for call in run.calls:
            for execution in call.executions:
                functions[call.file, execution.line] = call.line
                variables = seen[call.file].setdefault(execution.line, {})
                for name, values in execution.results.items():
                    variables.setdefault(name, set()).update((number, run.axes(v)) for v in values)
    changes = []
    for file, statements in sorted(seen.items()):
        source = source_of(file)
        scopes = {line: functions[file, line] for line in statements}
        if comments := dict(_new_comments(source, statements, scopes, known)):
            changes.append(_change(file, source, comments))
    return changes


def apply(changes: Sequence[Change]) -> None:
    """Refuses before it writes any, if a file has been saved meanwhile or is read-only."""
    for change in changes:
        if Path(change.file).read_bytes() != change.before:
            raise _changed_meanwhile(change.file)
        if not os.access(change.file, os.W_OK):
            raise InputError(f"{change.file} is read-only. Nothing was written.")
    for change in changes:
        write_atomically(Path(change.file).resolve(), change.after)


def _new_comments(
    source: Source,
    statements: dict[int, dict[str, Seen]],
    scopes: dict[int, int],
    known: set[str],
) -> Iterator[tuple[int, str]]:
    claims = [claim for claim in claims_in(source, known) if not claim.shape.is_operand]
    commented = {claim.about for claim in claims if not (claim.is_above and claim.shape.subject)}
    openers = Counter(c.shape.text[0] for c in claims if c.shape.is_sure and not c.is_annotation)
    brackets = max(("", "()", "[]"), key=lambda pair: _votes(pair, openers))
    latest: dict[tuple[int, str], Names | None] = {}  # what a reader has last been told
    for line, variables in sorted(statements.items()):
        shapes = {name: _agreed(each) for name, each in variables.items()}
        is_news = any(latest.get((scopes[line], name)) != names for name, names in shapes.items())
        latest |= {
            (scopes[line], name): names for name, names in shapes.items() if name != RETURNED
        }
        statement = statement_alone_at(source, line)
        is_obvious = isinstance(statement, ast.Return) and isinstance(statement.value, ast.Name)
        if is_news and not is_obvious and line not in commented:
            text = _comment(shapes, brackets)
            # Only what a later run will know for a shape, or it would be added again.
            if (
                text.isascii()
                and (read := shapes_in(text, known))
                and all(shape.is_sure for shape in read)
            ):
                yield source.statement_lines(line)[1], text


def _votes(brackets: str, openers: Counter[str]) -> int:
    return openers[brackets[0]] if brackets else openers.total() - openers["("] - openers["["]


def _agreed(seen: Seen) -> Names | None:
    """The names that held every time. None if that leaves nothing to say."""
    if len({len(axes) for _, axes in seen}) != 1:
        return None
    runs, shapes = zip(*seen, strict=True)
    names = tuple(_one_name(runs, column) for column in zip(*shapes, strict=True))
    has_name = any(re.search("[A-Za-z]", name) for name in names)
    return names if has_name and 2 * names.count(ANY_AXIS) <= len(names) else None


def _one_name(runs: Sequence[int], axes: Sequence[Axis]) -> str:
    """A run that names the axis must always name it so. Another need only not contradict it."""
    facts = [(run, axis) for run, axis in zip(runs, axes, strict=True) if _is_fact(axis)]
    # In a decode step, the axis that was `seq` may be a plain 1.
    naming = {run for run, axis in facts if axis.size > 1} or {run for run, _ in facts}
    named = [axis for run, axis in zip(runs, axes, strict=True) if run in naming]
    if len({axis.name for axis in named}) != 1 or not all(map(_is_fact, named)):
        return ANY_AXIS
    name = named[0].name
    may_vary = any(role_of(word) in DATA_ROLES for word in names_in(name))
    holds = may_vary or {axis.size for axis in axes} == {axis.size for axis in named}
    return name if holds and name.isascii() else ANY_AXIS


def _is_fact(axis: Axis) -> bool:
    return axis.is_known and not axis.is_guess


def _comment(shapes: dict[str, Names | None], brackets: str) -> str:
    texts = {name: _spelt(names, brackets) for name, names in shapes.items() if names}
    if len(texts) == len(shapes) and len(set(texts.values())) == 1:
        return f"# {texts.popitem()[1]}"
    return "# " + "; ".join(f"{name}: {text}" for name, text in texts.items())


def _spelt(names: Names, brackets: str) -> str:
    if len(names) == 1:
        return f"[{names[0]},]" if brackets == "[]" else f"({names[0]},)"
    return brackets[0] + ", ".join(names) + brackets[1] if brackets else " ".join(names)


def _change(file: str, source: Source, comments: dict[int, str]) -> Change:
    """In bytes, so that the encoding, a byte-order mark and every line end stay as they are."""
    before = Path(file).read_bytes()
    lines = before.splitlines(keepends=True)
    for number, text in comments.items():
        if number <= len(lines):
            line = lines[number - 1]
            code = line.rstrip()
            lines[number - 1] = code + b"  " + text.encode() + line[len(code) :]
    after = b"".join(lines)
    # With positions, this shows both that it is the file that ran and that no code has moved.
    if _dump(after) != ast.dump(source.tree, include_attributes=True):
        raise _changed_meanwhile(file)
    return Change(file, before, after, len(comments))


def _dump(content: bytes) -> str | None:
    try:
        return ast.dump(ast.parse(content), include_attributes=True)
    except (SyntaxError, ValueError):
        return None


def _changed_meanwhile(file: str) -> InputError:
    return InputError(f"{file} has changed since it ran. Nothing was written; run this again.")
