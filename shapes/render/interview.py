"""The screens of a timed round. Nothing here imports torch."""

from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text

from shapes.practice.interview.given import Part
from shapes.practice.interview.results import Judgement, Round, clock
from shapes.practice.interview.tasks import PLACEMENT, find_task
from shapes.render.console import heading, short_path

KEYS = "s submit   n next part   f finish   t task   q leave"
HURRY_SECONDS = 300


def round_name(round_: Round) -> str:
    task = find_task(round_.kind, round_.task)
    name = f"{task.kind.title()} round" + ("" if task.is_default else f" ({task.name})")
    return name if task is PLACEMENT else f"{name}, seed {round_.seed}"


def task_view(round_: Round, part: Part, file: Path) -> RenderableType:
    count = len(round_.parts)
    place = f", part {len(round_.results) + 1} of {count}" if count > 1 else ""
    return Group(
        heading(f"{round_name(round_)}{place}: {part.title}"),
        Text(part.brief),
        "",
        Text(f"Edit {short_path(file)}", "bold", no_wrap=True, overflow="ignore"),
        "",
    )


def clock_line(seconds_left: float, question: str | None) -> Text:
    style = "bold red" if seconds_left < HURRY_SECONDS else "bold"
    rest = (f"{question} (y/n)", "bold") if question else (KEYS, "dim")
    return Text.assemble((f"{clock(seconds_left)} left", style), "   ", rest)


def submission_view(part: Part, judgement: Judgement) -> Text:
    """Right or not, and nothing on why."""
    if judgement.notice:
        return Text(judgement.notice, "yellow")
    if not part.must_pass:
        return Text("Handed in.")
    return Text("Right.", "bold green") if judgement.passed else Text("Not right yet.", "red")
