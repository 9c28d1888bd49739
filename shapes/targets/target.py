"""A call that is ready to run: the code, its made-up inputs, and the names of their axes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Target:
    title: str
    function: Callable[..., Any]
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    tensors: dict[str, Tensor]  # the tensors among the arguments, by parameter, in their order
    axes: dict[Tensor, str]  # of those, and of any in a cache
    sizes: dict[str, int]
    inputs: dict[str, str]  # the axes again, by what the reader knows each input as
    module: nn.Module | None = None  # whose weights the call uses; in eval mode
    notes: tuple[str, ...] = ()
    device: str = "cpu"
    creates_on_meta: bool = False  # the code's own new tensors must go there too
    unclaimed: tuple[str, ...] = ()  # sizes that can still name an axis inside, or are mistyped
    unused: frozenset[str] = frozenset()  # given with --arg, and perhaps meant for another target
    left_out: tuple[str, ...] = ()  # optional parameters that may be tensors, and are None
    causal: bool = False  # promised by the model: no position of the output sees a later one
    padding: str | None = None  # the one of `tensors` that is 1 at tokens and 0 at padding
    settings: dict[str, Any] = field(default_factory=dict)  # its config's, for a port to share

    @property
    def is_hugging_face(self) -> bool:
        return hasattr(self.module, "main_input_name")

    def __call__(self, *tensors: Tensor) -> Any:
        """Run it, with these in place of the first of `self.tensors`."""
        others = dict(zip(map(id, self.tensors.values()), tensors, strict=False))
        positional = [others.get(id(value), value) for value in self.positional]
        keywords = {name: others.get(id(value), value) for name, value in self.keywords.items()}
        return self.function(*positional, **keywords)

    @contextmanager
    def surroundings(self) -> Iterator[None]:
        """What a call must run inside."""
        device = torch.device("meta") if self.creates_on_meta else nullcontext()
        with warnings.catch_warnings(action="ignore"), device:
            yield
