"""Axes for the backward pass. A gradient has the axes of its tensor, so none is new.

A kernel's ordinary rule says how axes move through it. What the rule cannot know, such as the axis
that an `expand` brings back, is taken from the tensors of the node's forward op. The rule runs on
stand-ins for the dims, so that it changes nothing that the forward pass has established.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence

from shapes.tracer.algebra.axes import Axis, Dim, Factor, Layout, is_blank, pair_in, size_of
from shapes.tracer.algebra.space import Space
from shapes.tracer.analysis import Analysis
from shapes.tracer.backward.nodes import Origin
from shapes.tracer.backward.passes import BackwardOp, NodeRun
from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.table import rule_for

# The shape of their result does not say which axis is which, where two sizes are equal.
_REORDERING = ("t", "transpose", "permute", "mm", "bmm", "addmm", "baddbmm", "_grouped_mm")


class AnalysisWithBackward(Analysis):
    """Gradients get their axes in turn, since later forward ops may read them."""

    def __init__(
        self,
        ops: list[Op],
        backward: list[BackwardOp],
        sources: list[Value],
        sizes: Mapping[str, int],
    ) -> None:
        super().__init__(ops, sources, sizes)
        self._backward_ops = backward
        self.backward = BackwardAxes(backward, ops, self.by_products)

    def _stops(self) -> set[int]:
        return super()._stops() | {op.index for op in self._backward_ops}

    def _annotate_up_to(self, index: int) -> None:
        if self._backward_ops:
            self.backward.up_to(index)
        super()._annotate_up_to(index)


class BackwardAxes:
    def __init__(self, ops: list[BackwardOp], forward: list[Op], by_products: set[Value]) -> None:
        self._ops, self._forward, self._by_products = ops, forward, by_products
        self._done = self._forward_done = 0
        self._unknown: set[Dim] = set()  # made here, for want of a forward axis
        self._taken: tuple[NodeRun | None, set[Value]] = (None, set())

    def up_to(self, index: int) -> None:
        """Give axes to the kernels that ran before the forward op at `index`."""
        while self._done < len(self._ops) and (op := self._ops[self._done]).index <= index:
            self.name_insides(op.index)
            self._derive(op)
            self._done += 1

    def name_insides(self, stop: int) -> None:
        """Give axes to what autograd can save but no line shows, in the forward ops to `stop`."""
        for op in self._forward[self._forward_done : stop]:
            for kernel in op.parts or ():
                layouts = self._by_rule(kernel)
                for value, layout in zip(kernel.outputs, layouts, strict=True):
                    if value not in op.outputs:
                        value.axes = layout
            for value in op.outputs:
                if value in self._by_products:
                    value.axes = _like_operands(value, op)
        self._forward_done = max(stop, self._forward_done)

    def _derive(self, op: BackwardOp) -> None:
        if op.original is not None:
            for value, original in zip(op.outputs, op.original.outputs, strict=True):
                value.axes = original.axes
                if original in self._by_products:
                    self._by_products.add(value)
            op.summed, op.batched = op.original.summed, op.original.batched
            return
        around = list(_tensors_around(op.run.origin))
        for value in op.inputs:
            self._enter(value, op, around)
        if not op.outputs:
            return
        if self._taken[0] is not op.run:
            self._taken = (op.run, set())
        for value, layout in zip(op.outputs, self._by_rule(op), strict=True):
            value.axes = self._completed(layout, value, op, around)
        if op.summed and op.name in ("mm", "bmm"):
            op.summed = (_summed_axis(op),)
        elif op.summed and not pair_in(op.source):
            op.summed = tuple(map(_sideless, op.summed))
        if op.name.endswith("softmax_backward_data") and op.shape:
            op.summed = (op.outputs[0].axes[op.arg("dim")],)

    def _enter(self, value: Value, op: BackwardOp, around: Sequence[Value]) -> None:
        """A gradient that enters a node is that of the node's result."""
        run, maker = op.run, value.op
        is_new = len(value.axes) != len(value.shape)
        is_gradient = isinstance(maker, BackwardOp) and maker.original is None
        enters = is_gradient and maker.run is not run and maker.run.key[0] == run.key[0]  # type: ignore[union-attr]
        results = []
        if run.leaf is not None and (is_new or is_gradient):
            results = [run.leaf]
        elif run.origin and (is_new or (enters and not run.forward and not op.accumulates)):
            results = [r for r in run.origin[-1].outputs if r not in self._by_products]
        fitting = [result for result in results if _fits(result, value)]
        if len(fitting) == 1 and not (op.is_written and not is_new):
            value.axes = fitting[0].axes
        elif is_new:
            value.axes = self._completed(self._blank(value), value, op, around)

    def _completed(
        self, layout: Layout, value: Value, op: BackwardOp, around: Sequence[Value]
    ) -> Layout:
        """The axes of a forward tensor that `layout` can stand for, or else `layout` filled in."""
        open_ = [any(factor.dim in self._unknown for factor in axis) for axis in layout]
        taken = self._taken[1]

        def agreed(other: Value) -> int:
            pairs = zip(layout, other.axes, open_, strict=True)
            return sum(is_open or _are_same(a, b) for a, b, is_open in pairs)

        # Among equals, the first gradient is the first operand's, and so on.
        fitting = [other for other in around if _fits(other, value)]
        operands = op.run.origin[-1].inputs if op.run.origin else []
        best = max(fitting, key=lambda v: (agreed(v), v in operands, v not in taken), default=None)
        must_agree = op.is_written or op.name in _REORDERING or op.accumulates
        if best is not None and (agreed(best) == len(layout) or not must_agree):
            if any(open_):
                taken.add(best)
            return best.axes
        axes = [axis for other in around for axis in other.axes]
        return tuple(
            _only_axis(size_of(axis), axes) or axis if is_open else axis
            for axis, is_open in zip(layout, open_, strict=True)
        )

    def _by_rule(self, op: Op) -> list[Layout]:
        """The axes of each result as the op's rule gives them. Fills in `summed` and `batched`."""
        rule = rule_for(op.signature)
        real = {value: value.axes for value in op.inputs}
        stood_for: dict[Dim, Factor] = {}
        result: Layout | list[Layout] = []
        try:
            for value, layout in real.items():
                value.axes = tuple(_stand_in(axis, stood_for) for axis in layout)
            result = rule.axes(Space({}), op) if rule and (op.inputs or op.shape) else []
        except Exception as error:  # the forward op's tensors may still tell
            warnings.warn(f"shapes could not follow the axes of {op.name}: {error!r}", stacklevel=1)
        finally:
            for value, layout in real.items():
                value.axes = layout

        def restored(layout: Layout) -> Layout:
            fresh = (f.dim for axis in layout for f in axis if f.dim not in stood_for)
            self._unknown.update(dim for dim in fresh if dim.size != 1)
            return tuple(tuple([stood_for.get(f.dim, f) for f in axis]) for axis in layout)

        op.summed, op.batched = restored(op.summed), restored(op.batched)
        layouts = result if isinstance(result, list) else [result] * len(op.outputs)
        return [
            restored(layouts[i])
            if i < len(layouts) and tuple(map(size_of, layouts[i])) == value.shape
            else self._blank(value)
            for i, value in enumerate(op.outputs)
        ]

    def _blank(self, value: Value) -> Layout:
        dims = [Dim(size, "unknown" if size != 1 else "kept", -1) for size in value.shape]
        self._unknown.update(dims)
        return tuple((Factor(dim),) for dim in dims)


