"""The code under test, made to run alike each time and to leave nothing changed."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from shapes.experiments.state import Snapshot
from shapes.experiments.values import copies_of, is_ordinary, path_text, tensors_by_path
from shapes.tracer.capture import Observer
from shapes.tracer.recorder import Recorder

Arguments = Sequence[Any]
Outputs = dict[str, Tensor]


class Subject:
    def __init__(
        self, function: Callable[..., Any], axes: Mapping[int, str], sizes: Any, held: Arguments
    ) -> None:
        self._function, self._axes, self._sizes = function, axes, sizes
        self.snapshot = Snapshot(function, *(each for each in held if not torch.is_tensor(each)))
        self.state: dict[str, None] = {}  # the names of what a call changes
        self.needs_gradients = False
        self.runs = 0
        self._frozen: list[torch.nn.Module] = []

    def __call__(self, arguments: Arguments) -> Outputs:
        return self.run(copies_of(arguments), nullcontext())[0]

    def recorded(
        self, arguments: Arguments, observer: Observer | None = None, ignore: Sequence[str] = ()
    ) -> "RecordedCall":
        """A traced call, not yet made."""
        copies = copies_of(arguments)
        axes = {copies[position]: text for position, text in self._axes.items()}
        return RecordedCall(self, copies, Recorder(axes, self._sizes, observer, ignore))

    def freeze_batch_norms(self) -> list[str]:
        """From now on, run BatchNorm on its running statistics. Returns the layers' names."""
        layers = {
            name: module
            for name, module in self.snapshot.modules.items()
            if isinstance(module, _BatchNorm) and module.training and module.track_running_stats
        }
        self._frozen = list(layers.values())
        return list(layers)

    def run(
        self, arguments: Arguments, recorder: AbstractContextManager[Any]
    ) -> tuple[Outputs, Outputs]:
        """The results, safe to keep, and then the very tensors that the code returned."""
        self.runs += 1
        _seed()
        try:
            with _in_eval(self._frozen), torch.set_grad_enabled(self.needs_gradients), recorder:
                result = self._function(*arguments)
            outputs = _outputs(result)
            # A result may be a view of a cache, which is about to be put back.
            return {k: _detached(v, self.snapshot) for k, v in outputs.items()}, outputs
        finally:
            self.state.update(dict.fromkeys(self.snapshot.restore()))


class RecordedCall:
    def __init__(self, subject: Subject, arguments: Arguments, recorder: Recorder) -> None:
        self._subject, self.arguments, self.recorder = subject, arguments, recorder
        self.inputs = [recorder.value(a) if torch.is_tensor(a) else None for a in arguments]
        self.originals: Outputs = {}  # the tensors that the recorder knows

    def run(self) -> Outputs:
        outputs, self.originals = self._subject.run(self.arguments, self.recorder)
        return outputs


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(0)
    if torch.backends.mps.is_available():
        torch.mps.manual_seed(0)


@contextmanager
def _in_eval(modules: list[torch.nn.Module]) -> Iterator[None]:
    for module in modules:
        module.training = False
    try:
        yield
    finally:
        for module in modules:
            module.training = True


def _outputs(result: Any) -> Outputs:
    if is_dataclass(result) and not isinstance(result, Mapping | type):
        result = {field.name: getattr(result, field.name) for field in fields(result)}
    return {
        path_text("output", path): tensor
        for path, tensor in tensors_by_path(result)
        if is_ordinary(tensor) and tensor.numel()
    }


def _detached(tensor: Tensor, snapshot: Snapshot) -> Tensor:
    return tensor.detach().clone() if snapshot.shares_memory(tensor) else tensor.detach()
