"""A class as a function of its constructor's arguments, its input and the kata's weights."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from shapes.experiments.runs import Function, attempt
from shapes.practice.grader.modules.casting import Cast, Layout, deal, layouts
from shapes.practice.grader.modules.layers import Layers, Weights, is_gain
from shapes.practice.grader.modules.loading import can_be_copied, copied, joined, load
from shapes.practice.grader.modules.uses import Survey, resized, survey


class ModuleAnswer:
    def __init__(
        self, answer: Function, layers: Layers, observe: Function | None, brief: Function | None
    ) -> None:
        self.answer, self.layers, self.observe = answer, layers, observe
        self._brief = brief or (lambda module, *inputs: self.use(module, inputs))
        self.layout: Layout | None = None  # the plainest, until `fit` finds a better
        self.is_certain = False  # of the layout: with it, the result was a known one
        self.adds_one = False  # to the gains that start at 0, as Gemma's norm does
        self._size_count = len(inspect.signature(layers).parameters)
        self._casts: dict[tuple[Any, ...], Cast] = {}
        self._plans: dict[tuple[Any, ...], tuple[list[str], Tensor]] = {}  # roles, and addresses
        self._surveys: list[Survey] = []  # those that gave a whole cast
        self._infers = True
        self.copies = True  # a module that was built before, in place of running the constructor
        self._originals: dict[tuple[Any, ...], nn.Module | None] = {}

    def __call__(self, *values: Any) -> Any:
        return self.use(self.loaded(values), self.split(values)[1])

    def briefly(self, values: Sequence[Any]) -> Any:
        """A short call that uses each parameter, and leaves the input as it was."""
        return self._brief(self.loaded(values), *float32_copies(self.split(values)[1]))

    def split(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...], Weights]:
        """The constructor's arguments, the input, and the weights."""
        return tuple(values[: self._size_count]), tuple(values[self._size_count : -1]), values[-1]

    def use(self, module: nn.Module, inputs: Sequence[Any]) -> Any:
        return self.observe(module, *inputs) if self.observe else module(*inputs)

    def build(self, sizes: Sequence[Any]) -> nn.Module:
        module = self.answer(*sizes)
        if not isinstance(module, nn.Module):
            raise TypeError(f"{type(module).__name__} is not a subclass of nn.Module.")
        return module.eval()

    def cast(self, values: Sequence[Any]) -> Cast:
        """Raises what the constructor raises."""
        sizes = self.split(values)[0]
        if sizes not in self._casts:
            with _unwatched():
                random_state = torch.get_rng_state()
                self._casts[sizes] = self._inferred_cast(sizes) or self._surveyed_cast(values)
                torch.set_rng_state(random_state)
        return self._casts[sizes]

    def _inferred_cast(self, sizes: tuple[Any, ...]) -> Cast | None:
        """A recorded call is slow, and one that went well at other sizes mostly tells as much."""
        for known in self._surveys if self._infers else ():
            found = resized(known, self._blank(sizes, torch.float32))
            if found and (cast := deal(found, self.layers(*sizes))).is_whole:
                return cast
        return None

    def _surveyed_cast(self, values: Sequence[Any]) -> Cast:
        sizes, inputs, _ = self.split(values)
        module, copies = self.build(sizes), float32_copies(inputs)
        found = survey(module, lambda: self._brief(module, *copies), copies)
        cast = deal(found, self.layers(*sizes))
        self._surveys += [found] if cast.is_whole else []
        return cast

    def retracts_a_cast(self, values: Sequence[Any]) -> bool:
        """No failure may rest on an inferred cast. If a call shows another, all are forgotten."""
        held = self._casts.get(self.split(values)[0])
        if held is None or self.layout is None or not held.survey.is_inferred:
            return False
        seen, _ = attempt(lambda: self._surveyed_cast(values))
        if seen is None or seen.survey.error is not None:
            return False  # it raises whichever weights it has
        before, now = held.roles(self.layout), seen.roles(self.layout)
        if before.keys() == now.keys() and all(before[role].equal(now[role]) for role in now):
            return False
        self._infers, self._casts, self._plans, self.is_certain = False, {}, {}, False
        return True

    def roles(self, values: Sequence[Any]) -> Weights:
        """The addresses of each role's entries."""
        self.layout = self.layout or next(layouts(self.layers(*self.split(values)[0])))
        return self.cast(values).roles(self.layout)

    def start(self, values: Sequence[Any]) -> Weights:
        """What each role is in a new module."""
        start = self._as_built(values)
        lessened = self.gains_from_zero(values) if self.adds_one else []
        return start | {role: start[role] + 1 for role in lessened}

    def _as_built(self, values: Sequence[Any]) -> Weights:
        parameters = self._blank(self.split(values)[0], torch.float32).parameters()
        entries = joined([torch.zeros(0), *(each.detach().float() for each in parameters)])
        return {role: entries[addresses] for role, addresses in self.roles(values).items()}

    def gains_from_zero(self, values: Sequence[Any]) -> list[str]:
        start = self._as_built(values)
        return [role for role in start if is_gain(role) and not start[role].any()]

    def loaded(self, values: Sequence[Any]) -> nn.Module:
        with _unwatched():
            entries = self.entries(values)
            module = self._blank(self.split(values)[0], entries.dtype)
            load(module, entries)
        return module

    def _blank(self, sizes: tuple[Any, ...], dtype: torch.dtype) -> nn.Module:
        """A module that has never been called."""
        if self.copies and (original := self._originals.get((sizes, dtype))) is not None:
            return copied(original, {})
        module = self.build(sizes)
        if dtype != torch.float32:  # `to` would also make real numbers of a complex buffer
            module._apply(lambda own: own.to(dtype) if own.is_floating_point() else own)
        if self.copies and (sizes, dtype) not in self._originals:
            self._originals[sizes, dtype] = copied(module, {}) if can_be_copied(module) else None
        return module

    def entries(self, values: Sequence[Any]) -> Tensor:
        """The kata's weights by address. What plays no role, or one with no weights, is 0."""
        sizes, _, weights = self.split(values)
        if self.adds_one:
            weights = weights | {role: weights[role] - 1 for role in self.gains_from_zero(values)}
        blank = next(iter(weights.values())).new_zeros(self.cast(values).survey.entries)
        if (key := (sizes, repr(self.layout), *weights)) not in self._plans:
            roles = {name: role for name, role in self.roles(values).items() if name in weights}
            self._plans[key] = list(roles), joined([torch.arange(0), *roles.values()])
        names, addresses = self._plans[key]
        return blank.index_put((addresses,), joined([blank[:0], *(weights[n] for n in names)]))


@contextmanager
def built_anew(function: Function) -> Iterator[None]:
    """Run a class's constructor for each call, as when it may print or has been edited."""
    if not isinstance(function, ModuleAnswer):
        yield
        return
    function.copies = False
    try:
        yield
    finally:
        function.copies = True


@contextmanager
def _unwatched() -> Iterator[None]:
    """Building and loading a module is no part of the answer's run."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def float32_copies(inputs: Sequence[Any]) -> list[Any]:
    return [
        each.detach().to(torch.float32 if each.is_floating_point() else None, copy=True)
        if isinstance(each, Tensor)
        else each
        for each in inputs
    ]
