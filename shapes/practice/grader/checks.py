"""What a kata's checks.py fills in, as `CHECKS = Checks(...)`.

docs/manual/adding-a-kata.md explains each part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from shapes.experiments.cases import Inputs
from shapes.experiments.runs import Function
from shapes.practice.grader.modules.flaws import StartsAt
from shapes.practice.grader.modules.layers import Layers, Linear, Norm, Table
from shapes.practice.grader.rules import Rule

__all__ = ["Checks", "Linear", "Norm", "StartsAt", "Table"]


@dataclass(frozen=True, eq=False)
class Checks:
    inputs: Inputs  # (draw, **sizes) -> the arguments by name
    reference: Function  # written independently of the solution; only the tests call it
    _: KW_ONLY
    cases: Sequence[Mapping[str, Any]] = ()  # changes to the defaults of `inputs`
    rules: Sequence[Rule] = ()
    gradients: bool = True
    may_change: Sequence[str] = ()  # the arguments that an answer writes to
    parts: str = ""  # the names of the items of a result that is a tuple
    tolerance: float | None = None
    observe: Function | None = None  # (answer, **arguments) -> what to compare
    numpy: bool = False  # the answer takes and gives arrays
    layers: Layers | None = None  # the answer is a class, whose parameters play these roles
    survey: Function | None = None  # (module, *inputs): a short `observe` that uses each parameter
