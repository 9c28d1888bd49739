"""The table of edits. A new kind is one decorated function in one of these files."""

from shapes.experiments.fixes.kinds import calls, indices, names, numbers, operators, steps, twice
from shapes.experiments.fixes.kinds.table import KINDS, Context, Kind, Symptom

__all__ = [
    "KINDS", "Context", "Kind", "Symptom", "calls", "indices", "names", "numbers", "operators",
    "steps", "twice",
]  # fmt: skip
