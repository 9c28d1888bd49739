"""What a trace shows, before it is laid out: statements by function, with repeats folded."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from shapes.common.source import file_title, source_of
from shapes.common.units import format_share
from shapes.render.trace.folding import stretches
from shapes.render.trace.runs import CallRun, in_reading_order, runs_of, select, shares_of_flops
from shapes.render.trace.stages import RANK, Stage, backward_stages, stages_of
from shapes.render.trace.statements import Statement, statement_at
from shapes.tracer.results import Kind, Recording, Step

_DEEPEST = 40  # calls; recursion goes deeper than anyone reads
_FEWEST_ABOVE = 2  # statements in a row that are worth pointing back to
_LOOSE_TURNS = 4  # fewer turns than this are all shown when their axes differ

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Options:
    math_only: bool = False
    only: str | None = None  # a function, class or module path, or a dotted part of one
    sizes: bool = False
    why: bool = False  # end with the reason for each name


EVERYTHING = Options()


class Row(Struct, frozen=True):
    """One statement. It has no stages if it only calls a function, which then follows it."""

    line: int
    source: str
    kind: Kind | None
    stages: list[Stage]
    in_parts: bool  # the stages are parts of the statement, each to be shown with its label
    findings: tuple[tuple[int, int], ...]  # that point here: its index, and which of its locations
    is_backward: bool = False  # the backward pass of the row above; it has no source


class Group(Struct, frozen=True):
    """A function call or a loop."""

    title: str
    repeats: str  # such as "× 30"; or empty
    module: str  # its path from the caller's; empty if it is the caller's
    details: list[str]
    items: list["Row | Group"]
    key: int | None = None  # of a call; one without items repeats the earlier with the same key

    @property
    def remarks(self) -> list[str]:
        return [self.module, *self.details] if self.module else self.details


Item = Row | Group


class Outline(NamedTuple):
    items: list[Item]
    lines: Counter[Kind]  # each statement counts once, however often it ran
    math_lines_that_copy: int
    bytes_copied: int
    may_copy_more: bool
    flops: int
    backward_flops: int  # among those


class _Visit(Struct, frozen=True):
    """What happened from entering a statement to leaving it."""

    statement: Statement
    start: int  # in CallRun.events
    stop: int


def outline_of(recording: Recording, options: Options) -> Outline:
    steps, tops = select(in_reading_order(recording), options.only)
    builder = _Builder(recording, options)
    items = builder.calls(runs_of(steps, recording.calls, tops), None, 0)
    return Outline(
        items,
        Counter(builder.kinds.values()),
        sum([builder.kinds[place] == "math" for place in builder.copying]),
        sum([step.bytes_copied for step in steps]),
        any(step.may_copy_more for step in steps),
        sum([step.flops for step in steps]),
        sum([step.flops for step in steps if step.phase == "backward"]),
    )


def rows_in(items: list[Item], depth: int = 0) -> Iterator[tuple[Row, int]]:
    for item in items:
        if isinstance(item, Row):
            yield item, depth
        else:
            yield from rows_in(item.items, depth + 1)


class _Builder:
    def __init__(self, recording: Recording, options: Options) -> None:
        self.kinds: dict[tuple[str, int], Kind] = {}
        self.copying: set[tuple[str, int]] = set()
        self._options = options
        self._shares = shares_of_flops(recording)
        self._has_items: dict[int, bool] = {}  # for each run already shown, by its exact key
        self._shown: dict[Hashable, bool] = {}  # the same for each statement
        self._shown_after: dict[Hashable, Hashable] = {}  # the statement that it followed
        self._cited = [
            (place, (index, rank))
            for index, finding in enumerate(recording.findings)
            for rank, place in enumerate(finding.locations)
        ]
        has_raised = any(finding.severity == "error" for finding in recording.findings)
        self._before_error = recording.steps[-1] if has_raised and recording.steps else None

    def calls(self, runs: list[CallRun], caller: CallRun | None, depth: int) -> list[Item]:
        def show(run: CallRun) -> list[Item]:
            return self._call(run, caller, depth)

        if len(runs) == 1:
            return show(runs[0])
        exact, loose = [run.key for run in runs], [run.loose_key for run in runs]
        return _folded(runs, exact, loose, show, lambda run: _module_name(run, caller))

    def _call(self, run: CallRun, caller: CallRun | None, depth: int) -> list[Item]:
        call = run.call
        module, details = _module_name(run, caller), []
        if caller is None or call.file != caller.call.file:
            details.append(file_title(call.file))
        title = call.function.rpartition("<locals>.")[2].replace("<module>", "top level")
        if run.key in self._has_items:
            is_shown = self._has_items[run.key]
            return (
                [Group(title, "", module, [*details, "as above"], [], run.key)] if is_shown else []
            )
        if depth == _DEEPEST:
            return [Group(title, "", module, [*details, "too deep to show"], [])]
        if 0 < (share := self._shares.get(call.index, 0)) < 1:
            scope = " in all calls" if module.rpartition(".")[2].isdigit() else ""
            details.append(f"{format_share(share)} of FLOPs{scope}")
        items = self._body(run, depth)
        self._has_items[run.key] = bool(items)
        return [Group(title, "", module, details, items, run.key)] if items else []

    def _body(self, run: CallRun, depth: int) -> list[Item]:
        source = source_of(run.call.file)
        visits: list[_Visit] = []
        start, current = 0, statement_at(source, run.lines[0])
        for i, line in enumerate(run.lines):
            if not current.line <= line <= current.last_line:
                visits.append(_Visit(current, start, i))
                start, current = i, statement_at(source, line)
        visits.append(_Visit(current, start, len(run.lines)))

        def show(visit: _Visit) -> list[Item]:
            return self._statement(run, visit, depth)

        if len({visit.statement.line for visit in visits}) == len(visits):
            return self._without_repeats(run, visits, show)
        exact = [run.exact[visit.start : visit.stop] for visit in visits]
        loose = [run.loose(visit.start, visit.stop) for visit in visits]
        return _folded(visits, exact, loose, show)

    def _without_repeats(
        self, run: CallRun, visits: list[_Visit], show: Callable[[_Visit], list[Item]]
    ) -> list[Item]:
        """A call that differs from an earlier one, as a first layer may, shows where it does."""
        code = run.call.file, run.call.first_line
        keys = [(code, run.exact[visit.start : visit.stop]) for visit in visits]
        items: list[Item] = []
        start = 0
        while start < len(keys):
            stop, above = start + 1, []
            if keys[start] in self._shown:
                while stop < len(keys) and self._shown_after.get(keys[stop]) == keys[stop - 1]:
                    stop += 1
                shown = (i for i in range(start, stop) if self._shown.get(keys[i]))
                above = [visits[i].statement.line for i in shown]
            if len(above) >= _FEWEST_ABOVE:
                items.append(Group(f"lines {above[0]} to {above[-1]}", "", "", ["as above"], []))
            else:
                for i in range(start, stop):
                    rows = show(visits[i])
                    self._shown[keys[i]] = bool(rows)
                    self._shown_after.setdefault(keys[i], keys[i - 1] if i else None)
                    items += rows
            start = stop
        return items

    def _statement(self, run: CallRun, visit: _Visit, depth: int) -> list[Item]:
        steps: list[Step] = []
        undoing: list[Step] = []
        inner: list[CallRun] = []
        ends_in_a_call = False
        for event in run.events[visit.start : visit.stop]:
            if isinstance(event, CallRun):
                inner.append(event)
                ends_in_a_call = True
            elif event.role:
                undoing.append(event)
            else:
                steps.append(event)
                ends_in_a_call = False
        called = self.calls(inner, run, depth + 1) if inner else []
        if not undoing:
            return self._forward(run, visit, steps, called, ends_in_a_call)
        stages = backward_stages(undoing, run.call.module, self._options.sizes)
        stages = [stage for stage in stages if stage.kind == "math" or not self._options.math_only]
        items = self._forward(run, visit, steps, called, ends_in_a_call, bool(stages))
        if stages:
            row = Row(
                visit.statement.line, "", _weightiest(stages), stages, True, (), is_backward=True
            )
            items.insert(1, row)
        return items

    def _forward(
        self,
        run: CallRun,
        visit: _Visit,
        steps: list[Step],
        called: list[Item],
        ends_in_a_call: bool,
        is_needed: bool = False,
    ) -> list[Item]:
        """The statement's row and then `called`. One that `is_needed` is never left out."""
        line, last_line, text, opening = visit.statement[:4]
        file = run.call.file
        flagged = self._findings_at(file, line, last_line) if self._cited else ()
        if not steps:
            is_shown = flagged or is_needed or (text and not self._options.math_only)
            return [Row(line, opening, None, [], False, flagged), *called] if is_shown else called
        stages = stages_of(steps, visit.statement, run.call.module, self._options.sizes)
        kind = _weightiest(stages)
        if RANK[kind] >= RANK[self.kinds.get((file, line), "view")]:
            self.kinds[file, line] = kind
        for step in steps:
            if step.bytes_copied:
                self.copying.add((file, line))
        if self._options.math_only and kind != "math" and not (flagged or is_needed):
            return called
        source = text or f"({', '.join(stage.label for stage in stages)})"
        # Axes beside a statement would pass for its result, which a call or an error may hide.
        goes_on = ends_in_a_call or (bool(flagged) and steps[-1] is self._before_error)
        return [Row(line, source, kind, stages, goes_on or len(stages) > 1, flagged), *called]

    def _findings_at(self, file: str, first: int, last: int) -> tuple[tuple[int, int], ...]:
        cited = self._cited
        return tuple(which for at, which in cited if at.file == file and first <= at.line <= last)


