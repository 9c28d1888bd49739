"""Values and their names, as the record shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from types import CodeType

from shapes.common.source import Span, called_name, expression_at, span_at
from shapes.tracer.algebra import axes as algebra
from shapes.tracer.algebra.legend import Legend
from shapes.tracer.algebra.naming import Names
from shapes.tracer.algebra.space import Dims
from shapes.tracer.graph import Value, dtype_name
from shapes.tracer.results import Axis, Coverage, Naming, Output, Step

_UNKNOWN = "nothing that you declared, that the code says or that the run did gives it a name"

_written: dict[tuple[int, int], tuple[Span, str]] = {}


class Described:
    """Most values share their axes with an earlier one, so each is described once."""

    def __init__(self, names: Names) -> None:
        self.names, self.legend = names, Legend(names)
        self._classes: dict[algebra.Dim | Dims, Axis] = {}
        self._axes: dict[algebra.Axis, Axis] = {}
        self._layouts: dict[algebra.Layout, tuple[tuple[Axis, ...], tuple[str, ...]]] = {}

    def label(self, axis: algebra.Axis) -> str:
        return self.legend.label(axis, self.names.label(axis))

    def output(self, value: Value) -> Output:
        axes, labels = self._layouts.get(value.axes) or self._layout(value.axes)
        dtype = dtype_name(value.dtype)
        return Output(value.id, axes, labels, value.shape, dtype, value.storage.id)

    def namings(self) -> tuple[Naming, ...]:
        """Every reason for every name, the caller's names first."""
        given = self.names.space.sizes
        return tuple(
            Naming(name.text, size, r.why, r.is_guess, r.at, frozenset(words))
            for name, size, r in self.names.reasons()
            for words in [name.names - given.keys() if r.at else ()]
        )

    def namings_of(self, value: Value) -> Iterator[Naming]:
        """One for each factor of each axis."""
        for factor in algebra.factors_of(value.axes):
            text, reason = self.names.text((factor,)), self.names.reason((factor,))
            if reason is not None:
                yield Naming(text, factor.dim.size, reason.why, reason.is_guess, reason.at)
            elif text.startswith("?"):
                yield Naming(text, factor.dim.size, _UNKNOWN, False, None)

    def _layout(self, layout: algebra.Layout) -> tuple[tuple[Axis, ...], tuple[str, ...]]:
        axes, texts, labels, seen = [], [], [], self._axes
        for each in layout:
            axes.append(axis := seen.get(each) or self._axis(each))
            texts.append(axis.name)
            labels.append(axis.label)
        if len(set(texts)) + max(texts.count("1") - 1, 0) < len(texts):
            labels = list(map(self.legend.label, layout, self.names.labels(layout)))
            axes = [a._replace(label=label) for a, label in zip(axes, labels, strict=True)]
        known = self._layouts[layout] = tuple(axes), tuple(labels)
        return known

    def _axis(self, axis: algebra.Axis) -> Axis:
        dim = axis[0].dim
        if len(axis) == 1 and dim.size > 1:  # these read the same throughout their class
            key: algebra.Dim | Dims = dim.root
        else:
            key = algebra.dims_of(axis)
        if (known := self._classes.get(key)) is None:
            text, reason = self.names.text(axis), self.names.reason(axis)
            label, size = self.legend.label(axis, text), algebra.size_of(axis)
            known = self._classes[key] = Axis(text, label, size, *(reason or ())[:2])
        self._axes[axis] = known
        return known


def written_at(code: CodeType, offset: int) -> tuple[Span, str]:
    """The piece of source that an instruction runs, and the function that it calls."""
    if (known := _written.get((id(code), offset))) is None:  # span_at keeps the code, and its id
        known = span_at(code, offset), called_name(expression_at(code, offset))
        _written[id(code), offset] = known
    return known


def coverage_of(steps: Sequence[Step], without_rule: Sequence[str], stopped: bool) -> Coverage:
    counts = Counter([axis for step in steps for output in step.outputs for axis in output.axes])
    named = (n for axis, n in counts.items() if axis.is_known and any(map(str.isalpha, axis.name)))
    return Coverage(
        ops=len(steps),
        axes=counts.total(),
        named_axes=sum(named),
        ops_without_rule=tuple(without_rule),
        stopped_at_limit=stopped,
        guessed_axes=sum(n for axis, n in counts.items() if axis.is_guess),
        unknown_axes=sum(n for axis, n in counts.items() if not axis.is_known),
    )
