"""When no edit helps, the likeliest fault is a step left out, which has no line of its own."""

import ast

from shapes.common.source import Location, source_of
from shapes.experiments.cases import Case
from shapes.experiments.fixes.unread import never_read
from shapes.practice.grader.likeness import known_values
from shapes.practice.grader.lines import Lead, function_around, loop_around
from shapes.practice.grader.spec import Spec
from shapes.practice.grader.walking import Walk


def if_a_step_is_missing(spec: Spec, case: Case, suspects: list[Lead], walked: Walk) -> list[Lead]:
    """It leaves a line that does nothing, or a variable that nothing reads, or no trace at all."""
    first = suspects[0][0]
    before = walked.leading_to(first)
    if idle := [at for at in before if _is_idle(at)]:
        return [(max(idle), "this line changes nothing, so a step may be missing"), *suspects]
    plain = {each.at for each in walked.settings if each.is_plain}
    if unread := max(filter(None, map(_left_unread, set(walked.lines) - plain)), default=None):
        made, name = unread
        later = [at for at in sorted(walked.lines) if at.file == made.file and at > made]
        readers = [
            *(at for at in later if at in before and _is_known(spec, case, walked, at) is False),
            *(at for at, _ in suspects if at in later),
            *later,
        ]
        leads = [(at, dict(suspects).get(at, f"this may have to read {name}")) for at in readers]
        return [*leads[:1], (made, f"{name} is never used")] if leads else suspects
    users = [lead for lead in suspects[1:2] if first in walked.leading_to(lead[0])]
    # A right line that writes in place has no room for a further step, so a line is missing.
    is_complete = users and _writes_in_place(first) and _is_known(spec, case, walked, first)
    return [*users, *suspects] if is_complete else suspects


def _writes_in_place(at: Location) -> bool:
    match source_of(at.file).statement(at.line):
        case ast.AugAssign() | ast.Expr() | ast.Assign([ast.Subscript()]):
            return True
    return False


def _is_known(spec: Spec, case: Case, walked: Walk, at: Location) -> bool | None:
    """Whether right answers have the tensors that a line first sets. None if it sets none."""
    own = [each for each in walked.settings if each.at == at and not each.is_plain]
    firsts = {each.name: each.entries for each in reversed(own)}.values()
    return (
        all(known_values(spec, case).has(each, in_order=True) for each in firsts) if own else None
    )


def _is_idle(at: Location) -> bool:
    """An alias that keeps nothing from being overwritten, and carries nothing round a loop."""
    function = function_around(at)
    match source_of(at.file).statement(at.line):
        case ast.Assign([ast.Name(name)], ast.Name(other)) if function and not loop_around(at):
            names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
            stores = [n for n in names if isinstance(n.ctx, ast.Store) and n.lineno > at.line]
            looped = [each.id for each in stores if loop_around(Location(at.file, each.lineno))]
            return name not in looped and other not in (each.id for each in stores)
    return False


def _left_unread(at: Location) -> tuple[Location, str] | None:
    """Not so one of several results, as of topk, which comes whether it is wanted or not."""
    source = source_of(at.file)
    match source.statement(at.line):
        case ast.Assign([ast.Name(name)]) if name in never_read(source.tree, function_around(at)):
            return at, name
    return None
