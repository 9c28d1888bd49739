"""What `shapes.diff` and `shapes.probe` share: their inputs, and how a result is shown."""

import shutil
from collections.abc import Mapping, Sequence

from rich.console import RenderableType
from torch import Tensor

from shapes.common.errors import InputError
from shapes.render.console import plain_text
from shapes.render.diff.html import diff_html
from shapes.render.diff.terminal import diff_view
from shapes.render.diff.wording import Paragraph
from shapes.tracer.recorder import Recorder


class Explained:
    _paragraphs: list[Paragraph]  # worded at once, before the source is edited

    def __rich__(self) -> RenderableType:
        return diff_view(self._paragraphs)

    def __repr__(self) -> str:
        return plain_text(self.__rich__(), max(shutil.get_terminal_size().columns, 60))

    def _repr_html_(self) -> str:
        return diff_html(self._paragraphs)


def axes_by_position(
    inputs: Mapping[Tensor, str | Sequence[str]], sizes: Mapping[str, int] | None
) -> dict[int, str]:
    if not isinstance(inputs, Mapping):
        raise InputError('Pass the inputs as a dict, such as {x: "batch seq d_model"}.')
    Recorder(inputs, sizes)  # refuses names that do not fit
    texts = (
        text if isinstance(text, str) else " ".join(map(str, text)) for text in inputs.values()
    )
    return dict(enumerate(texts))
