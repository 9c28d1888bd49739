"""Calling a function on copies of its arguments, plainly or onto a tape."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from shapes.common.source import called_name, expression_at
from shapes.experiments.diff.describing import shape_text
from shapes.experiments.diff.tape import Node, Tape
from shapes.experiments.diff.taping import Taper
from shapes.experiments.runs import Function, attempt
from shapes.experiments.values import Path, copies_of, tensors_by_path, tensors_in
from shapes.tracer.graph import Site
from shapes.tracer.recorder import Recorder


@dataclass(frozen=True)
class Inputs:
    arguments: Sequence[Any]
    axes: Mapping[int, str] = field(default_factory=dict)  # by position
    sizes: Any = None
    gradients: bool = False
    slack: float = 0.0  # a difference of less than this share does not count


@dataclass
class Called:
    arguments: list[Any]  # as the call left them
    result: Any
    error: BaseException | None
    drew_random: bool

    def detach(self) -> None:
        """A result may be a cache that the function keeps, and that is about to be put back."""
        self.outputs = {path: tensor.detach().clone() for path, tensor in self.outputs.items()}
        if self.outputs and self.result is not None:
            self.result = self.outputs

    @cached_property
    def outputs(self) -> dict[Path, Tensor]:
        """A function that returns nothing works on its arguments."""
        return dict(tensors_by_path(self.arguments if self.result is None else self.result))


@dataclass
class Recorded(Called):
    recorder: Recorder
    taper: Taper
    tape: Tape
    names: dict[int, str] = field(default_factory=dict)  # of weights, by id

    def subject(self, node: Node) -> str:
        """`k.repeat(1, 3, 1, 1) is (batch=2, n_heads=6, seq=5, d_head=8)`."""
        site, shape = node.site, shape_text(node.shape, self.labels(node))
        expression = expression_at(site.code, site.offset) if site else None
        text = ast.unparse(expression) if isinstance(expression, ast.expr) else ""
        if node.held is not None and id(node.held) in self.names:
            text = self.names[id(node.held)]
        elif site and node.users and all(_is_same_call(user.site, site) for user in node.users):
            text = f"A tensor inside {called_name(expression) or 'this step'}"
        if not 0 < len(text) <= 50:
            text = f"The result of {called_name(expression) or node.name}" if site else "The tensor"
        return f"{text} is {shape}." if node.shape else f"{text} is one number."

    def name_of(self, weight: Tensor) -> str:
        return self.names.get(id(weight)) or f"a tensor of shape {tuple(weight.shape)}"

    def labels(self, node: Node) -> tuple[str, ...]:
        """The name of each axis; empty where it is not known."""
        if node.value is not None and len(node.value.shape) == len(node.shape):
            names = self.recorder.run().names
            labels = names.labels(node.value.axes) if node.value.axes else ()
            if len(labels) == len(node.shape):
                return tuple("" if label.startswith("?") else label for label in labels)
        if node.value is None and "attention" in node.name and node.users and not node.moves:
            return (*self.labels(node.users[0])[:-1], "seq(k)")  # its scores
        same = next((p for p in node.parents if p.shape == node.shape), None)
        return self.labels(same) if same else ("",) * len(node.shape)


def _is_same_call(one: Site | None, other: Site) -> bool:
    """Each module inside one of torch's own, such as a Sequential, has a site of its own."""
    if one is None or one.module == other.module:
        return one is other
    return one.call is other.call and one.offset == other.offset


def call(function: Function, inputs: Inputs) -> Called:
    """Use it inside `neutral_state`, as all that follows."""

    def once(with_autograd: bool) -> Called:
        arguments = copies_of(inputs.arguments, inputs.gradients)
        result, error = attempt(lambda: _run(function, arguments, with_autograd))
        return Called(arguments, result, error, not torch.get_rng_state().equal(_seeded_state()))

    return _with_autograd_if_needed(once, inputs)


def record(function: Function, inputs: Inputs, is_reference: bool = False) -> Recorded:
    def once(with_autograd: bool) -> Recorded:
        arguments = copies_of(inputs.arguments, inputs.gradients)
        pairs = zip(tensors_in(arguments), tensors_in(list(inputs.arguments)), strict=True)
        taper = Taper(
            {id(own): given.detach() for own, given in pairs}, inputs.gradients, is_reference
        )
        axes = {arguments[position]: names for position, names in inputs.axes.items()}
        recorder = Recorder(axes, inputs.sizes, observer=taper)

        def recorded() -> Any:
            with recorder:
                return _run(function, arguments, with_autograd)

        result, error = attempt(recorded)
        tape = taper.tape(arguments if result is None and not error else result, recorder.value)
        return Recorded(arguments, result, error, False, recorder, taper, tape)

    return _with_autograd_if_needed(once, inputs)


def _with_autograd_if_needed(once: Callable[[bool], Any], inputs: Inputs) -> Any:
    """Autograd keeps every activation, so it is on only for code that cannot run without it."""
    called = once(inputs.gradients)
    needs_autograd = not inputs.gradients and "require grad" in str(called.error)
    return once(True) if needs_autograd else called


def _run(function: Function, arguments: list[Any], with_autograd: bool) -> Any:
    with torch.set_grad_enabled(with_autograd):
        return function(*arguments)


@cache
def _seeded_state() -> Tensor:
    return torch.Generator().manual_seed(0).get_state()


def paired(mine: Called, reference: Called) -> list[tuple[Path, Path]] | None:
    """Which of my output tensors answers to which of the reference's; None if they do not fit.

    A bare tensor stands for the first of several, as logits do for a model's whole output.
    """
    if (mine.result is None) != (reference.result is None):
        return None
    have, want = list(mine.outputs), list(reference.outputs)
    if common := [path for path in want if path in have and path and isinstance(path[0], str)]:
        return [(path, path) for path in common]
    if len(have) == len(want) or (have and want and [()] in (have, want)):
        return list(zip(have, want, strict=False))
    return None
