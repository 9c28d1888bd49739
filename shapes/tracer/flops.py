"""A kernel's FLOPs as products of its tensors' axes: a number for a step, a formula for a cost.

They follow `torch.utils.flop_counter`: matmuls, attention and convolutions count, a multiply-add
counts 2, and a causal mask saves nothing. Kernels that it passes over, such as attention on the
CPU and grouped matmuls, are counted in the same way.
"""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import NamedTuple

from shapes.tracer.graph import Op, Value
from shapes.tracer.rules.attention import FUSED_ATTENTION

Extent = tuple[Value, int]  # one axis of one tensor


class Product(NamedTuple):
    times: int
    extents: tuple[Extent, ...]


Counter = Callable[[Op], Iterable[Product]]
_COUNTERS: dict[str, Counter] = {}


def flop_products(kernel: Op) -> Iterable[Product]:
    counter = _COUNTERS.get(kernel.name)
    return counter(kernel) if counter and kernel.outputs else ()


def count_flops(kernel: Op) -> int:
    total = 0
    for flops, extents in flop_products(kernel):
        for value, i in extents:
            flops *= value.shape[i]
        total += flops
    return total


def _counts(*names: str) -> Callable[[Counter], Counter]:
    def register(counter: Counter) -> Counter:
        _COUNTERS.update(dict.fromkeys(names, counter))
        return counter

    return register


def _axes(value: Value, start: int = 0, stop: int | None = None) -> tuple[Extent, ...]:
    return tuple(zip(repeat(value), range(len(value.shape))[start:stop]))


@_counts("mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm")
def _matmul(op: Op) -> Iterable[Product]:
    yield Product(2, (*_axes(op.outputs[0]), (op.inputs[0], -1)))


@_counts("addmm", "baddbmm", "addmv", "_addmm_activation")
def _matmul_with_bias(op: Op) -> Iterable[Product]:
    yield Product(2, (*_axes(op.outputs[0]), (op.inputs[1], -1)))


@_counts("_grouped_mm")
def _grouped_matmul(op: Op) -> Iterable[Product]:
    """Between two matrices the groups divide the summed axis, and each has a result of its own."""
    left, right = op.inputs[:2]
    is_divided = len(left.shape) == 2 == len(right.shape)
    yield Product(2, (*_axes(op.outputs[0], int(is_divided)), (left, -1)))


@_counts(*FUSED_ATTENTION, "flex_attention")
def _attention(op: Op) -> Iterable[Product]:
    q, k, v = op.inputs[:3]
    yield Product(2, (*_axes(q), (k, -2)))
    yield Product(2, (*_axes(q, stop=-1), (k, -2), (v, -1)))


@_counts(*(f"{name}_backward" for name in (*FUSED_ATTENTION, "flex_attention")))
def _attention_backward(op: Op) -> Iterable[Product]:
    """Two matmuls for each forward one, and the scores once more, since they were not kept."""
    q, k, v = op.arg("query"), op.arg("key"), op.arg("value")
    if q is None:  # a higher-order op has no schema
        q, k, v = op.inputs[:3]
    yield Product(6, (*_axes(q), (k, -2)))
    yield Product(4, (*_axes(q, stop=-1), (k, -2), (v, -1)))


@_counts("_native_multi_head_attention", "_transformer_encoder_layer_fwd")
def _attention_layer(op: Op) -> Iterable[Product]:
    """Four projections and attention, and for an encoder layer its two more projections."""
    x = op.inputs[0]
    yield Product(8, (*_axes(x), (x, -1)))
    yield Product(4, (*_axes(x), (x, -2)))
    if hidden := op.arg("ffn_weight_1"):
        yield Product(4, (*_axes(x), (hidden, 0)))


@_counts("convolution", "_convolution")
def _convolution(op: Op) -> Iterable[Product]:
    positions = op.inputs[0] if op.arg("transposed") else op.outputs[0]
    yield Product(2, (*_axes(positions), *_axes(op.inputs[1], 1)))


@_counts("convolution_backward")
def _convolution_backward(op: Op) -> Iterable[Product]:
    """Like flop_counter, this counts the weight's gradient as if there were no groups."""
    gradient, x, weight = op.inputs[:3]
    positions, other = (x, gradient) if op.arg("transposed") else (gradient, x)
    for_input, for_weight, _ = op.arg("output_mask")
    if for_input:
        yield Product(2, (*_axes(positions), *_axes(weight, 1)))
    if for_weight:
        yield Product(2, (*_axes(positions), (other, 1), *_axes(weight, 2)))


@_counts("mkldnn_rnn_layer", "mkldnn_rnn_layer_backward")
def _recurrent_layer(op: Op) -> Iterable[Product]:
    """Each token meets every entry of the input's weights and of the state's."""
    x, *weights = op.inputs[:3]
    for weight in weights:
        yield Product(
            4 if op.name.endswith("backward") else 2, (*_axes(x, stop=-1), *_axes(weight))
        )
