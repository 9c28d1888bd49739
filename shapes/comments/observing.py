"""Noting the tensors that each statement assigns or returns, as the code runs.

The recorder sees ops, and a statement's value may come from none: `y = self.dropout(y)` in eval
mode runs no op at all. So Python's line tracer reads the variables, and the recorder names them.
"""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from types import FrameType
from typing import Any, NamedTuple

from torch import Tensor

from shapes.common.frames import look_up
from shapes.common.source import Source, source_of
from shapes.tracer.construction import frames_from, is_building
from shapes.tracer.described import Described
from shapes.tracer.graph import Value
from shapes.tracer.recorder import Recorder
from shapes.tracer.results import Axis

RETURNED = "return"
_TIMES_KEPT = 64  # of one statement, in one recording

Values = dict[str, list[Value]]  # by variable; a tuple of tensors gives several


class Execution(NamedTuple):
    """One run of a statement."""

    line: int  # its first
    before: Values  # every variable, and the attributes that it reads
    results: Values  # what it assigned, or what it RETURNED
    ops: range  # among the recorder's
    numbers: dict[str, int]  # the whole numbers that the code can see afterwards


@dataclass
class CallSeen:
    file: str
    line: int  # of the `def`; 0 for the top level
    arguments: Values
    numbers: dict[str, int]
    executions: list[Execution] = field(default_factory=list)
    returned: Any = None  # a Value, or a tuple with None in place of whatever is no tensor


class Observed:
    """The calls of one recording. Ask for axes only once it has ended."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.calls: list[CallSeen] = []

    def axes(self, value: Value) -> tuple[Axis, ...]:
        return self._described.output(value).axes

    def joined(self, value: Value) -> Iterator[tuple[Axis, tuple[Axis, ...]]]:
        """Each axis that the run made by joining others, with those, the outer one first."""
        names = self._described.names
        for axis, factors in zip(self.axes(value), value.axes, strict=True):
            if len(factors) > 1 and axis.is_known and not axis.is_guess:
                texts = [(names.text((factor,)), factor.dim.size) for factor in factors]
                yield axis, tuple(Axis(text, text, size) for text, size in texts if size > 1)

    @cached_property
    def _described(self) -> Described:
        return Described(self.recorder.run().names)


class Observer:
    """Watches the files that `is_wanted` picks."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self.runs: list[Observed] = []
        self._is_wanted = cache(is_wanted)

    @contextmanager
    def beside(self, recorder: Recorder) -> Iterator[None]:
        """Enter it inside `recorder`. Functions that are running already are watched from here."""
        self.runs.append(observed := Observed(recorder))
        watchers: list[_Watcher] = []

        def on_call(frame: FrameType, event: str = "", argument: object = None) -> Any:
            code = frame.f_code
            is_inline = code.co_name.startswith("<") and code.co_name != "<module>"
            if is_inline or not self._is_wanted(code.co_filename) or is_building(frame):
                return None
            watchers.append(_Watcher(frame, observed, has_begun=not event))
            return watchers[-1]

        before = sys.gettrace()
        for frame in frames_from(sys._getframe()):
            frame.f_trace = on_call(frame) or frame.f_trace
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(before)
            for frame in frames_from(sys._getframe()):
                if frame.f_trace in watchers:
                    frame.f_trace = None


class _Watcher:
    """Python's trace function for one frame."""

    def __init__(self, frame: FrameType, observed: Observed, has_begun: bool) -> None:
        self._recorder = observed.recorder
        self._source = source = source_of(frame.f_code.co_filename)
        definition = source.definition(frame.f_code)
        self._attributes = _sizes_among(getattr(frame.f_locals.get("self"), "__dict__", {}))
        is_at_start = not has_begun and frame.f_lineno <= frame.f_code.co_firstlineno
        self._call = CallSeen(
            frame.f_code.co_filename,
            definition.lineno if definition else 0,
            self._variables(frame) if is_at_start else {},
            self._numbers(frame),
        )
        observed.calls.append(self._call)
        self._running: tuple[int, Values, int] | None = None  # its line, what it had, its first op
        self._returning: tuple[int, Values, int] | None = None
        self._times: dict[int, int] = {}

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "_Watcher":
        line = self._source.statement_lines(frame.f_lineno or 0)[0]
        if event == "exception":
            self._running = self._returning = None
        elif event == "return":
            self._finish(frame)
            if self._returning is not None:  # a `with` block's line runs again after the return
                self._call.returned = self._structure(argument)
                self._note(frame, self._returning, {RETURNED: self._values(argument)})
        elif self._running is None or line != self._running[0]:
            self._finish(frame)
            self._times[line] = self._times.get(line, 0) + 1
            statement = statement_alone_at(self._source, line)
            if statement is not None and self._times[line] <= _TIMES_KEPT:
                self._running = (line, self._variables(frame), len(self._recorder.ops))
                if isinstance(statement, ast.Return):
                    self._returning = self._running
        return self

    def _finish(self, frame: FrameType) -> None:
        running, self._running = self._running, None
        if running is not None and running is not self._returning:
            targets = _targets_of(statement_alone_at(self._source, running[0]))
            results = {ast.unparse(t): self._values(look_up(t, frame)) for t in targets}
            self._note(frame, running, results)

    def _note(self, frame: FrameType, running: tuple[int, Values, int], results: Values) -> None:
        line, before, first_op = running
        results = {name: values for name, values in results.items() if values}
        ops = range(first_op, len(self._recorder.ops))
        self._call.executions.append(Execution(line, before, results, ops, self._numbers(frame)))

    def _variables(self, frame: FrameType) -> Values:
        held = frame.f_locals.items()
        return {name: self._values(each) for name, each in held if isinstance(each, Tensor)}

    def _numbers(self, frame: FrameType) -> dict[str, int]:
        return self._attributes | _sizes_among(frame.f_locals)

    def _values(self, held: Any) -> list[Value]:
        found = self._structure(held)
        return [each for each in (found if isinstance(found, tuple) else (found,)) if each]

    def _structure(self, held: Any) -> Any:
        if isinstance(held, tuple | list) and len(held) <= _TIMES_KEPT:
            return tuple(map(self._value, held))
        return self._value(held)

    def _value(self, held: Any) -> Value | None:
        return self._recorder.value(held) if isinstance(held, Tensor) else None


@cache
def statement_alone_at(source: Source, line: int) -> ast.stmt | None:
    """None for a block's head, and where a line holds several: which of them ran is unknown."""
    first, last = source.statement_lines(line)
    statement = source.statement(first)
    if statement is None or hasattr(statement, "body") or statement.end_lineno != last:
        return None
    indent = len(source.line(first)) - len(source.line(first).lstrip())
    return statement if (statement.lineno, statement.col_offset) == (first, indent) else None


def _targets_of(statement: ast.stmt | None) -> Iterator[ast.expr]:
    nodes: list[ast.expr] = []
    if isinstance(statement, ast.Assign):
        nodes += statement.targets[:1]
    elif isinstance(statement, ast.AugAssign | ast.AnnAssign) and statement.value is not None:
        nodes.append(statement.target)
    for node in nodes:
        if isinstance(node, ast.Tuple | ast.List):
            nodes += node.elts
        elif isinstance(node, ast.Name | ast.Attribute):
            yield node


def _sizes_among(members: Mapping[str, Any]) -> dict[str, int]:
    return {name: value for name, value in members.items() if type(value) is int and value > 0}
