"""An assessment of the bugs, as the judgement of a part."""

import difflib
import textwrap
from pathlib import Path

from shapes.practice.interview.debug.results import Assessment, YesOrNo
from shapes.practice.interview.debug.seeding import with_bugs
from shapes.practice.interview.given import Bug, Puzzle
from shapes.practice.interview.results import Judgement, Mistake
from shapes.practice.runner.runner import Runner

REMARKS = {"yes": "fixed", "no": "missed", "unknown": "cannot tell if it is fixed"}


def judge_puzzle(puzzle: Puzzle, runner: Runner, file: Path) -> Judgement:
    outcome = runner.run(f"{__package__}.assessing:assess", file, puzzle)
    if outcome.problem:
        unjudged = tuple(_mistake(puzzle, bug, None, "unknown") for bug in puzzle.bugs)
        return Judgement(mistakes=unjudged, notice=outcome.problem, ran=False)
    found: Assessment = outcome.value
    mistakes = [_mistake(puzzle, state.bug, state.line, state.fixed) for state in found.bugs]
    if found.broke_something == "yes":
        where = f" Look at {', '.join(found.suspects)}." if found.suspects else ""
        cause = f"Something is wrong that the seeded bugs do not explain.{where}"
        mistakes.append(Mistake(None, "", cause, None, "your own change"))
    score = sum(state.fixed == "yes" for state in found.bugs)
    return Judgement(score, found.passed, tuple(mistakes))


def _mistake(puzzle: Puzzle, bug: Bug, line: int | None, fixed: YesOrNo) -> Mistake:
    kata = bug.kata if fixed == "no" else None
    return Mistake(line, _diff(puzzle.clean, bug), bug.cause, kata, REMARKS[fixed], fixed == "yes")


def _diff(clean: str, bug: Bug) -> str:
    """The lines as they were handed out, and one way to fix them."""
    wrong, right = with_bugs(clean, [bug]).splitlines(), clean.splitlines()
    changes = difflib.SequenceMatcher(None, wrong, right, autojunk=False).get_opcodes()[1:-1]
    (_, start, *_), (_, _, wrong_end, _, right_end) = changes[0], changes[-1]
    old, new = wrong[start:wrong_end], right[start:right_end]
    lines = textwrap.dedent("\n".join(old + new)).splitlines()
    return "\n".join(f"{'-' if i < len(old) else '+'} {line}" for i, line in enumerate(lines))
