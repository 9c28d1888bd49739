"""A comparison as text for a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shapes.experiments.diff.results import Order, Picture
from shapes.render.console import printable
from shapes.render.diff.wording import Block, Figure, Line, Paragraph, Prose

_STYLES = {"plain": "", "good": "green", "bad": "bold red", "quiet": "dim"}
_ORDER_WIDTH = 62


def diff_view(paragraphs: Sequence[Paragraph]) -> RenderableType:
    parts: list[RenderableType] = []
    for paragraph in paragraphs:
        parts += [Text(), *map(_block, paragraph)]
    return Group(*parts[1:])


def _block(block: Block) -> RenderableType:
    if isinstance(block, Prose):
        text = Text("\n".join(map(printable, block.text.split("\n"))), _STYLES[block.tone])
        return Padding(text, (0, 0, 0, 4), expand=False) if block.is_indented else text
    if isinstance(block, Line):
        table = Table.grid(padding=(0, 2))
        table.add_column(style="bold cyan", no_wrap=True)
        table.add_column(overflow="fold")
        table.add_row(Text(printable(block.place)), Text(printable(block.code)))
        return Padding(table, (0, 0, 0, 2), expand=False)
    if isinstance(block, Figure):
        return Padding(Text("\n".join(block.rows), no_wrap=True), (0, 0, 0, 2), expand=False)
    rows = _order_rows(block) if isinstance(block, Order) else _picture_rows(block)
    drawing = Text("\n".join(rows), no_wrap=True)
    legend = [Text(_legend(block))] if isinstance(block, Picture) else []
    return Padding(Group(drawing, *legend), (0, 0, 0, 6), expand=False)


def _order_rows(order: Order) -> Iterator[str]:
    width = len(str(max(order.reference)))
    shown = _ORDER_WIDTH // (width + 1)
    wrong = next(
        (i for i, (a, b) in enumerate(zip(order.mine, order.reference, strict=True)) if a != b), 0
    )
    start = 0 if wrong < shown - 2 else wrong - 2
    for who, numbers in (("yours ", order.mine), ("theirs", order.reference)):
        cells = [f"{'?' if n is None else n:>{width}}" for n in numbers[start : start + shown]]
        before, after = "... " * bool(start), " ..." * (start + shown < len(numbers))
        yield f"{who}  {before}{' '.join(cells)}{after}"


def _picture_rows(picture: Picture) -> Iterator[str]:
    down = picture.steps[0]
    width = len(str((len(picture.shares) - 1) * down)) if picture.rows else 0
    for number, row in enumerate(picture.shares):
        cells = " ".join("#" if share > 0.9 else "+" if share else "." for share in row)
        yield f"{number * down:>{width}} {cells}" if picture.rows else cells


def _legend(picture: Picture) -> str:
    is_mixed = any(0 < share <= 0.9 for row in picture.shares for share in row)
    return f"{axes_caption(picture)}. # wrong{', + partly' * is_mixed}"


def axes_caption(picture: Picture) -> str:
    parts = zip((picture.rows, picture.columns), ("down", "across"), picture.steps, strict=True)
    return ", ".join(
        f"{name} {way}" + f" ({step} to a cell)" * (step > 1) for name, way, step in parts if name
    )
