"""The sizes that a layer was built with."""

from typing import Any

from torch import nn

from shapes.common.source import Location
from shapes.tracer.algebra.axes import dims_of
from shapes.tracer.algebra.terms import (
    Arithmetic,
    Length,
    Word,
    is_term,
    learn,
    size_of_term,
)
from shapes.tracer.graph import Op
from shapes.tracer.reading.calls import Said
from shapes.tracer.reading.constructors import Reading
from shapes.tracer.reading.expressions import item_of
from shapes.tracer.reading.functions import START
from shapes.tracer.reading.patterns import read_pattern
from shapes.tracer.reading.scopes import Scope
from shapes.tracer.reading.watching import UNKNOWN, Instance, Watcher


def sizes_of_weight(
    reading: Reading, owner: Instance, name: str, real: tuple[int, ...]
) -> tuple[Any, Location] | None:
    """The shape that the code asked for, and where. `real` is the one that it has."""
    construction = reading.construction(owner)
    scope, node, shape = _torch_constructor(reading, owner), None, None
    if scope and issubclass(owner.cls, nn.modules.conv._ConvNd) and name == "weight":
        shape = _filters(scope, len(real), issubclass(owner.cls, nn.modules.conv._ConvTransposeNd))
    elif issubclass(owner.cls, nn.RNNBase) and name.startswith("weight_hh"):
        base = reading.constructors(owner)[-1:]
        hidden = base[0].variable("hidden_size", START) if base else UNKNOWN
        shape = (Arithmetic("*", real[0] // real[1], hidden), hidden) if is_term(hidden) else None
    elif made := reading.tensor(owner, name):
        scope, node, shape = made[0], made[1].value, made[2].shape
    if scope and node and not scope.is_library:
        return shape, scope.location(node)
    return (shape, construction.scope.location(construction.call)) if construction else None


def said_by_layer(reading: Reading, watcher: Watcher, ops: list[Op]) -> Said:
    """The sizes that one of torch's or einops' layers was built with."""
    for op in ops:
        held = watcher.held.get(op.inputs[1]) if op.name == "convolution" else None
        if held and (scope := _torch_constructor(reading, held.owner)):
            if issubclass(held.owner.cls, nn.modules.conv._ConvNd) and not op.arg("transposed"):
                yield from _convolved(scope, op)
            return
    for model in watcher.models:
        layer: Any = model
        for attribute in ops[0].site.module.split("."):
            layer = layer.fields.get(attribute) if isinstance(layer, Instance) else None
        if isinstance(layer, Instance) and type(pattern := layer.fields.get("pattern")) is str:
            if made := reading.construction(layer):
                yield from read_pattern(pattern, made.scope, made.call, ops)
            return


def _torch_constructor(reading: Reading, layer: Instance) -> Scope | None:
    return next((scope for scope in reading.constructors(layer) if scope.is_library), None)


def _each_side(scope: Scope, parameter: str, i: int) -> Any:
    """A convolution takes one number for all sides, or one for each."""
    value = scope.variable(parameter, START)
    return item_of(value, i) if type(value) is tuple else _fresh(value)


def _fresh(value: Any) -> Any:
    """A word of unknown size may be a pair, so each side learns its size alone."""
    if isinstance(value, Word) and size_of_term(value) is None:
        return Word(value.text, None, _fresh(value.definition), value.home)
    return value


def _filters(scope: Scope, rank: int, is_transposed: bool) -> tuple[Any, ...]:
    taken, given = (scope.variable(name, START) for name in ("in_channels", "out_channels"))
    first, second = (taken, given) if is_transposed else (given, taken)
    groups = size_of_term(scope.variable("groups", START))
    kernel = [_each_side(scope, "kernel_size", i) for i in range(rank - 2)]
    return (first, second if groups == 1 else UNKNOWN, *kernel)


def _convolved(scope: Scope, op: Op) -> Said:
    for i, (before, after) in enumerate(zip(op.source[2:], op.outputs[0].axes[2:], strict=True)):
        stride, padding = _each_side(scope, "stride", i), _each_side(scope, "padding", i)
        real_stride, real_padding, dilation = (
            (op.arg(name) * 3)[i] for name in ("stride", "padding", "dilation")
        )
        length = Length(dims_of(before))
        if after is before or not (is_term(stride) and is_term(padding)):
            continue
        learn(stride, real_stride)
        learn(padding, real_padding)
        if real_stride > 1:
            yield dims_of(after), Arithmetic("/", length, stride)
        elif dilation == 1:
            kernel = Length(dims_of(op.inputs[1].axes[2 + i]))
            padded = Arithmetic("+", length, Arithmetic("*", 2, padding))
            yield dims_of(after), Arithmetic("-", padded, Arithmetic("-", kernel, 1))
