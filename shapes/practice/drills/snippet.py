"""The few lines of code that a question shows, and running them. All of it is our own text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from random import Random
from types import SimpleNamespace
from typing import Any

import torch

from shapes.common.usercode import execute
from shapes.tracer.cost.results import Costs
from shapes.tracer.recorder import Recorder
from shapes.tracer.results import Step

FILE = "<drill>"
WIDTH = 76

_CHOICES = {
    "batch": (2, 3, 4),
    "seq": (5, 7, 9, 10, 11),
    "q_seq": (3, 5, 7),
    "kv_seq": (9, 10, 11, 13),
    "past": (13, 14, 15, 20),
    "context": (3, 5, 8),
    "n_heads": (4, 6, 8, 12),
    "n_kv_heads": (2, 3, 4),
    "group": (2, 3, 4),
    "d_head": (16, 32, 64),
    "d_model": (96, 128, 192),
    "d_ff": (320, 384, 512),
    "d_embed": (10, 12, 16),
    "d_hidden": (100, 200),
    "vocab": (27, 50, 65),
}


@dataclass(frozen=True, slots=True)
class SnippetTrace:
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    steps: tuple[Step, ...]  # their lines count from 1 in Snippet.lines


@dataclass(frozen=True, slots=True)
class Snippet:
    sizes: dict[str, int]
    inputs: dict[str, str]  # random tensors: variable -> axes, such as "batch seq n_heads*d_head"
    lines: tuple[str, ...]
    on_meta: bool = False  # the inputs have no memory, so they may be of any size

    @property
    def setup(self) -> tuple[str, ...]:
        rows: list[str] = []
        for name, size in self.sizes.items():
            if rows and len(longer := f"{rows[-1]}; {name} = {size}") <= WIDTH:
                rows[-1] = longer
            else:
                rows.append(f"{name} = {size}")
        device = ', device="meta"' if self.on_meta else ""
        for name, axes in self.inputs.items():
            arguments = re.sub(r"[*+]", r" \g<0> ", listed(axes.split()))
            rows.append(f"{name} = torch.randn({arguments}{device})")
        return tuple(rows)

    @property
    def code(self) -> tuple[str, ...]:
        return self.setup + self.lines

    def run(self) -> dict[str, Any]:
        """The variables afterwards."""
        given = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
        return execute("\n".join(self.code), FILE, given)

    def tiny(self) -> "Snippet":
        """For trying a typed einsum, since a wrong pattern may build an outer product."""
        return replace(self, sizes={name: size for size, name in enumerate(self.sizes, start=2)})

    def trace(self, result: str = "y") -> SnippetTrace:
        """The tracer's account of the lines, and of `result`: a variable, or its `.grad`."""
        recorder, variables = self._record()
        tensor = attrgetter(result)(SimpleNamespace(**variables))
        return SnippetTrace(recorder.axes(tensor), tuple(tensor.shape), recorder.recording().steps)

    def costs(self) -> Costs:
        return self._record()[0].costs()

    def _record(self) -> tuple[Recorder, dict[str, Any]]:
        variables = replace(self, lines=()).run()
        named = {variables[name]: axes for name, axes in self.inputs.items()}
        with Recorder(named, sizes=self.sizes) as recorder:
            execute("\n".join(self.lines), FILE, variables)
        return recorder, variables


def snippet(rng: Random, inputs: dict[str, str], *lines: str) -> Snippet:
    """With sizes for the axis names that it uses. They all differ, so a size tells its axis."""
    used = set(re.findall(r"\w+", " ".join([*inputs.values(), *lines])))
    while True:
        sizes = {name: rng.choice(options) for name, options in _CHOICES.items() if name in used}
        if {"n_heads", "n_kv_heads"} <= used:
            sizes["n_heads"] = sizes["n_kv_heads"] * sizes.get("group", rng.choice((2, 3, 4)))
        if {"d_model", "n_heads", "d_head"} <= used:
            sizes["d_model"] = sizes["n_heads"] * sizes["d_head"]
        if len(set(sizes.values())) == len(sizes):
            return Snippet(sizes, inputs, lines)


def either_end(rng: Random, dim: int, rank: int) -> int:
    """`dim` as code would write it: counted from the right, at times, if it is near that end."""
    return dim - rank if dim >= rank - 2 and rng.random() < 0.6 else dim


def reordering(rng: Random, rank: int) -> list[int]:
    """The dims of a permute that moves something. A first axis mostly stays, as batch does."""
    while True:
        fixed = int(rank > 3 and rng.random() < 0.75)
        dims = [*range(fixed), *rng.sample(range(fixed, rank), rank - fixed)]
        if dims != sorted(dims):
            return dims


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def bracketed(items: Sequence[object]) -> str:
    return f"({listed(items)})"
