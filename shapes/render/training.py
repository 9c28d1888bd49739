"""A training run in the terminal: its progress, then its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from shapes.charlm.report import notes
from shapes.charlm.settings import RECIPES
from shapes.charlm.training import OnStep, Training
from shapes.common.units import plural
from shapes.render.console import terminal

_STEPS_BETWEEN_UPDATES = 20


@contextmanager
def training_progress() -> Iterator[OnStep]:
    """A bar on standard error, if that is a terminal. It yields the `on_step` for `train`."""
    console = terminal(stderr=True)
    progress = Progress(
        TextColumn("Training"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    task = progress.add_task("", total=None)
    recent: list[float] = []

    def on_step(step: int, steps: int, loss: float) -> None:
        recent.append(loss)
        if step in (1, steps) or len(recent) == _STEPS_BETWEEN_UPDATES:
            mean = sum(recent) / len(recent)
            progress.update(task, completed=step, total=steps, description=f"loss {mean:.3f}")
            recent.clear()

    with progress:
        yield on_step


def training_view(training: Training) -> RenderableType:
    parts: list[RenderableType] = [_facts(training), Text(), _losses(training)]
    if remarks := notes(training):
        parts += [Text(), *(Text(remark, style="yellow") for remark in remarks)]
    return Group(*parts)


def saved_view(folder: Path) -> Text:
    names = ", ".join(sorted(path.name for path in folder.iterdir()))
    return Text.assemble("Saved in ", (str(folder), "bold"), f": {names}")


def _facts(training: Training) -> Table:
    settings, model, word_list = training.settings, training.model, training.word_list
    recipe = RECIPES[settings.recipe]
    rows = {
        "Words": f"{len(word_list.words):,} ({word_list.name})",
        "Model": (
            f"{model.parameters:,} parameters, in the {settings.spelling} spelling\n"
            f"vocab {len(model.characters) + 1}, context {settings.context}, "
            f"d_embed {settings.d_embed}, d_hidden {settings.d_hidden}"
        ),
        "Recipe": (
            f"{settings.recipe}: {plural(training.steps, 'step')} of {recipe.optimiser}, "
            f"batch {training.batch_size}, {'peak ' if recipe.scheduled else ''}"
            f"learning rate {training.learning_rate:g}"
        ),
    }
    if training.sweep:
        rate = training.sweep.rate_at_lowest_loss
        rows["Sweep"] = f"with a rising rate, train loss was lowest near {rate:.2g}"
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in rows.items():
        table.add_row(Text(name), Text(value))
    return table


def _losses(training: Training) -> Table:
    figures = (Column(title, justify="right") for title in ("examples", "loss"))
    table = Table("", *figures, box=None, pad_edge=False)
    for name, count, loss in zip(
        training.loss._fields, training.examples, training.loss, strict=True
    ):
        table.add_row(name, f"{count:,}", f"{loss:.4f}", style="bold" if name == "dev" else None)
    table.add_row("uniform guess", "", f"{training.uniform_loss:.4f}", style="dim")
    return table
