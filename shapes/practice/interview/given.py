"""What a round is given. It is stored whole, so a later release cannot change an open round."""

from msgspec import Struct

from shapes.common.edits import Edit
from shapes.practice.stored import Count


class Exercise(Struct, frozen=True, tag=True):
    """Code to write, which the grader judges."""

    checks: str  # a folder under implement/, or else a kata
    name: str  # of the function or class in the learner's file
    has_step: bool = False  # the class is also called through a method of that name


class Bug(Struct, frozen=True):
    """An edit to a handout, inside the function or class `part`."""

    name: str
    part: str
    edit: Edit
    cause: str
    kata: str | None = None  # the one to do next
    area: str = ""  # a puzzle has a bug in each area of its pool


class Puzzle(Struct, frozen=True, tag=True):
    """Code to fix."""

    task: str  # a folder under debug/
    clean: str  # the file without bugs
    source: str  # as it is handed out
    bugs: tuple[Bug, ...]  # in the order of the file, each in a different part
    plotted: str = ""  # what the debrief plots over a training run, if anything


class Feature(Struct, frozen=True, tag=True):
    """Working code to extend."""

    solution: str
    mistakes: tuple[Bug, ...]  # known ones, as edits to the solution


class Passage(Struct, frozen=True, tag=True):
    """Code to read."""

    source: str  # without the blanks to fill in
    asked: tuple[Count, ...]  # line numbers; question 1 is about the first
    kata: str


class Part(Struct, frozen=True):
    title: str
    brief: str
    file_name: str
    handout: str  # written only if there is no such file yet
    points: Count
    subject: Exercise | Puzzle | Feature | Passage
    kata: str | None = None  # the one to do if the part scores nothing
    shows: tuple[str, ...] = ()  # kata that the plan skips if the part is passed

    @property
    def must_pass(self) -> bool:
        """False where one submission hands the part in, right or wrong."""
        return not isinstance(self.subject, Passage)

    @property
    def to_write(self) -> str | None:
        """The function, class or method that is asked for, if no starter has it."""
        if not isinstance(self.subject, Exercise) or self.handout:
            return None
        return self.subject.name + ".step" * self.subject.has_step

    @property
    def is_own_code(self) -> bool:
        """Then the mistakes are the learner's, so those fixed later count too."""
        return isinstance(self.subject, Exercise | Feature)
