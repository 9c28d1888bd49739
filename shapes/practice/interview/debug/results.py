"""What the judge of a Debug round found. Nothing here imports torch."""

from dataclasses import dataclass
from typing import Literal

from shapes.practice.interview.given import Bug

YesOrNo = Literal["yes", "no", "unknown"]


@dataclass(frozen=True)
class BugState:
    bug: Bug
    fixed: YesOrNo
    line: int  # in the learner's file: the faulty line, or what has taken its place


@dataclass(frozen=True)
class Assessment:
    bugs: tuple[BugState, ...]
    broke_something: YesOrNo  # is anything wrong that the seeded bugs do not explain?
    suspects: tuple[str, ...]  # the parts that behave neither rightly nor as handed out

    @property
    def passed(self) -> bool:
        return self.broke_something == "no" and all(state.fixed == "yes" for state in self.bugs)
