"""Tried fixes: small edits to suspect lines, made in memory and kept only if a test then passes.

`passages` finds the editable text at a line, `observing` sees what its expressions hold in one run,
`kinds` is the table of edits, `patching` makes one live, and `search` tries them in order under
`limits`. Nothing here imports torch or writes a file.
"""

from shapes.experiments.fixes.kinds import Symptom
from shapes.experiments.fixes.passages import Fix
from shapes.experiments.fixes.patching import applied
from shapes.experiments.fixes.search import Budget, Progress, Search, find_fix

__all__ = ["Budget", "Fix", "Progress", "Search", "Symptom", "applied", "find_fix"]
