"""Running a trial: change some cells of the inputs, and see which watched outputs move."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from shapes.common.errors import error_text
from shapes.experiments.probes.frames import Frame, Layout
from shapes.experiments.probes.redrawing import Pool
from shapes.experiments.probes.subject import Arguments, Outputs, Subject
from shapes.tracer.graph import Op

# Kernels whose last bits depend on the order of their sums, and so on the sizes around them.
_ROUNDED = ("mm", "convolution", "scaled_dot_product", "_fft", "cumsum", "exp", "softmax")
_MARGIN = 8  # a change is a leak when it is this many times what rounding was seen to do
_MOST_ROUNDING = 0.05  # of the largest value


class Untestable(Exception):
    """The message says why a promise cannot be tested."""


@dataclass(eq=False)
class Scene:
    """Inputs that trials start from."""

    arguments: Arguments
    real: Tensor | None = None  # on the padding's frame
    side: str = ""  # where its padding was put, if that is not the caller's own
    outputs: Outputs | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    scene: Scene
    frame: Frame
    keys: tuple[str, ...]  # of the outputs to watch
    changed: Tensor
    watched: Tensor
    whole_samples: bool = False  # also change inputs that have no token axis
    masks: bool = False  # also change the padding of those samples
    seed: int = 1


@dataclass
class Bench:
    subject: Subject
    inputs: Mapping[int, Layout]
    outputs: Mapping[str, Layout]
    pools: Mapping[int, Pool]  # of every input but the padding and the documents
    data: frozenset[int]  # the inputs that hold the tokens themselves
    padding: int | None
    padded: Frame | None  # the frame of the padding
    _rounding: dict[str, float] = field(default_factory=dict)
    within_rounding: float = 0.0  # the largest change that was put down to rounding

    def arguments(self, trial: Trial) -> Arguments:
        arguments = list(trial.scene.arguments)
        for position, layout in self.inputs.items():
            where = trial.frame.changed(layout, trial.changed, trial.whole_samples)
            if where is None or not (trial.masks or position in self.data):
                continue
            tensor = arguments[position].detach().reshape(layout.shape)
            where = where.to(tensor.device)
            if position in self.data:
                pool = self.pools[position]
                other = pool.other(tensor, trial.seed + 1000 * position)
                where = where & ~pool.is_marker(tensor)
            elif position == self.padding:
                other = self._other_padding(trial.scene).to(tensor)
            else:  # a neighbour's mask or documents are sure to be valid
                other = tensor.roll(1, trial.frame.batch_dims(layout)[0])
            changed = torch.where(where, other, tensor).reshape(arguments[position].shape)
            arguments[position] = changed.requires_grad_(arguments[position].requires_grad)
        return arguments

    def mask_of(self, real: Tensor) -> Tensor:
        assert self.padding is not None and self.padded is not None
        return self.padded.watched(self.inputs[self.padding], real)

    def _other_padding(self, scene: Scene) -> Tensor:
        """Padded samples lose their padding, and the rest get some on the usual side."""
        assert scene.real is not None
        length = scene.real.shape[1]
        some = torch.arange(length, device="cpu") < (length + 1) // 2
        some = some if scene.real[:, 0].all() else some.flip(0)
        return self.mask_of(torch.where(scene.real.all(1, keepdim=True), some, True))

    def before(self, scene: Scene) -> Outputs:
        if scene.outputs is None:
            scene.outputs = self._run(scene.arguments)
        return scene.outputs

    def moved(self, trial: Trial) -> dict[str, Tensor]:
        """For each output that moved in a watched cell, by how much in each cell of the grid."""
        before, after = self.before(trial.scene), self._run(self.arguments(trial))
        found = {}
        for key in trial.keys:
            if key not in after or after[key].shape != before[key].shape:
                raise Untestable(f"the shape of the {key} depends on the values of the inputs")
            layout = self.outputs[key]
            gap = self._gap(key, before[key], after[key])
            gap = gap.where(self.counted(trial, key), 0)
            largest = gap.max().item()
            if largest > 0 and largest > (floor := self._floor(trial.scene, key)):
                found[key] = trial.frame.cells(layout, gap.where(gap > floor, 0))
            else:
                self.within_rounding = max(self.within_rounding, largest)
        return found

    def counted(self, trial: Trial, key: str) -> Tensor:
        """The watched entries of an output. What it holds at padding is nobody's business."""
        layout = self.outputs[key]
        return trial.frame.watched(layout, trial.watched) & self._real(trial.scene, key)

    def is_finite(self, scene: Scene, key: str) -> bool:
        """Whether no entry that counts is NaN."""
        output = self.before(scene)[key]
        if not output.is_floating_point() or output.sum().isfinite():
            return True
        return not (self._reduced(key, output.isnan()) & self._real(scene, key)).any()

    def largest(self, scene: Scene, key: str) -> float:
        output = self.before(scene)[key]
        sizes = (output if output.is_complex() else output.float()).abs()
        # A huge negative number only marks something as masked.
        return sizes.where(sizes < 1e8, 0).max().item()

    def _real(self, scene: Scene, key: str) -> Tensor:
        frame, layout = self.padded, self.outputs[key]
        if frame and scene.real is not None and frame.token_dims(layout) + frame.batch_dims(layout):
            return frame.watched(layout, scene.real)
        return torch.tensor(True, device="cpu")

    def _run(self, arguments: Arguments) -> Outputs:
        try:
            return self.subject(arguments)
        except (Exception, SystemExit) as error:
            what = error_text(error).partition("\n")[0]
            raise Untestable(f"on changed inputs the code raised {what}") from error

    def _gap(self, key: str, before: Tensor, after: Tensor) -> Tensor:
        if before.dtype.itemsize < 4 or not (before.is_floating_point() or before.is_complex()):
            before, after = before.float(), after.float()
        gap = self._reduced(key, (after - before).abs_())
        if gap.isnan().any():  # equal infinities, or NaN on one side or both
            is_same = (after == before) | (after.isnan() & before.isnan())
            exact = (after - before).abs().nan_to_num(torch.inf, torch.inf).masked_fill(is_same, 0)
            gap = self._reduced(key, exact)
        return gap

    def _reduced(self, key: str, amounts: Tensor) -> Tensor:
        """The largest along the last axis, if that is no input's batch or sequence."""
        layout = self.outputs[key]
        amounts = amounts.reshape(layout.shape)
        is_named = layout.names and any(layout.names[-1] in i.names for i in self.inputs.values())
        return (amounts if is_named or not layout.names else amounts.amax(-1, keepdim=True)).cpu()

    def _floor(self, scene: Scene, key: str) -> float:
        """How far rounding alone can move an output, measured by spoiling last bits in one run."""
        before = self.before(scene)[key]
        if not (before.is_floating_point() or before.is_complex()):
            return 0.0
        if key not in self._rounding:
            spoiled = before
            with suppress(Exception):
                spoiled = self.subject.recorded(scene.arguments, _Spoiler()).run()[key]
            gap = self._gap(key, before, spoiled if spoiled.shape == before.shape else before)
            seen = gap.where(self._real(scene, key), 0).nan_to_num(0, 0).max().item()
            largest, eps = self.largest(scene, key), torch.finfo(before.dtype).eps
            # Half floats have few bits to spare, and their kernels sum in float32.
            margin = _MARGIN if before.dtype.itemsize > 2 else 1
            floor = margin * max(seen, eps * largest)
            self._rounding[key] = min(floor, _MOST_ROUNDING * largest)
        return self._rounding[key]


class _Spoiler:
    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)

    def __call__(self, op: Op, args: Any, kwargs: Any, result: Any) -> None:
        tensor = result[0] if isinstance(result, tuple | list) and result else result
        if isinstance(tensor, Tensor) and any(part in op.name for part in _ROUNDED):
            if not op.signature.is_view and (tensor.is_floating_point() or tensor.is_complex()):
                if not tensor.is_nested:
                    coins = torch.rand(tensor.shape, generator=self._generator, device="cpu") < 0.5
                    # The last bit of a mask's -1e9 is worth more than any score.
                    coins = coins.to(tensor.device) & (tensor.abs() < 1e4)
                    tensor.mul_(1 - torch.finfo(tensor.dtype).eps * coins.to(tensor.dtype))
