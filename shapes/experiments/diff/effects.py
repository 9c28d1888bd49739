"""Differences that no match of values shows: a dtype, rounding, a write, a dropped result."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from torch import Tensor

from shapes.common.source import Span, source_of
from shapes.common.units import dtype_name
from shapes.experiments.diff.citing import Citer
from shapes.experiments.diff.describing import describe
from shapes.experiments.diff.grafting import Grafter
from shapes.experiments.diff.recording import Recorded
from shapes.experiments.diff.results import Parting
from shapes.experiments.diff.rounding import epsilon, exactly, first_imprecise
from shapes.experiments.diff.suspects import Blamed
from shapes.experiments.diff.tape import Node, ReplayError, Tape, ancestry


def other_dtype(mine: Recorded, end: Node, want: Tensor) -> Parting:
    """Blame the steps that brought in the dtype of the result, the latest first."""
    same = ancestry([end], within={node for node in mine.tape.nodes if node.dtype == end.dtype})
    origins = [n for n in same if n.site and not any(p.site and p in same for p in n.parents)]
    name = dtype_name(end.dtype)
    steps = [Blamed(node, f"this makes a {name} tensor") for node in reversed(origins)]
    # After a deliberate cast, what is missing is the cast back.
    is_deliberate = (
        bool(origins) and origins[-1].name == "to_copy" and epsilon([end]) < epsilon([want])
    )
    steps.insert(0 if is_deliberate else len(steps), Blamed(end, "the result is made here"))
    how = f"The result is {name}, not {dtype_name(want.dtype)}."
    return _parting(mine, steps, (how,), origins[-1] if origins else end)


def imprecision(mine: Recorded, ends: Sequence[Node], error: float) -> Parting | None:
    """For results that are right when computed more exactly."""
    found = first_imprecise(ends, error)
    if found is None:
        return None
    node, value, exact = found
    name = dtype_name(node.dtype)
    how = [f"With more exact floats the two agree. This step is the first to lose much in {name}."]
    if not (value.abs() < float("inf")).all():
        described = describe(value, exact.to(value.device), mine.labels(node), 1.0)
        how += [described.sentence] if described else []
    casts = [
        n
        for n in ancestry([node])
        if n.site and n.dtype == node.dtype and epsilon(n.parents) < epsilon([n])
    ]
    steps = [Blamed(node, f"{name} is not exact enough here")]
    steps += [Blamed(n, f"this makes a {name} tensor") for n in reversed(casts)]
    steps += [Blamed(n, "this leads there") for n in reversed(ancestry([node])[-8:])]
    return _parting(mine, steps, tuple(how), node)


def rounded_table(mine: Recorded, tables: Sequence[Node]) -> Parting:
    """For results that agree once these have the other run's numbers. Mine come first."""
    own = [table for table in tables if table in mine.tape.nodes]
    table = (own or tables)[0]
    who, other = ("Yours", "the reference's") if own else ("The reference", "your")
    how = (
        f"{who} reads a table of shape {table.shape} that is stored in {dtype_name(table.dtype)}. "
        f"With {other} unrounded numbers in it, the two agree."
    )
    if not own:
        return Parting(how=(how,), reference_at=table.users[0].location)
    steps = [Blamed(each.users[0], "this reads the rounded table") for each in own]
    return _parting(mine, steps, (how,), steps[0].node)


def write_to_an_argument(mine: Recorded) -> Parting:
    writes = mine.taper.writes_to_inputs
    steps = [Blamed(node, "this writes into an argument's memory") for node in writes]
    # Where a copy was meant but a view was made.
    views = [n for w in writes[:1] for n in ancestry(w.parents[:1]) if n.site and n.moves]
    steps += [Blamed(node, "this shares the argument's memory") for node in reversed(views)]
    how = ("It writes into an argument, which the reference leaves as it was.",)
    return Parting(
        tuple(Citer(mine.tape, ()).lines(steps)), how, at=writes[0].location if writes else None
    )


def dropped_results(tape: Tape, near: Collection[Node]) -> Iterator[Blamed]:
    """Statements such as `scores.masked_fill(mask, 0)`, written as if they worked in place."""
    for node in tape.nodes:
        site, is_used = node.site, node.users or node.writes or node in tape.outputs.values()
        if is_used or site is None or node.value is None:
            continue
        statement = source_of(site.location.file).statement(site.line)
        is_whole = isinstance(statement, ast.Expr) and Span.of(statement)[2:] == site.span[2:]
        if is_whole and any(parent in near for parent in node.parents):
            yield Blamed(
                node, f"{node.name} returns a new tensor, which is not kept", is_wrong=True
            )


def cause_if_needed(dropped: Node, grafter: Grafter) -> str | None:
    """A result may be dropped and do no harm, but not one that the reference goes on with."""
    with suppress(ReplayError):
        if grafter.has_exactly(dropped, *exactly([dropped])):
            return f"{dropped.name} does not work in place, and its result is not kept."
    return None


def _parting(mine: Recorded, steps: list[Blamed], how: tuple[str, ...], at: Node) -> Parting:
    suspects = tuple(Citer(mine.tape, ()).lines(steps))
    module = at.site.module if at.site else ""
    return Parting(suspects, how, at=at.location, pattern="dtype", module=module)
