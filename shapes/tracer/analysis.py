"""Running the op rules over a record, in order."""

import warnings
from collections.abc import Callable, Container, Mapping, Sequence

from shapes.common.errors import InputError
from shapes.common.garbage import collection_paused
from shapes.tracer.algebra.axes import (
    DATA,
    PARAMETER,
    Axis,
    Birth,
    Dim,
    Factor,
    Layout,
    dims_of,
    factors_of,
    has_role,
    size_of,
)
from shapes.tracer.algebra.declaring import Written, declare, misfit, parse_axes, solve_sizes
from shapes.tracer.algebra.evidence import infer_names
from shapes.tracer.algebra.expr import Expr
from shapes.tracer.algebra.naming import Names
from shapes.tracer.algebra.space import Code, Space
from shapes.tracer.algebra.vocabulary import WIDTH_ROLES, role_of
from shapes.tracer.graph import Annotation, Op, Value
from shapes.tracer.rules.table import rule_for
from shapes.tracer.undeclared import MAKES_AN_INPUT, InputAxis, input_axes, take_for_data

_CALLER = 0  # the scope of the names passed to `trace`; each annotated call has its own


class Analysis:
    """The axes of everything recorded so far. It catches up when asked, so a run stays cheap."""

    def __init__(self, ops: list[Op], sources: list[Value], sizes: Mapping[str, int]) -> None:
        self.ops = ops
        self.space = Space(sizes)
        self.annotations: list[Annotation] = []
        self.without_rule: dict[str, None] = {}
        self.by_products: set[Value] = set()
        self.read_code: Callable[[Space], Code] | None = None
        self.module_state: Container[Value] = ()  # buffers, which are no inputs
        self._sources = sources
        self._ops_done = self._sources_done = self._annotations_done = 0
        self._names: Names | None = None
        self._is_declared = False
        self._input_axes: dict[Value, list[InputAxis | None]] = {}

    def declare_inputs(self, inputs: Sequence[tuple[Value, str]]) -> None:
        """Put the caller's names on its tensors, and refuse names that contradict the sizes."""
        self._is_declared = bool(inputs)
        self._start_sources()
        parsed = [(value, text, parse_axes(text, value.shape)) for value, text in inputs]
        sizes = self.space.sizes
        solve_sizes([a for v, _, axes in parsed for a in zip(axes, v.shape, strict=True)], sizes)
        for value, text, axes in parsed:
            for written, size in zip(axes, value.shape, strict=True):
                if reason := misfit(written, size, sizes):
                    raise InputError(f"{text!r} does not fit the shape {value.shape}: {reason}.")
            value.axes = tuple(
                declare(self.space, written, size, _CALLER) or unnamed
                for written, size, unnamed in zip(axes, value.shape, value.axes, strict=True)
            )
            _read_n(value.axes)
        # The dims that the names replaced would otherwise be offered to every kind of evidence.
        used = {factor.dim for value in self._sources for factor in factors_of(value.axes)}
        self.space.dims = [dim for dim in self.space.dims if dim in used or dim.born != "outside"]

    @collection_paused()
    def names(self) -> Names:
        if self.ops and not self._ops_done and not self._is_declared:
            if not any(annotation.axes for annotation in self.annotations):
                self._find_input_axes()
        if self._start_sources() or self._ops_done < len(self.ops):
            self._names = None
        space, stops = self.space, self._stops()
        for op in self.ops[self._ops_done :]:
            space.op = op.index
            if op.index in stops:
                self._annotate_up_to(op.index)
            self._apply_rule(op)
        self._ops_done = len(self.ops)
        self._annotate_up_to(len(self.ops))
        if self._names is None:
            self.space.code = self.read_code(self.space) if self.read_code else None
            self._names = infer_names(self.space)
        return self._names

    def _stops(self) -> set[int]:
        """The ops before which `_annotate_up_to` has something to do."""
        return {annotation.before_op for annotation in self.annotations[self._annotations_done :]}

    def _find_input_axes(self) -> None:
        """Run the rules on trial, and then start again. See undeclared.py."""
        sizes = dict(self.space.sizes)
        self._sources_done = 0
        self._start_sources()
        inputs = [v for v in self._sources if v.kind != "weight" and v not in self.module_state]
        for value in inputs:
            take_for_data(value)
        for annotation in self.annotations:
            self.space.sizes = dict(annotation.sizes) | self.space.sizes
        ops = [op for op in self.ops if op.phase == "forward"]
        for op in ops:
            self.space.op = op.index
            if all(len(value.axes) == len(value.shape) for value in op.inputs):  # no gradient
                self._apply_rule(op)
                if op.name in MAKES_AN_INPUT and op.outputs:
                    inputs.append(op.outputs[0])
                    take_for_data(op.outputs[0])
        self.space.code = self.read_code(self.space) if self.read_code else None
        self._input_axes = input_axes(self.space, ops, inputs)
        for op in ops:
            for value in op.inputs:
                value.uses.clear()
        self.space, self._sources_done, self._annotations_done = Space(sizes), 0, 0

    def _name_input(self, value: Value) -> None:
        space, axes = self.space, list(value.axes)
        for i, found in enumerate(self._input_axes.get(value, ())):
            if found is not None:
                space.sizes[found.name] = value.shape[i]
                space.reasons.setdefault(found.name, found.reason)
                dim = space.named_dim(found.name, _CALLER)
                dim.role, dim.flags, axes[i] = (
                    found.role,
                    dim.flags & PARAMETER | DATA,
                    (Factor(dim),),
                )
        value.axes = tuple(axes)

    def _start_sources(self) -> bool:
        fresh = self._sources[self._sources_done :]
        self._sources_done = len(self._sources)
        self.space.op = -1
        for value in fresh:
            born: Birth = "weight" if value.kind == "weight" else "outside"
            value.axes = tuple([self.space.axis(size, born) for size in value.shape])
            if value in self._input_axes:
                self._name_input(value)
        return bool(fresh)

    def _apply_rule(self, op: Op) -> None:
        for value in op.inputs:
            value.uses.append(op)
        if not op.outputs:
            return
        rule = rule_for(op.signature)
        try:
            result = rule.axes(self.space, op) if rule else []
        except Exception as own:  # a form that a rule did not foresee must not end the user's trace
            warnings.warn(f"shapes could not follow the axes of {op.name}: {own!r}", stacklevel=1)
            result = []
        value = op.outputs[0]
        if type(result) is tuple and len(op.outputs) == 1 and value not in self._input_axes:
            if _fits(result, value.shape):  # nearly every op ends here
                value.axes = result
                return
        layouts = result if isinstance(result, list) else [result] * len(op.outputs)
        for i, value in enumerate(op.outputs):
            if i < len(layouts) and _fits(layouts[i], value.shape):
                value.axes = layouts[i]
                if value in self._input_axes:
                    self._name_input(value)
            elif 0 < len(layouts) <= i:  # not shown, so its dims need no place in the space
                value.axes = tuple([(Factor(Dim(n, "unknown", op.index)),) for n in value.shape])
                self.by_products.add(value)
            else:
                value.axes = tuple(self.space.axis(size, "unknown") for size in value.shape)
                if value.shape:
                    self.without_rule[op.name] = None

    def _annotate_up_to(self, index: int) -> None:
        while self._annotations_done < len(self.annotations):
            annotation = self.annotations[self._annotations_done]
            if annotation.before_op > index:
                return
            self._annotations_done += 1
            self._names = None
            self._annotate(annotation, scope=self._annotations_done)

    def _annotate(self, annotation: Annotation, scope: int) -> None:
        """Name the axes that have no name yet. A name already on an axis wins over a new one."""
        space = self.space
        unnamed: list[tuple[Value, int, Written]] = []
        bound: dict[str, Axis] = {}
        for value, i, written in _written_axes(annotation):
            axis = value.axes[i]
            if _is_unnamed(axis):
                if not annotation.is_helper or role_of(_only_name(written)) in WIDTH_ROLES:
                    unnamed.append((value, i, written))
            elif len(written.factors) == 1 and not (written.may_be_one and size_of(axis) == 1):
                bound.setdefault(written.factors[0].text, axis)
                for factor in axis:
                    factor.dim.scopes |= {scope}
        for name, size in annotation.sizes.items():
            space.sizes.setdefault(name, size)
        own = [(w, v.shape[i]) for v, i, w in unnamed if _only_name(w) not in bound]
        solve_sizes(own, space.sizes)
        for value, i, written in unnamed:
            size = value.shape[i]
            if same := bound.get(_only_name(written)):
                named = tuple(Factor(f.dim) for f in same) if size_of(same) == size else None
            else:
                named = declare(space, written, size, scope)
            if named is not None:
                space.meet(named, value.axes[i])
                value.axes = (*value.axes[:i], named, *value.axes[i + 1 :])


