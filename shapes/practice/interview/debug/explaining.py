"""What experiments add to a debrief: the leak that a bug opens, and where a file goes astray.

This runs in the worker.
"""

from dataclasses import replace
from pathlib import Path

from shapes.common.source import line_at
from shapes.common.usercode import load_file
from shapes.experiments.diff.judging import compare
from shapes.experiments.diff.recording import Inputs
from shapes.experiments.probes.engine import probe
from shapes.experiments.probes.setting import Promises
from shapes.experiments.probes.wording import witness_sentence
from shapes.practice.grader.verdict import with_order
from shapes.practice.interview.debug.behaviour import Call, module_from, probes_of
from shapes.practice.interview.debug.seeding import with_bugs
from shapes.practice.interview.given import Bug, Puzzle
from shapes.practice.interview.results import Mistake, TriedFix


def with_its_leak(_file: Path, puzzle: Puzzle, bug: Bug, mistake: Mistake) -> Mistake:
    """Shown on the handout with this bug alone, so that no other can be the cause."""
    calls = probes_of(puzzle.task).calls(module_from(with_bugs(puzzle.clean, [bug])))
    leaks = [
        f"With this bug alone: {witness_sentence(leak.check, leak.witness)}"
        for call in calls
        if call.is_causal
        for leak in probe(
            call.function, call.arguments, call.axes, Promises(causal=True), fix_seconds=0
        ).leaks
    ]
    return replace(mistake, evidence=tuple(leaks))


def with_its_line(file: Path, puzzle: Puzzle, left: tuple[Bug, ...], mistake: Mistake) -> Mistake:
    """Where the file parts from the handout with just the bugs that are `left` in it."""
    task = probes_of(puzzle.task)
    expected = task.calls(module_from(with_bugs(puzzle.clean, left)))
    for mine, reference in zip(task.calls(load_file(file)), expected, strict=True):
        if (found := located(mistake, mine, reference, file, fix=True)) is not mistake:
            return found
    return mistake


def located(mistake: Mistake, mine: Call, reference: Call, file: Path, *, fix: bool) -> Mistake:
    """`mistake` itself, if the two agree or cannot be compared."""
    found = compare(mine.function, reference.function, Inputs(mine.arguments, mine.axes), fix=fix)
    lines = [at.line for at in found.locations if at.file == str(file)]
    if found.verdict not in ("differ", "raises") or not lines:
        return mistake
    parting = found.parting
    is_in_file = parting.at and parting.at.file == str(file) and not parting.is_at_result
    what = f"A value on line {parting.at.line}" if parting.at and is_in_file else "The result"
    how = with_order(" ".join(parting.how), parting.order)
    evidence = [f"{what} is not the reference's. {how}"] if how else []
    evidence += [] if found.fix else [f"Line {lines[0]} is a guess at where the mistake is."]
    return replace(
        mistake,
        line=lines[0],
        code=line_at(str(file), lines[0]),
        evidence=tuple(evidence),
        fix=TriedFix(found.fix.line, found.fix.text.strip()) if found.fix else None,
    )
