"""Other values for the plain arguments of a step: a dim, a diagonal, a factor, a flag."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from shapes.experiments.diff.numbers import MASKED
from shapes.experiments.diff.tape import Node

Number = bool | int | float

_MAX_NUMBERS = 12
# Kernels trust some of their arguments, such as a number of heads, and crash on other values.
_SETTINGS = """dim dims shifts diagonal correction keepdim unbiased descending largest right
    self other exponent value fill_value s start end min max p ord eps ignore_index reduction
    label_smoothing negative_slope threshold""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Setting:
    step: Node
    key: int | str  # the argument's position or keyword
    name: str  # where torch's schema has one
    given: Any  # `now`, in a list if the argument is one
    now: Number

    def fits(self, node: Node) -> bool:
        """Whether the node comes from the same expression, with the same value of the argument."""
        own, other = self.step.site, node.site
        if own is None or other is None or own.code is not other.code or own.offset != other.offset:
            return False
        if own is other:  # the results of one kernel, and not the other kernels of one call
            return node is self.step or (node.args == self.step.args and node.result is not None)
        is_alike = node.name == self.step.name and _kinds(node) == _kinds(self.step)
        return is_alike and self._value_in(node) == self._value_in(self.step)

    def of(self, node: Node) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
        """The node's arguments and keywords, with this setting."""
        if isinstance(self.key, int):
            return (*node.args[: self.key], self.given, *node.args[self.key + 1 :]), node.kwargs
        return node.args, {**node.kwargs, self.key: self.given}

    def _value_in(self, node: Node) -> Any:
        return node.args[self.key] if isinstance(self.key, int) else node.kwargs.get(self.key)


def _kinds(node: Node) -> list[type]:
    return [type(arg) for arg in node.args]


def plain_numbers(nodes: Iterable[Node]) -> list[Number]:
    """Those that the steps are given."""
    found = [
        arg
        for node in nodes
        if not (node.is_hidden and node.moves)
        and node.name not in ("view", "transpose", "unsqueeze")
        for arg in (*node.args, *node.kwargs.values())
        if type(arg) in (int, float) and MASKED < arg < 2**31 and arg not in (0, 1, -1)
    ]
    return list(dict.fromkeys(found))


def other_settings(node: Node, known: list[Number]) -> Iterator[Setting]:
    """`known` are the reference's numbers."""
    if node.function is None or (node.is_hidden and node.moves):
        return
    for key, name, was in _arguments(node):
        is_listed = isinstance(was, list)
        value = was[0] if is_listed else was
        for now in _others(node, name, value, known):
            yield Setting(node, key, name, [now] if is_listed else now, now)


def _arguments(node: Node) -> Iterator[tuple[int | str, str, Any]]:
    """Each by position or keyword, with its name and value; those left at their defaults too."""
    schema = getattr(node.function, "_schema", None)
    if schema is None and node.value is not None and node.value.op is not None:
        if node.value.op.signature.writes or "batch_norm" in node.name:  # a wrapped kernel
            schema = getattr(node.value.op.signature.kernel, "_schema", None)
    parameters = list(schema.arguments) if schema else []
    found: list[tuple[int | str, str, Any]] = [
        (i, parameters[i].name if i < len(parameters) else "", arg)
        for i, arg in enumerate(node.args)
    ]
    found += [(name, name, arg) for name, arg in node.kwargs.items()]
    found += [
        (parameter.name, parameter.name, parameter.default_value)
        for parameter in parameters[len(node.args) :]
        if parameter.name not in (*node.kwargs, "alpha", "beta", "step")
    ]
    for key, name, arg in found:
        is_one_dim = name in ("dim", "dims", "shifts") and isinstance(arg, list) and len(arg) == 1
        if (type(arg) in (bool, int, float) or is_one_dim) and (
            schema is None or name in _SETTINGS
        ):
            yield key, name, arg


def _others(node: Node, name: str, was: Number, known: list[Number]) -> list[Number]:
    if isinstance(was, bool):
        return [not was]
    if node.is_view:
        return []
    if name.startswith("dim") or node.name == "softmax":
        shape = node.parents[0].shape if node.parents else ()
        return [d for d in range(-len(shape), 0) if (d - was) % len(shape) and shape[d] > 1]
    if name == "correction":
        return [1 - was]
    others: list[Number] = [0, 1, -was, was + 1, was - 1]
    if node.is_float and name not in ("diagonal", "shifts"):
        if node.name in ("masked_fill", "full", "scalar_tensor", "fill"):
            return [now for now in (-math.inf, 0, 1) if now != was]
        near = sorted(known, key=lambda number: isinstance(number, int))[:_MAX_NUMBERS]
        inverses = [1 / number for number in near] if node.name in ("mul", "div") else []
        others += [was * 2, was / 2, *near, *inverses]
    else:
        sizes = node.shape[-2:]
        gaps = [sizes[0] - sizes[-1], sizes[-1] - sizes[0]] if sizes else []
        others += [-1, *gaps, *[n for n in known if isinstance(n, int)][:_MAX_NUMBERS]]
    return [now for now in dict.fromkeys(others) if now != was]
