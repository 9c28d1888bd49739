"""From the windows of a followed program to traces worth reading."""

from collections import Counter
from collections.abc import Sequence

from shapes.common.units import first_few, plural
from shapes.targets.running import TargetTrace
from shapes.tracer.results import Finding
from shapes.tracer.windows import OPS_OUTSIDE_MODELS, Window

_CUT = "It stops at the limit on ops, and what came next is not checked."


def traces_of(windows: Sequence[Window], title: str) -> list[TargetTrace]:
    """One for each window, but for those that only prepare data for a model."""
    has_models = any(window.calls for window in windows)
    traces = []
    for window in windows:
        recording = window.recorder.recording()
        if window.calls or recording.findings or (recording.steps and not has_models):
            notes = (_CUT,) if window.was_cut else ()
            traces.append(TargetTrace(_title(window, title), {}, notes, recording, window.recorder))
    return traces


def findings_in(traces: Sequence[TargetTrace]) -> list[Finding]:
    """Each once, though every step of a loop may have it."""
    findings: dict[object, Finding] = {}
    for traced in traces:
        for finding in traced.recording.findings:
            findings.setdefault(identity_of(finding), finding)
    return list(findings.values())


def extent_of(windows: Sequence[Window]) -> str:
    """A sentence on how much of the program was looked at."""
    calls = Counter(call.model for window in windows for call in window.calls.values())
    if calls:
        counts = [f"{plural(count, 'call')} of {model}" for model, count in calls.items()]
        return f"Traced {first_few(counts)}."
    if any(window.was_cut for window in windows):
        return f"No nn.Module was called, so the first {OPS_OUTSIDE_MODELS:,} ops were traced."
    return "No nn.Module was called, so it was traced from its start."


def _title(window: Window, program: str) -> str:
    calls = window.calls.values()
    named = dict.fromkeys(
        f"{call.model} (call {call.number}, {'training' if call.training else 'eval'})"
        for call in calls
    )
    return f"{program}: {first_few(list(named))}" if named else program


def identity_of(finding: Finding) -> object:
    return finding.check, finding.locations[:1]
