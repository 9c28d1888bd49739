import pytest
from rich.console import Console

from shapes.render.console import heading

TITLE = "Implement round, part 1 of 3: Attention as a class"


@pytest.mark.parametrize("width", [30, len(TITLE) + 1, len(TITLE) + 2, 80])
def test_a_heading_is_never_cut_off(width):
    console = Console(width=width)
    with console.capture() as shown:
        console.print(heading(TITLE))
    assert TITLE in " ".join(shown.get().split())
