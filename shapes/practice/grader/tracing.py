"""What the tracer adds to a failure: its findings, and names for the axes of a wrong result."""

import functools
from dataclasses import dataclass, replace

from torch import Tensor

from shapes.experiments.cases import Case
from shapes.experiments.runs import Function, attempt
from shapes.practice.grader.running import traceable
from shapes.practice.grader.spec import Spec
from shapes.tracer.recorder import Recorder
from shapes.tracer.results import Finding, Recording

# The tracer gives its advice in torch's words. A NumPy answer's own lines have none of them.
_IN_NUMPY = {
    "keepdim=True": "keepdims=True",
    "transpose(1, 2)": "swapaxes(1, 2)",
    "transpose or permute": "swapaxes or transpose",
}


@dataclass(frozen=True)
class CaseTrace:
    recording: Recording
    result_axes: tuple[str, ...]  # empty unless the result is one tensor, with every axis named


def trace_case(spec: Spec, function: Function, case: Case) -> CaseTrace:
    recorder = Recorder()

    def traced() -> object:
        nonlocal recorder
        (call,), arguments = traceable(spec, case, function)
        named = (each for each in arguments.items() if each[0] in spec.axes)
        axes = {value: spec.axes[name] for name, value in named if isinstance(value, Tensor)}
        recorder = Recorder(axes, sizes=case.sizes)
        with recorder:  # an error passes through it, to be explained
            return call(*arguments.values())

    result, _ = attempt(traced)
    names = recorder.axes(result) if isinstance(result, Tensor) else ()
    return CaseTrace(recorder.recording(), () if any("?" in name for name in names) else names)


def own_findings(spec: Spec, case: Case, traced: CaseTrace) -> tuple[Finding, ...]:
    """The mistakes and errors that the tracer sees in the answer, and not in the solution too."""
    findings = [each for each in traced.recording.findings if each.severity != "warning"]
    for old, new in _IN_NUMPY.items() if spec.checks.numpy else ():
        findings = [replace(each, message=each.message.replace(old, new)) for each in findings]
    return tuple(each for each in findings if each.check not in usual_findings(spec, case))


@functools.cache
def usual_findings(spec: Spec, case: Case) -> set[str]:
    """The checks that the solution sets off."""
    return {each.check for each in trace_case(spec, spec.solution, case).recording.findings}