def _written_axes(annotation: Annotation) -> list[tuple[Value, int, Written]]:
    """Each axis with its name. One tensor passed for two arguments makes their names one."""
    first: dict[tuple[Value, int], Written] = {}
    synonyms: dict[str, tuple[Expr, ...]] = {}
    for value, text in annotation.axes:
        try:
            axes = parse_axes(text, value.shape)
        except InputError:
            continue  # a wrong shape is for the function's own type checker to report
        for i, written in enumerate(axes):
            earlier = first.setdefault((value, i), written)
            if earlier != written and _only_name(written):
                synonyms[_only_name(written)] = earlier.factors
    return [
        (value, i, written._replace(factors=synonyms.get(_only_name(written), written.factors)))
        for (value, i), written in first.items()
    ]


def _read_n(layout: Layout) -> None:
    """`n` is the sequence in `b n d`, and the batch in torch's own `N L E`."""
    factors = factors_of(layout)
    has_batch, has_length = has_role(factors, "batch"), has_role(factors, "length")
    for dim in dims_of(factors):
        if str(dim.name) in ("n", "N") and dim.role is None and has_batch != has_length:
            if len(layout) > 2:
                dim.role, dim.flags = "length" if has_batch else "batch", DATA


def _only_name(written: Written) -> str:
    return written.factors[0].text if len(written.factors) == 1 else ""


def _is_unnamed(axis: Axis) -> bool:
    dim = axis[0].dim
    is_plain = dim.born in ("weight", "outside", "made", "range", "unknown")
    return len(axis) == 1 and is_plain and dim.root.name is None


def _fits(layout: Layout, shape: tuple[int, ...]) -> bool:
    if len(layout) != len(shape):
        return False
    for i, axis in enumerate(layout):
        if (axis[0].dim.size if len(axis) == 1 else size_of(axis) if axis else -1) != shape[i]:
            return False
    return True
