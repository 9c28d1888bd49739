"""`shapes interview`: timed rounds, and the progress view."""

import random
import re
from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from shapes.cli.streams import notify
from shapes.common.errors import InputError, unknown_name

if TYPE_CHECKING:
    from shapes.practice.progress import ProgressStore

MOST_MINUTES = 600


def interview(
    kind: Annotated[
        str | None,
        typer.Argument(
            metavar="ROUND",
            help="implement, debug or read; placement, to skip what you know; or progress, for "
            "your weak traps and today's plan. With none, return to the open round, or else "
            "show progress.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="To implement: attention (the default), attention-class, gpt, numpy-mlp or "
            "sampling. To debug: decoder (the default), training or grpo.",
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="S", help="Repeat a round.")] = None,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="M", help="By default from 20 to 60, by the task."),
    ] = None,
    day: Annotated[
        str | None,
        typer.Option(
            "--date", metavar="YYYY-MM-DD", help="Fit the plan to your interview; none undoes it."
        ),
    ] = None,
    hours: Annotated[
        float | None, typer.Option(metavar="H", help="The hours that the plan fills each day.")
    ] = None,
) -> None:
    """Rehearse against the clock in your own editor, and get a debrief."""
    from shapes.practice.interview.open_round import open_rounds
    from shapes.practice.interview.tasks import KINDS, find_task
    from shapes.practice.progress import open_progress

    kind = kind and kind.lower()
    if kind not in (None, "progress", *KINDS):
        raise unknown_name("round", kind or "", [*KINDS, "progress"])
    if (day, hours) != (None, None):
        if kind in KINDS:
            raise InputError("--date and --hours belong to `shapes interview progress`.")
        kind = "progress"
    if kind not in KINDS and (task, seed, minutes) != (None, None, None):
        raise InputError(f"Say which round to start: {', '.join(KINDS)}.")
    if minutes is not None and not 0 < minutes <= MOST_MINUTES:
        raise InputError(f"--minutes must be above 0 and at most {MOST_MINUTES}.")
    named = None if task is None else task.strip().lower().replace("_", "-")
    chosen = find_task(kind, named) if kind in KINDS else None

    progress = open_progress(notify)
    round_ = next((round_ for _, round_ in open_rounds(progress)), None)
    if kind == "progress" or not (kind or round_):
        _store_goal(progress, day, hours)
        _show_progress(progress)
        if round_:
            print(f"Your {round_.kind} round is still open. Return to it with `shapes interview`.")
        return

    from shapes.cli.sitting import sit_round
    from shapes.practice.interview.session import Session

    session = Session(progress)
    if round_ is None:
        assert chosen is not None
        seed = random.randrange(10_000) if seed is None and kind != "placement" else seed or 0
        session.start(chosen, seed, minutes or chosen.minutes)
    elif not round_.is_running():
        print(f"Your last {round_.kind} round is over. Its debrief comes before any new round.")
    elif minutes or any(
        asked not in (None, has)
        for asked, has in ((kind, round_.kind), (named, round_.task), (seed, round_.seed))
    ):
        raise InputError(
            f"Your {round_.kind} round with seed {round_.seed} is still open. Return to it with "
            "`shapes interview`; there, f finishes it."
        )
    sit_round(session)


def _store_goal(progress: "ProgressStore", day: str | None, hours: float | None) -> None:
    from shapes.practice.progress import LEAST_HOURS, MOST_HOURS, Goal

    if hours is not None and not LEAST_HOURS <= hours <= MOST_HOURS:
        raise InputError(f"--hours is for one day, and must be from {LEAST_HOURS} to {MOST_HOURS}.")
    if day is not None:
        is_none = day.strip().lower() == "none"
        progress.set_goal(None if is_none else Goal(_parse_date(day), date.today()))
    if hours is not None:
        progress.set_hours(hours)


def _parse_date(text: str) -> date:
    """Year first only: 01/02/2027 is two different days."""
    try:
        return datetime.strptime(re.sub("[/.]", "-", text.strip()), "%Y-%m-%d").date()
    except ValueError:
        raise InputError(f"{text!r} is not a date of the form YYYY-MM-DD.") from None


def _show_progress(progress: "ProgressStore") -> None:
    from shapes.practice.catalogue import all_kata
    from shapes.practice.plan import make_plan
    from shapes.render.console import terminal
    from shapes.render.plan import plan_view

    plan = make_plan(all_kata(), progress.read(), date.today())
    terminal().print(plan_view(plan, in_workspace=progress.workspace is not None))
