"""`shapes drill`."""

import contextlib
import itertools
import json
import random
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapes.cli.streams import notify
from shapes.common.errors import InputError
from shapes.common.files import typed_path, write_atomically

if TYPE_CHECKING:
    from rich.console import Console

    from shapes.practice.drills.question import Mark, Question
    from shapes.practice.drills.schedule import Schedule
    from shapes.practice.progress import ProgressStore

MAX_COUNT = 10_000
JSON_COUNT = 10
DECK_COUNT = 200

_STOP = ("q", "quit", "exit", "stop")
_SHOW = ("?", "skip", "pass", "show", "help", "idk", "i don't know", "don't know")


def drill(
    count: Annotated[
        int | None,
        typer.Option(
            "--count", "-n", help="How many. Default: until you stop; 10 as JSON; 200 cards."
        ),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option(
            "--kind", metavar="KIND", help="Only this kind, such as shape or einsum. Repeatable."
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Ask a fixed list, whatever you have missed before.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the questions and answers without asking.")
    ] = False,
    anki: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write them as an Anki deck (.apkg) instead."),
    ] = None,
) -> None:
    """Answer quick questions on shapes, views, einsums and costs."""
    if count is not None and not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count must be between 1 and {MAX_COUNT:,}, not {count:,}.")
    if anki and as_json:
        raise InputError("Choose one of --anki and --json.")

    from shapes.practice.drills.schedule import Schedule
    from shapes.practice.progress import open_progress

    store = open_progress(notify)
    typed = [kind for item in kinds or () for kind in item.split(",")]
    chosen = [kind.strip().lower().replace("_", "-") for kind in typed]
    if seed is None:
        schedule = Schedule(random.getrandbits(64), chosen, store.read())
    else:
        schedule = Schedule(seed, chosen)

    if anki:
        _write_deck(typed_path(anki), schedule, count or DECK_COUNT)
        return
    if not as_json:
        _run_session(schedule, count, store)
        return
    listing = [
        {"kind": kind, "question": question.text, "answer": question.answer}
        for kind, question in itertools.islice(schedule, count or JSON_COUNT)
    ]
    print(json.dumps(listing, indent=2))


def _write_deck(file: Path, schedule: "Schedule", count: int) -> None:
    from shapes.common.units import plural
    from shapes.practice.drills.anki import anki_deck

    is_named_as_a_deck = file.suffix.lower() == ".apkg"
    if file.is_dir() or (file.exists() and not is_named_as_a_deck):
        raise InputError(f"{file} exists, and is no deck. Name a file such as drills.apkg.")
    deck, cards = anki_deck(itertools.islice(schedule, count))
    write_atomically(file, deck)
    advice = "Open it" if is_named_as_a_deck else "Give it the ending .apkg, and open it"
    print(f"Wrote {plural(cards, 'card')} to {file}. {advice} with Anki, AnkiDroid or AnkiMobile.")


def _run_session(schedule: "Schedule", count: int | None, store: "ProgressStore") -> None:
    from shapes.render.console import terminal
    from shapes.render.drill import INSTRUCTIONS, feedback_view, question_view, score_view

    _prepare_input()
    console = terminal()
    console.print(INSTRUCTIONS)
    results: list[tuple[str, bool]] = []
    try:
        for number, (kind, question) in enumerate(itertools.islice(schedule, count), start=1):
            console.print(question_view(number, count, kind, question))
            mark = _ask(question, console)
            right = mark is not None and mark.right
            results.append((kind, right))
            schedule.record(kind, right=right)
            store.record_drill(kind, right=right)
            console.print(feedback_view(question, mark))
    except EOFError:
        pass
    finally:  # Ctrl-C also gets its score
        console.print(score_view(results))


def _ask(question: "Question", console: "Console") -> "Mark | None":
    """None where the learner gives up. Raises EOFError where they stop."""
    from shapes.practice.drills.question import Unreadable

    while True:
        text = input("> ").strip()
        if not sys.stdin.isatty():
            console.print()  # no terminal echoed the line's end
        if text.lower() in _STOP:
            raise EOFError
        if text.lower() in _SHOW:
            return None
        if text:
            try:
                return question.marker(text)
            except Unreadable as advice:
                console.print(f"Not counted. {advice}", style="yellow")


def _prepare_input() -> None:
    if sys.stdin.isatty():
        with contextlib.suppress(ImportError):  # Windows has none, and edits lines by itself
            import readline  # noqa: F401 (importing it gives input() line editing and history)
