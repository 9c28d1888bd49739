"""Running a target under the tracer."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch

from shapes.common.errors import InputError, error_text
from shapes.common.frames import raised_at
from shapes.common.source import quoted_line
from shapes.targets.gradients import run_backward, want_gradients
from shapes.targets.target import Target
from shapes.tracer.construction import is_building
from shapes.tracer.findings import unexplained
from shapes.tracer.recorder import Recorder
from shapes.tracer.results import Finding, Recording, Step
from shapes.tracer.windows import Companion

UNFUSED_SDPA = "On shapes alone SDPA runs unfused, so it copies more than a real kernel does."

# torch has no one exception for either of these, but each of its messages says why.
_WANTS_VALUES = re.compile(r"(?<!device=')\bmeta\b|data-(in)?dependent", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"^(OutOf)?MemoryError|can't allocate memory|not enough memory|multiplication overflow"
    r"|size calculation overflowed"
)


@dataclass(frozen=True)
class TargetTrace:
    title: str
    inputs: dict[str, str]
    notes: tuple[str, ...]
    recording: Recording
    recorder: Recorder
    needs_values: bool = False  # it stopped because the meta device has none, not for a mistake


def run(
    target: Target,
    backward: bool = False,
    ignore: Sequence[str] = (),
    companion: Companion | None = None,
) -> TargetTrace:
    """An exception ends the trace, and is among its findings."""
    if backward:
        want_gradients(target)
    skip = None if target.module is not None else is_building  # a function may build its model
    recorder = Recorder(target.axes, target.sizes, ignore=ignore, skip=skip, announce=True)
    model, inputs, options = target.function, target.positional, target.keywords
    on_meta = target.device == "meta"
    error: BaseException | None = None
    # A function may be a training step, and needs its gradients.
    gradients = backward or not isinstance(model, torch.nn.Module)
    beside = companion(recorder) if companion else nullcontext()
    try:
        with target.surroundings(), torch.set_grad_enabled(gradients), recorder, beside:
            y = model(*inputs, **options)  # this line is shown if the model is one of torch's own
            if backward and not recorder.has_backward:
                run_backward(y)
    except (Exception, SystemExit) as raised:
        error = raised
    if error is not None and _TOO_LARGE.search(error_text(error)):
        remedy = "" if on_meta else ", or add --meta"
        raise InputError(f"A tensor in this run is too large. Choose smaller sizes{remedy}.")
    recording = recorder.recording()
    needs_values = error is not None and on_meta and bool(_WANTS_VALUES.search(str(error)))
    if error is not None and (needs_values or not recording.has_raised):
        others = (finding for finding in recording.findings if finding.severity != "error")
        last = _stop_for_values(error) if needs_values else unexplained(error)
        recording = replace(recording, findings=(*others, last))
    notes = target.notes
    if on_meta and any(map(_is_sdpa, recording.steps)):
        notes += (UNFUSED_SDPA,)
    if "NoneType" in str(error) and (names := ", ".join(target.left_out)):
        notes += (f'Left as None: {names}. Give one as in --input "NAME=int: batch seq".',)
    if backward and error is None and not recorder.has_backward:
        notes += ("There is no backward pass: nothing that it returns has a gradient.",)
    return TargetTrace(target.title, target.inputs, notes, recording, recorder, needs_values)


def _is_sdpa(step: Step) -> bool:
    return step.flops > 0 and step.written_as == "scaled_dot_product_attention"


def _stop_for_values(error: BaseException) -> Finding:
    locations = raised_at(error)[:1]
    message = (
        "This line needs a tensor's values, and the meta device has only shapes, so the trace "
        "ends here. That is no mistake in the code. To see the rest, run the model on real "
        "tensors inside shapes.trace()."
    )
    quoted = "".join(f"\n  {quoted_line(*location)}" for location in locations)
    return Finding("needs-values", "warning", message + quoted, locations)
