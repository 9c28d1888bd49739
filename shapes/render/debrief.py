"""The debrief of a round, for the terminal and as Markdown."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shapes.practice.interview.results import Chart, Mistake, PartResult, Round, TriedFix, clock
from shapes.practice.interview.tasks import PLACEMENT, find_task
from shapes.render.console import heading
from shapes.render.curves import chart_png, chart_view, ending
from shapes.render.interview import round_name

COLUMNS = ("Part", "Time", "Submissions", "Score")


def debrief_view(round_: Round, charts: Sequence[Chart] = ()) -> RenderableType:
    table = Table(*COLUMNS, box=None, pad_edge=False)
    for result in round_.results:
        table.add_row(*map(Text, _row(result)))
    parts: list[RenderableType] = [heading(_title(round_)), Text(_summary(round_)), "", table]
    for result in _eventful(round_):
        parts += [heading(result.title), *map(Text, result.notes)]
        for mistake in result.mistakes:
            parts.append(Text.assemble((_place(mistake, result), "bold cyan"), _remark(mistake)))
            code = [Text(mistake.code, "yellow")] if mistake.code else []
            said = [*map(Text, (_cause(mistake), *mistake.evidence))]
            if mistake.fix:
                said += [Text(_fix_title(mistake.fix)), Text(mistake.fix.text, "green")]
            parts.append(Padding.indent(Group(*code, *said), 4))
    for chart in charts:
        parts += [heading(_chart_title(chart)), chart_view(chart)]
    steps = Table.grid(padding=(0, 2))
    for what, command in _next_steps(round_):
        steps.add_row(Text(what), Text(command, "bold"))
    return Group(*parts, heading("Next"), steps)


def debrief_markdown(round_: Round, charts: Sequence[Chart] = ()) -> str:
    rows = [COLUMNS, ("---",) * len(COLUMNS), *map(_row, round_.results)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    blocks = [f"# {_title(round_)}", _summary(round_), table]
    for result in _eventful(round_):
        blocks += [f"## {result.title}", *map(_escaped, result.notes)]
        for mistake in result.mistakes:
            blocks.append(f"**{_place(mistake, result)}**{_remark(mistake)}")
            blocks += [_fenced(mistake.code)] if mistake.code else []
            blocks += map(_escaped, (_cause(mistake), *mistake.evidence))
            blocks += [_fix_title(mistake.fix), _fenced(mistake.fix.text)] if mistake.fix else []
    for chart in charts:
        blocks += [f"## {_chart_title(chart)}", f"![{chart.quantity}]({chart.quantity}.png)"]
        blocks.append("\n".join(f"- {c.label}: {_escaped(ending(c))}" for c in chart.curves))
    steps = "\n".join(f"- {what}: `{command}`" for what, command in _next_steps(round_))
    return "\n\n".join([*blocks, "## Next", steps]) + "\n"


def debrief_pictures(charts: Sequence[Chart]) -> dict[str, bytes]:
    """The files that the Markdown refers to."""
    return {f"{chart.quantity}.png": chart_png(chart) for chart in charts}


def _chart_title(chart: Chart) -> str:
    return f"The {chart.quantity}, before and after your fixes"


def _title(round_: Round) -> str:
    return f"Debrief: {round_name(round_)}"


def _summary(round_: Round) -> str:
    start = datetime.fromtimestamp(round_.started_at).strftime("%Y-%m-%d %H:%M")
    time = f"{clock(round_.seconds)} of {clock(round_.limit)}"
    known = ", ".join(round_.known)
    skipped = f" Your plan now skips {known}, but for any that you get wrong." if known else ""
    return f"{start}. Score {round_.score} of {round_.points}, in {time}.{skipped}"


def _row(result: PartResult) -> tuple[str, ...]:
    remark = "" if result.attempted or result.score else ", not attempted"
    score = f"{result.score} of {result.points}{remark}"
    return result.title, clock(result.seconds), str(result.submissions), score


def _eventful(round_: Round) -> list[PartResult]:
    return [result for result in round_.results if result.mistakes or result.notes]


def _place(mistake: Mistake, result: PartResult) -> str:
    return f"{result.file_name}:{mistake.line}" if mistake.line else result.file_name


def _remark(mistake: Mistake) -> str:
    return f", {mistake.remark}" if mistake.remark else ""


def _cause(mistake: Mistake) -> str:
    practice = {"Kata": mistake.kata, "Drill": ", ".join(mistake.drills)}
    named = ". ".join(f"{kind}: {name}" for kind, name in practice.items() if name)
    return f"{mistake.cause} ({named})" if named else mistake.cause


def _fix_title(fix: TriedFix) -> str:
    return f"With this as line {fix.line}, the difference went away:"


def _next_steps(round_: Round) -> Iterator[tuple[str, str]]:
    blank = (r for r in round_.results if not r.score and not any(m.kata for m in r.mistakes))
    unsolved = [result.kata for result in blank if result.kata]
    mistakes = [mistake for result in round_.results for mistake in result.mistakes]
    for kata in dict.fromkeys([*(m.kata for m in mistakes if m.kata), *unsolved[:1]]):
        yield "Kata to do", f"shapes kata watch {kata}"
    if drills := dict.fromkeys(kind for mistake in mistakes for kind in mistake.drills):
        yield "Drills to do", f"shapes drill --kind {','.join(drills)}"
    task = find_task(round_.kind, round_.task)
    if round_.score < round_.points and task is not PLACEMENT:
        yield "This round again", f"{task.command} --seed {round_.seed}"
    yield "Today's plan", "shapes interview progress"


def _fenced(code: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", code)))
    return f"{fence}\n{code}\n{fence}"


def _escaped(text: str) -> str:
    """Prose may quote the learner, and has products such as n_heads*d_head."""
    return re.sub(r"[\\`*<\[&~]|(?<!\w)_|^[-+#>]", r"\\\g<0>", " ".join(text.split()))
