"""The roles that a class's parameters play, as a kata declares them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from shapes.experiments.cases import Draw

Weights = dict[str, Tensor]  # by role
Width = int | tuple[int, ...]  # a tuple is a joined axis, whose factors may come in any order


def factors(width: Width) -> tuple[int, ...]:
    return (width,) if isinstance(width, int) else width


@dataclass(frozen=True)
class Linear:
    """`x @ w_NAME + b_NAME` for each of `names`. Several may be fused, and come in any order."""

    names: str
    d_in: Width
    d_out: Width
    bias: bool | None = None  # None leaves it to the answer

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(factors(self.d_in)), math.prod(factors(self.d_out))

    def draw(self, draw: Draw) -> Weights:
        weights = {f"w_{name}": draw.weight(*self.shape) for name in self.names.split()}
        biases = {f"b_{name}": draw.normal(self.shape[1], std=0.5) for name in self.names.split()}
        return weights if self.bias is False else weights | biases

    def __str__(self) -> str:
        names = ", ".join(f"w_{name}" for name in self.names.split())
        return f"{names} (from {self.shape[0]} features to {self.shape[1]})"


@dataclass(frozen=True)
class Norm:
    """`x * gain_NAME + bias_NAME`."""

    name: str
    width: int
    bias: bool | None = None

    def draw(self, draw: Draw) -> Weights:
        gain = {f"gain_{self.name}": 1 + draw.normal(self.width, std=0.3)}
        bias = {f"bias_{self.name}": draw.normal(self.width, std=0.3)}
        return gain if self.bias is False else gain | bias

    def __str__(self) -> str:
        return f"gain_{self.name} (a norm's {self.width} gains)"


@dataclass(frozen=True)
class Table:
    """`table_NAME`, whose rows are looked up or added."""

    name: str
    rows: int
    width: int

    def draw(self, draw: Draw) -> Weights:
        return {f"table_{self.name}": draw.normal(self.rows, self.width)}

    def __str__(self) -> str:
        return f"table_{self.name} ({self.rows} rows of {self.width})"


Layer = Linear | Norm | Table
Layers = Callable[..., Sequence[Layer]]  # takes the constructor's arguments


def is_bias(role: str) -> bool:
    return role.startswith(("b_", "bias_"))


def is_gain(role: str) -> bool:
    return role.startswith("gain_")
