"""Which bugs a learner has fixed, judged by what the file computes.

First the whole file is compared with the handout under every subset of the seeded bugs. One clear
match settles everything, however and wherever the fixes were written. There is none if the learner
broke something, or if a crash hides the rest. Then each of the learner's functions and classes is
tried alone, grafted into a handout that is otherwise right.
"""

import ast
import difflib
import importlib.util
import itertools
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from unittest import mock

from shapes.common.usercode import load_file
from shapes.experiments.runs import neutral_state
from shapes.practice.interview.debug.behaviour import Behaviour, module_from, probes_of
from shapes.practice.interview.debug.results import Assessment, BugState, YesOrNo
from shapes.practice.interview.debug.seeding import read_pool, with_bugs
from shapes.practice.interview.given import Bug, Puzzle


def assess(file: Path, puzzle: Puzzle) -> Assessment:
    """Judge `file`, the learner's edited copy of `puzzle.source`."""
    module, source = load_file(file), importlib.util.decode_source(file.read_bytes())
    handout = _handout(puzzle.task, puzzle.clean)
    with neutral_state():
        seen = Behaviour(module, handout.probes)
        matches = [left for left in _subsets(puzzle.bugs) if seen.matches(handout.behaviour(left))]
        fixed: dict[Bug, YesOrNo]
        broke: YesOrNo
        suspects: list[str]
        if len(matches) == 1 and seen.is_informative():
            fixed = {bug: "no" if bug in matches[0] else "yes" for bug in puzzle.bugs}
            broke, suspects = "no", []
        else:
            fixed, suspects = _judge_parts(handout, module, source, puzzle.bugs)
            broke = _broke_something(fixed.values(), suspects, looks_seeded=bool(matches))
    states = (BugState(bug, fixed[bug], _line(bug, puzzle.source, source)) for bug in puzzle.bugs)
    return Assessment(tuple(states), broke, tuple(suspects))


class _Handout:
    """A task's file, with any of its bugs in it."""

    def __init__(self, task: str, clean: str) -> None:
        probes = probes_of(task)
        self.probes, self.entry_points = probes.PROBES, probes.ENTRY_POINTS
        self.parts = tuple(dict.fromkeys(bug.part for bug in read_pool(task).bugs))
        self._clean = clean
        self._behaviours: dict[tuple[Bug, ...], Behaviour] = {}

    def behaviour(self, bugs: tuple[Bug, ...]) -> Behaviour:
        if bugs not in self._behaviours:
            self._behaviours[bugs] = Behaviour(self._load(bugs), self.probes)
        return self._behaviours[bugs]

    def graft_behaves_as(
        self, module: ModuleType, parts: Collection[str], bugs: tuple[Bug, ...]
    ) -> bool:
        """Do the learner's `parts`, among right ones, behave like the handout with just `bugs`?"""
        host = self._load(())
        vars(host).update({name: getattr(module, name, None) for name in (*parts, "Config")})
        # The learner's parts look their callees up in the learner's module.
        with mock.patch.dict(vars(module), {part: getattr(host, part) for part in self.parts}):
            return Behaviour(host, self.probes).matches(self.behaviour(bugs))

    def _load(self, bugs: tuple[Bug, ...]) -> ModuleType:
        return module_from(with_bugs(self._clean, bugs))


_handout = lru_cache(maxsize=1)(_Handout)


def _judge_parts(
    handout: _Handout, module: ModuleType, source: str, bugs: tuple[Bug, ...]
) -> tuple[dict[Bug, YesOrNo], list[str]]:
    """Whether each bug is fixed, and the parts that are wrong in some other way."""

    def are_right(*parts: str) -> bool:
        return handout.graft_behaves_as(module, parts, ())

    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    used = [part for part in handout.parts if part in names | handout.entry_points]
    right = [part for part in used if are_right(part)]
    # A faulty function does no harm if its callers have stopped relying on it.
    wrong = [part for part in used if part not in right and not are_right(*right, part)]
    # A caller may make up for the function that it calls, or the two may have changed together.
    for pair in itertools.combinations(wrong, 2):
        if are_right(*pair):
            wrong = [part for part in wrong if part not in pair]
    left = [b for b in bugs if b.part in wrong and handout.graft_behaves_as(module, [b.part], (b,))]
    suspects = [part for part in wrong if all(bug.part != part for bug in left)]

    def is_fixed(bug: Bug) -> YesOrNo:
        if bug in left:
            return "no"
        # The work of a part that is no longer used, and its bug, may have moved into a suspect.
        return "unknown" if bug.part in suspects or (suspects and bug.part not in used) else "yes"

    return {bug: is_fixed(bug) for bug in bugs}, suspects


def _broke_something(
    fixed: Collection[YesOrNo], suspects: list[str], looks_seeded: bool
) -> YesOrNo:
    if suspects:
        # Behind a seeded crash, parts that fail alone may yet be right together.
        return "unknown" if looks_seeded else "yes"
    return "no" if "no" in fixed or looks_seeded else "yes"


def _subsets(bugs: tuple[Bug, ...]) -> list[tuple[Bug, ...]]:
    return [some for count in range(len(bugs) + 1) for some in itertools.combinations(bugs, count)]


def _line(bug: Bug, handed_out: str, edited: str) -> int:
    """Follow the bug's first line through the learner's edits."""
    start = next(
        node.lineno - 1
        for node in ast.parse(handed_out).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == bug.part
    )
    before, after = handed_out.split("\n"), edited.split("\n")
    rest = "\n".join(before[start:])
    index = start + rest.count("\n", 0, rest.index(bug.edit.new))
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    _, old_start, _, new_start, new_end = next(block for block in blocks if index < block[2])
    return max(1, min(new_start + index - old_start + 1, new_end))
