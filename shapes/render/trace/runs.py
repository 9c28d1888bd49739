"""A recording's steps as a tree of function calls, and picking a part of that tree."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from msgspec import Struct

from shapes.common.errors import unknown_name
from shapes.common.source import source_of
from shapes.render.trace.statements import statement_at
from shapes.tracer.results import Call, Recording, Step


class CallRun(Struct):
    """One call with all that it did, in order."""

    call: Call
    events: list["Step | CallRun"]
    lines: list[int]  # of each event
    exact: tuple[Hashable, ...] = ()  # of each event: equal for the same op on the same axes
    key: int = 0  # the same for the run as a whole
    loose_key: int = 0

    def loose(self, start: int = 0, stop: int | None = None) -> Hashable:
        """A key for these events that is equal for the same ops on any axes."""
        events = self.events[start:stop]
        ops = [event.loose_key if isinstance(event, CallRun) else event.op for event in events]
        return tuple(self.lines[start:stop]), tuple(ops)


def select(recording: Recording, only: str | None) -> tuple[Sequence[Step], set[int]]:
    """The steps inside the function or module `only`, and the calls to start showing from."""
    if only is None:
        return recording.steps, set()
    inside: set[int] = set()
    tops: set[int] = set()
    for call in recording.calls:
        if call.parent in inside:
            inside.add(call.index)
        elif _has_part(call.function, only) or _has_part(call.module, only):
            inside.add(call.index)
            tops.add(call.index)
    steps = [s for s in recording.steps if s.call in inside or _has_part(s.module, only)]
    has_raised = any(finding.severity == "error" for finding in recording.findings)
    if not steps and not has_raised:  # after an error, the name may be right but never reached
        raise unknown_name("function or module in this trace", only, _names(recording))
    return steps, tops | {step.call for step in steps if step.call not in inside}


def in_reading_order(recording: Recording) -> Recording:
    """With each backward step just after the forward step that it belongs to."""
    steps = recording.steps
    if {step.forward for step in steps} == {None}:
        return recording
    places = [i if step.forward is None else step.forward for i, step in enumerate(steps)]
    order = sorted(range(len(steps)), key=places.__getitem__)
    return replace(recording, steps=tuple([steps[i] for i in order]))


def shares_of_flops(recording: Recording) -> dict[int, float]:
    """For each call, the share of all calls of its function, in its place in every layer."""
    calls, inside = recording.calls, [0] * len(recording.calls)
    for step in recording.steps:
        inside[step.call] += step.flops
    total = sum(inside)
    for call in reversed(calls):
        if call.parent is not None:
            inside[call.parent] += inside[call.index]
    keys: dict[int, Hashable] = {}
    sums: Counter[Hashable] = Counter()
    for call in calls:
        if inside[call.index]:
            place = [part for part in call.module.split(".") if not part.isdigit()]
            key = keys[call.index] = (call.file, call.first_line, *place)
            outer = call.parent
            while outer is not None and keys[outer] != key:
                outer = calls[outer].parent
            sums[key] += inside[call.index] if outer is None else 0  # recursion counts once
    return {index: sums[key] / total for index, key in keys.items()}


def runs_of(steps: Sequence[Step], calls: Sequence[Call], tops: set[int]) -> list[CallRun]:
    """The outermost runs. A call in `tops` counts as outermost."""
    runs: dict[int, CallRun] = {}
    outermost: list[CallRun] = []
    for step in steps:
        event: Step | CallRun = step
        index, line = step.call, step.line
        while (run := runs.get(index)) is None:
            run = runs[index] = CallRun(calls[index], [event], [line])
            if run.call.parent is None or index in tops:
                outermost.append(run)
                break
            event, index, line = run, run.call.parent, run.call.called_at
        else:
            run.events.append(event)
            run.lines.append(line)
    firsts: dict[Hashable, CallRun] = {}
    for index in sorted(runs, reverse=True):  # a call comes after its parent
        _give_keys(runs[index], firsts)
    return [shown for run in outermost for shown in _without_with_block(run, tops)]


def _give_keys(run: CallRun, firsts: dict[Hashable, CallRun]) -> None:
    """A run's key is the index of the first run that was found to be like it."""
    exact: list[Hashable] = []
    for event in run.events:
        if isinstance(event, CallRun):
            i = len(exact)
            inner = run.events[i] = _without_decorator(event)
            exact.append((run.lines[i], inner.key))
        else:
            output = event.outputs[0]
            exact.append(
                (
                    event.line,
                    event.op,
                    output.labels,
                    output.shape,
                    output.dtype,
                    event.bytes_copied,
                )
            )
    run.exact = tuple(exact)
    code = (run.call.file, run.call.first_line)
    first = firsts.setdefault((code, run.exact), run)
    if first is run:
        run.key = run.call.index
        run.loose_key = firsts.setdefault((run.loose(), code), run).key
    else:
        run.key, run.loose_key = first.key, first.loose_key


def _without_decorator(run: CallRun) -> CallRun:
    """A closure that only hands its arguments on is a decorator's wrapper."""
    inner = run.events[0]
    if "<locals>" in run.call.function and len(run.events) == 1 and isinstance(inner, CallRun):
        if statement_at(source_of(run.call.file), run.lines[0]).passes_all_on:
            return inner
    return run


def _without_with_block(run: CallRun, tops: set[int]) -> list[CallRun]:
    """The block that was traced says nothing if all it does is call the model."""
    inner = [event for event in run.events if isinstance(event, CallRun)]
    return inner if len(inner) == len(run.events) and run.call.index not in tops else [run]


def _has_part(dotted: str, part: str) -> bool:
    return f".{part}." in f".{dotted}." and bool(part)


def _names(recording: Recording) -> Iterable[str]:
    paths = {step.module for step in recording.steps}
    paths |= {call.function for call in recording.calls if call.parent is not None}
    parts = {part for path in paths for part in path.split(".")}
    return sorted(part for part in parts if part.isidentifier())
