"""The four promises. Each says who may see whom, and plans trials that would show otherwise."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from shapes.common.units import plural
from shapes.experiments.probes.bench import Scene, Trial, Untestable
from shapes.experiments.probes.frames import UNPLACED, Frame
from shapes.experiments.probes.results import FUTURE, PADDING, SAMPLES, SEGMENTS
from shapes.experiments.probes.setting import Setting

Cell = tuple[int, int]  # sample and position
_MOST_DRAWS = 3


@dataclass(frozen=True)
class Plan:
    check: str
    trials: list[Trial]
    tried: str  # what it means if they all pass
    may_see: Callable[[Scene, Cell, Cell], bool]  # whether the output there may see that input
    extras: tuple[Trial, ...] = ()  # worth a note if they fail, but beyond what was promised


def samples(setting: Setting, runs: int) -> Plan:
    frame = setting.any_frame
    if frame.batch is None:
        raise Untestable("no input has an axis named batch")
    if frame.samples < 2:
        raise Untestable("the batch has one sample")
    keys = _outputs(setting, frame, "batch", frame.batch_dims)
    groups = [group[:, None].expand(-1, frame.length) for group in _separating(frame.samples)]
    has_masks = setting.has_masks
    passes = max(1, min(runs // len(groups), _MOST_DRAWS + has_masks))
    trials = [
        Trial(setting.scene, frame, keys, changed, ~changed, True, seed=draw + 1)
        for draw in range(passes)
        for changed in groups
    ]
    if has_masks:
        trials[-len(groups) :] = [replace(trial, masks=True) for trial in trials[-len(groups) :]]
    what = "values and masks" if has_masks else "values"
    tried = f"each of {frame.samples} samples against every other's {what}"
    return Plan(SAMPLES, trials, tried, lambda _, output, source: output[0] == source[0])


def future(setting: Setting, runs: int) -> Plan:
    frame = setting.causal_frame
    if frame is None:
        raise Untestable("no input has an axis named seq, or the like")
    keys = _outputs(setting, frame, "sequence", frame.token_dims)
    first = max(frame.starts.values())
    every = list(range(first + 1, frame.length))
    if not every:
        raise Untestable("there is only one token")
    # With few runs to spend, samples that are known not to mix are cut at different places.
    lanes = frame.samples if len(every) > runs and setting.samples_held else 1
    cuts = _spread(every, runs * lanes) if len(every) > runs * lanes else every
    positions = torch.arange(frame.length, device="cpu")
    trials = []
    for start in range(0, len(cuts), lanes):
        at = [cuts[(start + sample % lanes) % len(cuts)] for sample in range(frame.samples)]
        later = positions >= torch.tensor(at, device="cpu")[:, None]
        trials.append(Trial(setting.scene, frame, keys, later, ~later, seed=start + 1))
    trials.sort(key=lambda trial: abs(trial.changed.float().mean().item() - 0.5))
    if setting.scene is not setting.given:  # code may take another path when nothing is padded
        trials.append(replace(trials[0], scene=setting.given))
    if cuts is every:
        tried = f"every one of {plural(len(every) + 1, 'position')}"
    else:
        tried = (
            f"only {len(cuts)} of the {len(every)} places to cut the sequence, as each run is slow;"
            " a shorter input gets them all"
        )
    return Plan(FUTURE, trials, tried, lambda _, output, source: source[1] <= output[1])


def padding(setting: Setting, runs: int) -> Plan:
    frame = setting.bench.padded
    assert frame is not None
    if frame.length < 2:
        raise Untestable("there is only one token")
    if setting.pad_id_note:
        raise Untestable(setting.pad_id_note)
    keys = _outputs(setting, frame, "", lambda _: True)
    promised, other = setting.padded_scenes()
    draws = max(1, min(runs // (2 * len(promised)), _MOST_DRAWS))

    def trial(scene: Scene, seed: int) -> Trial:
        assert scene.real is not None
        return Trial(scene, frame, keys, ~scene.real, scene.real, seed=seed)

    def may_see(scene: Scene, _: Cell, source: Cell) -> bool:
        return scene.real is None or bool(scene.real[source])

    trials = [trial(scene, seed + 1) for scene in promised for seed in range(draws)]
    tried = "made-up padding on the right and on the left" if promised[0].side else "your padding"
    return Plan(PADDING, trials, tried, may_see, tuple(trial(scene, 1) for scene in other))


def segments(setting: Setting, runs: int) -> Plan:
    frame, numbers = setting.segment_frame, setting.documents
    assert frame is not None and numbers is not None
    ranks = torch.stack([row.unique(return_inverse=True)[1] for row in numbers])
    count = int(ranks.max()) + 1
    if count < 2:
        raise Untestable("no sample holds two documents")
    keys = _outputs(setting, frame, "sequence", frame.token_dims)
    groups = [group[ranks] for group in _separating(count)]
    trials = [
        Trial(setting.given, frame, keys, changed, ~changed, seed=draw + 1)
        for draw in range(max(1, min(runs // len(groups), _MOST_DRAWS)))
        for changed in groups
    ]

    def may_see(_: Scene, output: Cell, source: Cell) -> bool:
        return output[0] == source[0] and bool(numbers[output] == numbers[source])

    return Plan(SEGMENTS, trials, f"each of up to {count} documents against every other", may_see)


PLANNERS = {SAMPLES: samples, PADDING: padding, SEGMENTS: segments, FUTURE: future}


def _outputs(
    setting: Setting, frame: Frame, axis: str, has_axis: Callable[..., object]
) -> tuple[str, ...]:
    """The outputs that can be watched."""
    layouts = setting.bench.outputs
    if not layouts:
        raise Untestable("the code returns no tensor")
    is_blind = axis == "batch" and setting.bench.padded is None
    keys = [
        key
        for key, layout in layouts.items()
        if has_axis(layout) and (is_blind or UNPLACED not in layout.names)
    ]
    # Beside a result for each sample, one for the whole batch is a statistic such as a loss.
    keys = [key for key in keys if frame.batch_dims(layouts[key])] or keys
    if keys:
        return tuple(keys)
    if all(not layout.shape for layout in layouts.values()):
        raise Untestable("the output is a scalar, such as a loss. Return what it is computed from")
    if any(UNPLACED in layout.names for layout in layouts.values()):
        raise Untestable("the output's entries cannot be matched one to one with the input's")
    raise Untestable(f"the output has no {axis} axis")


def _separating(count: int) -> Iterator[Tensor]:
    """A few groups, such that for any two members one group holds the first and not the second.

    Each member gets another half of the runs to be changed in, and no half contains another.
    """
    runs = next(n for n in itertools.count(2) if math.comb(n, n // 2) >= count)
    halves = list(itertools.islice(itertools.combinations(range(runs), runs // 2), count))
    for run in range(runs):
        group = torch.tensor([run in half for half in halves], device="cpu")
        if group.any() and not group.all():
            yield group


def _spread(cuts: list[int], count: int) -> list[int]:
    """The middle and both ends, and then scattered places, which no chunk size lines up with."""
    rest = cuts[1:-1]
    middle = rest.pop(len(rest) // 2) if rest else cuts[0]
    random.Random(0).shuffle(rest)
    return [middle, cuts[-1], cuts[0], *rest][:count]
