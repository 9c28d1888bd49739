import pytest

from shapes.common.errors import error_text


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (KeyError("mask"), "KeyError: 'mask'"),
        (AssertionError(), "AssertionError"),
        (SystemExit(3), "SystemExit: the code called sys.exit()."),
        (SystemExit("needs a GPU"), "SystemExit: needs a GPU"),
    ],
)
def test_an_error_keeps_what_it_says(error, text):
    assert error_text(error) == text