def _stand_in(axis: Axis, stood_for: dict[Dim, Factor]) -> Axis:
    factors = []
    for factor in axis:
        root = factor.dim.root
        dim = Dim(root.size, factor.dim.born, root.op, root.flags)
        dim.name, dim.role, dim.declared = root.name, root.role, root.declared
        stood_for[dim] = factor
        factors.append(Factor(dim))
    return tuple(factors)


def _summed_axis(matmul: Op) -> Axis:
    """It is the queries' or the keys' only where an operand is attention's scores."""
    for operand, dim in zip(matmul.inputs, (-1, -2), strict=True):
        if pair_in(operand.axes):
            return operand.axes[dim]
    return _sideless(matmul.summed[0])


def _sideless(axis: Axis) -> Axis:
    return tuple([Factor(factor.dim) for factor in axis])


def _tensors_around(origin: Origin) -> Iterator[Value]:
    """Operands, then results, then what the operands are views of."""
    for kernel in origin:
        yield from kernel.inputs
    for kernel in origin:
        yield from kernel.outputs
    if origin and origin[-1].signature.writes:
        value = origin[-1].inputs[0]
        while value.op is not None and value.op.signature.is_view:
            yield (value := value.op.inputs[0])


def _like_operands(value: Value, op: Op) -> Layout:
    """A by-product, such as a norm's mean, keeps leading axes of the op's first operand."""
    axes = [axis for operand in op.inputs for axis in operand.axes]
    leading = op.source if op.inputs and len(value.shape) > 1 else ()
    return tuple(
        leading[i]
        if i < len(leading) and size_of(leading[i]) == size
        else _only_axis(size, axes) or (own if size != 1 else (Factor(Dim(1, "kept", op.index)),))
        for i, (size, own) in enumerate(zip(value.shape, value.axes, strict=True))
    )


def _only_axis(size: int, axes: Sequence[Axis]) -> Axis | None:
    alike = {_classes(axis): axis for axis in axes if size_of(axis) == size}
    return next(iter(alike.values())) if len(alike) == 1 and size != 1 else None


def _are_same(one: Axis, other: Axis) -> bool:
    """The queries' axis is not the keys', though both are the sequence."""
    a, b = one[-1], other[-1]
    are_sides = a.pair is not None and a.pair is b.pair and a.side != b.side
    return not are_sides and _classes(one) == _classes(other)


def _classes(axis: Axis) -> tuple[Dim, ...]:
    return tuple([factor.dim.root for factor in axis if not is_blank(factor)])


def _fits(other: Value, value: Value) -> bool:
    return other.shape == value.shape and len(other.axes) == len(other.shape)
