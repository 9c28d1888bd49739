"""The first runs: a trace, what it shows of state and randomness, and a check that it repeats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from shapes.common.errors import InputError
from shapes.common.source import place_title
from shapes.common.units import first_few
from shapes.experiments.lineage import is_batch_statistic, is_random
from shapes.experiments.probes.bench import Untestable
from shapes.experiments.probes.frames import Layout
from shapes.experiments.probes.setting import Promises, Setting, check_promises
from shapes.experiments.probes.subject import Arguments, Outputs, Subject
from shapes.experiments.values import is_ordinary
from shapes.tracer.findings import unexplained
from shapes.tracer.results import Recording


class Opening:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        axes: Mapping[int, str],
        promises: Promises,
        sizes: Any,
        ignore: Sequence[str],
    ) -> None:
        if not all(is_ordinary(arguments[p]) and arguments[p].numel() for p in axes):
            raise InputError("Probes change values, so an input cannot be empty, meta or sparse.")
        self._arguments, self._promises = arguments, promises
        self.subject = Subject(function, axes, sizes, arguments)
        self._call = self.subject.recorded(arguments, ignore=ignore)
        self._inputs = self._input_layouts(axes)
        check_promises(arguments, self._inputs, promises)
        self._error = self._run()
        if "require grad" in str(self._error):  # it is a training step
            self.subject.needs_gradients = True
            self._call = self.subject.recorded(arguments, ignore=ignore)
            self._error = self._run()
        self.notes = list(self._seen())

    def recording(self) -> Recording:
        """With a finding for an error that the tracer could not explain."""
        recording, error = self._call.recorder.recording(), self._error
        if error is None or recording.has_raised:
            return recording
        return replace(recording, findings=(*recording.findings, unexplained(error)))

    def setting(self) -> Setting:
        """Raises Untestable if the code cannot be run twice alike."""
        if self._error:
            raise Untestable("the code raised an error")
        first, subject = self._outputs, self.subject
        try:
            if any(map(is_batch_statistic, self._call.recorder.ops)):
                if layers := subject.freeze_batch_norms():
                    self.notes.append(
                        f"BatchNorm is in training mode ({first_few(layers)}). Its statistics "
                        "then mix samples, later tokens and padding by design, so the probes ran "
                        "it in eval mode."
                    )
                    first = subject(self._arguments)
            second = subject(self._arguments)
        except (Exception, SystemExit) as error:
            raise Untestable(f"a second call raised {type(error).__name__}") from error
        if not _is_repeat(first, second):
            raise Untestable(
                "two runs on the same inputs and the same seed differ, so the code keeps state or "
                "draws random numbers in a way that cannot be put back"
            )
        return Setting(subject, self._arguments, self._promises, self._inputs, self._call, second)

    def _input_layouts(self, axes: Mapping[int, str]) -> dict[int, Layout]:
        recorder = self._call.recorder
        sizes, tensors = recorder.recording().sizes, {p: self._call.arguments[p] for p in axes}
        return {p: Layout.of(recorder.axes(t), t.shape, sizes) for p, t in tensors.items()}

    def _run(self) -> BaseException | None:
        try:
            self._outputs = self._call.run()
        except (Exception, SystemExit) as error:
            return error
        return None

    def _seen(self) -> Iterator[str]:
        if drawing := next(filter(is_random, self._call.recorder.ops), None):
            place = place_title(*drawing.site.location)
            yield (
                f"The code draws random numbers, as dropout does ({place}). "
                "Every run got the same ones, so a leak on a path that they drop could be missed."
            )
        if self.subject.state:
            yield (
                f"A call changes {first_few(list(self.subject.state))}. That was put back after "
                "each run, so what one call leaves for the next was not tested."
            )


def _is_repeat(first: Outputs, second: Outputs) -> bool:
    """But for last bits, which some GPU kernels do not repeat."""
    for key, tensor in first.items():
        again = second.get(key)
        if again is None or again.shape != tensor.shape:
            return False
        if not torch.equal(tensor, again):
            if not tensor.is_floating_point():
                return False
            last_bit = torch.finfo(tensor.dtype).eps * tensor.nan_to_num(0, 0, 0).abs().max().item()
            if not torch.allclose(tensor, again, 0, 4 * last_bit, equal_nan=True):
                return False
    return True
