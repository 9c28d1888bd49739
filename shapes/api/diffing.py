"""`shapes.diff`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor

from shapes.api.experiment import Explained, axes_by_position
from shapes.common.errors import InputError
from shapes.common.source import Location
from shapes.experiments.diff.judging import compare
from shapes.experiments.diff.recording import Inputs
from shapes.experiments.diff.results import Comparison
from shapes.experiments.fixes import Fix
from shapes.experiments.values import is_ordinary
from shapes.render.diff.report import search_progress
from shapes.render.diff.wording import paragraphs_of


class Diff(Explained):
    """The result of `shapes.diff`. `str()` explains it, and a notebook shows it as HTML."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._paragraphs = paragraphs_of(comparison)

    @property
    def agrees(self) -> bool:
        """Whether the two gave the same results on these inputs, but for rounding."""
        return self._comparison.verdict == "agree"

    @property
    def locations(self) -> tuple[Location, ...]:
        """`(file, line)` pairs in `mine`, the likeliest cause first. Without a fix, a guess."""
        return self._comparison.locations

    @property
    def fix(self) -> Fix | None:
        """None, or an edit that made the two agree: `.file .line .text`, the whole new line."""
        return self._comparison.fix

    def __bool__(self) -> bool:
        return self.agrees


def diff(
    mine: Callable[..., Any],
    reference: Callable[..., Any],
    inputs: Mapping[Tensor, str | Sequence[str]],
    sizes: Mapping[str, int] | None = None,
    fix: bool = True,
    *,
    gradients: bool = False,
) -> Diff:
    """Find the first line where two implementations part, and try to fix it.

    Args:
        mine: The function or module in doubt. An error that it raises is a result, explained.
        reference: One that is right, with the same weights. It may be built in any other way.
        inputs: The positional arguments of both, in order, each with the names of its axes, as in
            `{x: "batch seq d_model"}`. They are not changed.
        sizes: Names that are on no input, as in `{"n_heads": 4}`.
        fix: Whether to try one-line edits. This runs edited code in memory, and writes no file.
        gradients: Whether to compare the gradients of float inputs and of weights too.

    Raises:
        ValueError: If `mine` or `reference` cannot be called, or the names do not fit the inputs.
    """
    if not (callable(mine) and callable(reference)):
        raise InputError(
            "diff takes two functions or modules, not their results: "
            'diff(mine, reference, {x: "batch seq d_model"}).'
        )
    axes = axes_by_position(inputs, sizes)
    if not all(map(is_ordinary, inputs)):
        raise InputError("diff compares values, so it needs dense tensors that are not on meta.")
    given = Inputs(list(inputs), axes, sizes, gradients)
    with search_progress() as progress:
        return Diff(compare(mine, reference, given, fix=fix, progress=progress))
