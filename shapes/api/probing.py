"""`shapes.probe`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from torch import Tensor

from shapes.api.experiment import Explained, axes_by_position
from shapes.common.errors import InputError
from shapes.experiments.fixes import Fix
from shapes.experiments.probes import engine
from shapes.experiments.probes.results import Probing
from shapes.experiments.probes.setting import Promises
from shapes.render.diff.report import search_progress
from shapes.render.probe.report import paragraphs_of
from shapes.tracer.results import Finding


class Probe(Explained):
    """The result of `shapes.probe`. `str()` explains it, and a notebook shows it as HTML."""

    def __init__(self, probing: Probing) -> None:
        self._probing = probing
        self._paragraphs = paragraphs_of(probing)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The leaks, and then the tracer's own findings: `.check .severity .message .locations`."""
        return self._probing.findings

    @property
    def promises(self) -> Mapping[str, str]:
        """For the check of each promise that was made: `"held"`, `"broken"` or `"untested"`."""
        return {outcome.check: outcome.status for outcome in self._probing.outcomes}

    @property
    def fix(self) -> Fix | None:
        """None, or an edit that closed a leak, the first that has one: `.file .line .text`."""
        return next((leak.fix for leak in self._probing.leaks if leak.fix), None)

    def assert_clean(self) -> None:
        """Raise AssertionError if there are findings. An untested promise is not one."""
        __tracebackhide__ = True  # pytest then points at the caller
        if self.findings:
            raise AssertionError(f"\n{self}")


def probe(
    function: Callable[..., Any],
    inputs: Mapping[Tensor, str | Sequence[str]],
    sizes: Mapping[str, int] | None = None,
    independent: bool = True,
    causal: bool = False,
    padding: Tensor | None = None,
    segments: Tensor | None = None,
    *,
    fix: bool = True,
    ignore: str | Iterable[str] = (),
) -> Probe:
    """Find leaks with no reference, by changing inputs and watching what must not move.

    Args:
        function: A function or a module. An error that it raises is a finding, explained.
        inputs: Its positional arguments, in order, each with the names of its axes, as in
            `{ids: "batch seq", mask: "batch seq"}`. They are not changed.
        sizes: Names that are on no input, as in `{"n_heads": 4}`.
        independent: Promise that samples do not affect each other.
        causal: Promise that no position sees a later one.
        padding: The input that is 1 at real tokens and 0 at padding. Promises that padding does
            not reach them.
        segments: The input that gives each token its document's number. Promises that documents
            do not see each other.
        fix: Whether to try one-line edits on a leak. This runs edited code in memory, and writes
            no file.
        ignore: Checks to leave out, the tracer's or the probes'; `"warnings"` for every warning.

    Raises:
        ValueError: If the names do not fit the inputs, or `padding` or `segments` is not one of
            them with an entry for each token.
    """
    if not callable(function):
        raise InputError(
            'probe takes a function or a module, not its result: probe(model, {x: "batch seq d"}).'
        )
    axes, tensors = axes_by_position(inputs, sizes), list(inputs)
    if not tensors:
        raise InputError('Pass the inputs as a dict, such as {x: "batch seq d_model"}.')
    promises = Promises(
        bool(independent),
        bool(causal),
        _position("padding", padding, tensors),
        _position("segments", segments, tensors),
    )
    with search_progress() as progress:
        probing = engine.probe(
            function,
            tensors,
            axes,
            promises,
            sizes=sizes,
            ignore=ignore,
            fix_seconds=engine.FIX_SECONDS if fix else 0,
            progress=progress,
        )
    return Probe(probing)


def _position(name: str, wanted: object, tensors: list[Tensor]) -> int | None:
    if wanted is None:
        return None
    for position, tensor in enumerate(tensors):
        if tensor is wanted:
            return position
    raise InputError(
        f"{name} must be one of the tensors in the inputs, and not a copy of it: "
        f'probe(model, {{ids: "batch seq", t: "batch seq"}}, {name}=t).'
    )