def _weightiest(stages: list[Stage]) -> Kind:
    if len(stages) == 1:
        return stages[0].kind
    return max([stage.kind for stage in stages], key=RANK.__getitem__)


def _folded(
    things: Sequence[T],
    exact: Sequence[Hashable],
    loose: Sequence[Hashable],
    show: Callable[[T], list[Item]],
    module_of: Callable[[T], str] = lambda thing: "",
) -> list[Item]:
    """Show `things`, with one turn standing for all the turns of a stretch that repeats."""

    def turn(start: int, period: int) -> list[Item]:
        if period == 1:
            return show(things[start])
        part = slice(start, start + period)
        return _folded(things[part], exact[part], loose[part], show, module_of)

    def exactly(start: int, stop: int) -> list[Item]:
        items: list[Item] = []
        for offset, period, times in stretches(exact[start:stop]):
            last = module_of(things[start + offset + period * times - 1])
            items += _repeated(turn(start + offset, period), times, last, [])
        return items

    items: list[Item] = []
    done = 0
    for start, period, times in stretches(loose, _LOOSE_TURNS):
        stop = start + period * times
        turns = {tuple(exact[i : i + period]) for i in range(start, stop, period)}
        if len(turns) >= _LOOSE_TURNS:  # as when a cache grows, or experts get different tokens
            items += exactly(done, start) + turn(start, period)
            last_turn = turn(stop - period, period)
            items += _repeated(last_turn, times - 1, "", ["sizes vary; the last is shown"])
            done = stop
    return items + exactly(done, len(things))


def _repeated(items: list[Item], times: int, last_module: str, details: list[str]) -> list[Item]:
    if times == 1 or not items:
        return items
    first = items[0]
    if len(items) == 1 and isinstance(first, Group) and not first.repeats:
        module = _module_range(first.module, last_module or first.module)
        return [
            replace(first, repeats=f"× {times:,}", module=module, details=first.details + details)
        ]
    return [Group("repeated", f"× {times:,}", "", details, items)]


def _module_range(first: str, last: str) -> str:
    """`layers.{0..29}.mlp`."""
    pairs = list(zip_longest(first.split("."), last.split("."), fillvalue=""))
    if all(a == b or (a.isdigit() and b.isdigit()) for a, b in pairs):
        return ".".join(a if a == b else f"{{{a}..{b}}}" for a, b in pairs)
    return f"{first} to {last}" if first else ""


def _module_name(run: CallRun, caller: CallRun | None) -> str:
    outer = caller.call.module if caller else ""
    return "" if run.call.module == outer else run.call.module.removeprefix(f"{outer}.")
