"""From the caller's inputs and one traced run to a bench: frames, pools and padded scenes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from shapes.common.errors import InputError
from shapes.experiments.probes.bench import Bench, Scene
from shapes.experiments.probes.frames import (
    Frame,
    Layout,
    axis_sizes,
    batch_frame,
    is_length,
    sequence_frame,
)
from shapes.experiments.probes.placing import ending, placed
from shapes.experiments.probes.redrawing import Pool, compared_with, is_structure
from shapes.experiments.probes.subject import Arguments, Outputs, RecordedCall, Subject


@dataclass(frozen=True)
class Promises:
    independent: bool = True
    causal: bool = False
    padding: int | None = None  # the position of the argument that is 1 at tokens, 0 at padding
    segments: int | None = None  # of the one that gives each token its document's number


def check_promises(arguments: Arguments, inputs: Mapping[int, Layout], made: Promises) -> None:
    batch = batch_frame(axis_sizes(inputs.values())).batch
    for what, position in (("padding", made.padding), ("segments", made.segments)):
        if position is not None and len(_token_axes(inputs[position], batch)) != 1:
            raise InputError(
                f'The {what} must have one entry for each token, with axes such as "batch seq", '
                f'not "{" ".join(inputs[position].names)}".'
            )
    if made.padding is not None:
        mask = arguments[made.padding]
        if not ((mask == 0) | (mask == 1)).all() or not mask.any():
            raise InputError(
                "The padding must be 1 or True at real tokens, and 0 or False at padding. If the "
                "code takes another form, probe a lambda that makes that form from this one."
            )


def _token_axes(layout: Layout, batch: str | None) -> list[str]:
    names = [
        n for n, size in zip(layout.names, layout.shape, strict=True) if n != batch and size > 1
    ]
    return names or [name for name in layout.names if is_length(name)]


class Setting:
    def __init__(
        self,
        subject: Subject,
        arguments: Arguments,
        made: Promises,
        inputs: Mapping[int, Layout],
        call: RecordedCall,
        outputs: Outputs,
    ) -> None:
        self.made, self.samples_held = made, False
        recorder, sizes = call.recorder, axis_sizes(inputs.values())
        known = recorder.recording().sizes
        layouts = {
            key: Layout.of(recorder.axes(tensor), outputs[key].shape, known)
            for key, tensor in call.originals.items()
        }
        batch = batch_frame(sizes)

        def frame_of(position: int | None) -> Frame | None:
            if position is None:
                return None
            return sequence_frame(_token_axes(inputs[position], batch.batch)[0], sizes, made.causal)

        padded, self.segment_frame = frame_of(made.padding), frame_of(made.segments)
        lengths = [n for each in layouts.values() for n in each.names if n in sizes]
        lengths += sorted(sizes, key=lambda name: name != "seq")
        axis = next((name for name in lengths if is_length(name)), None)
        along = sequence_frame(axis, sizes, made.causal) if axis else padded or self.segment_frame
        self.causal_frame = along if made.causal else None
        self.any_frame = along or batch

        frames = (padded, self.segment_frame, self.causal_frame)
        groups = [ending(frame, sizes) for frame in frames if frame]
        groups += [{batch.batch: batch.samples}] if batch.batch else []
        for ends in {tuple(sorted(group)): group for group in groups}.values():
            layouts = placed(subject, arguments, inputs, layouts, ends)

        markers = {p: compared_with(call.inputs[p], recorder.ops) for p in inputs}
        free = [p for p in inputs if p not in (made.padding, made.segments)]
        pools = {p: Pool(arguments[p], markers[p]) for p in free}
        data = [p for p in free if not self._is_structure(arguments[p], inputs[p])]
        if not any(
            self.any_frame.changed(inputs[p], self.any_frame.grid(), True) is not None for p in data
        ):
            data = free
        self.has_masks = any(batch.batch_dims(inputs[p]) for p in inputs if p not in data)
        self.bench = Bench(subject, inputs, layouts, pools, frozenset(data), made.padding, padded)

        self.documents = self._on_grid(arguments, made.segments, self.segment_frame)
        real = self._on_grid(arguments, made.padding, padded)
        self.given = Scene(arguments, None if real is None else real != 0, outputs=outputs)
        self.scene = self.given
        if self.given.real is not None and self.given.real.all() and padded and padded.length > 1:
            self.scene = self._padded(self._made_up_padding(), "right")
        mask = call.inputs[made.padding] if made.padding is not None else None
        pad_ids = sorted(set().union(*markers.values()))
        self.pad_id_note = ""
        if mask and pad_ids and not any(mask in op.inputs for op in recorder.ops):
            self.pad_id_note = (
                f"the code never reads the mask, and seems to know padding by the id {pad_ids[0]}"
            )

    def _is_structure(self, tensor: Tensor, layout: Layout) -> bool:
        tokens = [i for i, name in enumerate(layout.names) if is_length(name)]
        return is_structure(tensor.detach().reshape(layout.shape), tokens)

    def _on_grid(
        self, arguments: Arguments, position: int | None, frame: Frame | None
    ) -> Tensor | None:
        """A tensor with one number for each token. Positions before its first get 1."""
        if position is None or frame is None:
            return None
        layout = self.bench.inputs[position]
        numbers = arguments[position].detach().cpu().double().reshape(layout.shape)
        return frame.cells(layout, numbers - 1) + 1

    def padded_scenes(self) -> tuple[list[Scene], list[Scene]]:
        """Those that the promise covers, and the caller's padding moved to the other side.

        Code may rightly take one side only, so the other is no promise unless none was shown.
        """
        real = self.given.real
        assert real is not None
        if real.all():
            return [self.scene, self._padded(self._made_up_padding().flip(1), "left")], []
        given = self._unmarked(self.given)
        side = "left" if real[:, 0].all() else "right" if real[:, -1].all() else ""
        return [given], [self._mirrored(given, side)] if side else []

    def _mirrored(self, scene: Scene, side: str) -> Scene:
        frame, arguments = self.bench.padded, list(scene.arguments)
        assert frame is not None and scene.real is not None
        for position, layout in self.bench.inputs.items():
            if position in self.bench.data or position == self.made.padding:
                tensor = arguments[position]
                flipped = tensor.reshape(layout.shape).flip(frame.token_dims(layout, certain=True))
                arguments[position] = flipped.reshape(tensor.shape)
        return Scene(arguments, scene.real.flip(1), side)

    def _made_up_padding(self) -> Tensor:
        """Lengths from nearly whole down to half. Of several samples, the first stays whole."""
        assert self.given.real is not None
        samples, length = self.given.real.shape
        lost = torch.linspace(length // 2, 1, max(samples - 1, 1), device="cpu").round().long()
        lost = torch.cat([lost.new_zeros(1), lost])[-samples:]
        return torch.arange(length, device="cpu") < length - lost[:, None]

    def _padded(self, real: Tensor, side: str) -> Scene:
        position = self.made.padding
        assert position is not None
        arguments = list(self.given.arguments)
        arguments[position] = (
            self.bench.mask_of(real).to(arguments[position]).reshape(arguments[position].shape)
        )
        return self._unmarked(Scene(arguments, real, side))

    def _unmarked(self, scene: Scene) -> Scene:
        """With ordinary ids in place of a padding id that the code looks for.

        RoBERTa counts positions by that id, so replacing it moves the real tokens, yet is no leak.
        """
        frame = self.bench.padded
        assert frame is not None and scene.real is not None
        arguments, is_new = list(scene.arguments), False
        for position in self.bench.data:
            layout, pool = self.bench.inputs[position], self.bench.pools[position]
            tensor = arguments[position].reshape(layout.shape)
            where = frame.changed(layout, ~scene.real, False)
            if where is not None and not tensor.is_floating_point() and not tensor.is_complex():
                where = where.to(tensor.device) & pool.is_marker(tensor) & (tensor >= 0)
                if where.any():
                    other = torch.where(where, pool.other(tensor, 0), tensor)
                    arguments[position], is_new = other.reshape(arguments[position].shape), True
        return replace(scene, arguments=arguments, outputs=None) if is_new else scene
