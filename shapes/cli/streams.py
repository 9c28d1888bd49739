"""The standard streams, made usable whatever state the caller left them in."""

import codecs
import io
import os
import sys
import unicodedata

# One column each, so that tables stay aligned.
_LOOKALIKES = dict(zip("★✓✗×÷·•…→←↑↓≈−–—“”‘’│─", "*+xx/.*~><^v~---\"\"''|-", strict=True))
_BY_NAME = {"BOX DRAWINGS": "+", "BLOCK": "#", "BLACK": "#", "SHADE": ":", "WHITE": "."}


def prepare_streams() -> None:
    """A closed stream becomes an empty one, and a sign that cannot be encoded a plain one."""
    codecs.register_error("lookalike", _lookalike)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # in this order, each takes the descriptor that is missing
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="replace" if mode == "r" else "lookalike")
    for name in ("COLUMNS", "LINES"):  # Rich would take 0 at its word, and print nothing
        size = os.environ.get(name, "")
        if not (size.isdecimal() and len(size) < 6 and int(size) > 0):
            os.environ.pop(name, None)


def notify(message: str) -> None:
    print(message, file=sys.stderr)


def _lookalike(error: UnicodeError) -> tuple[str, int]:
    """Letters have none: they are users' text, and an escape keeps them apart."""
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    name = unicodedata.name(sign, "") if unicodedata.category(sign).startswith("S") else ""
    drawn = (plain for word, plain in _BY_NAME.items() if word in name)
    escape = sign.encode("ascii", "backslashreplace").decode()
    return _LOOKALIKES.get(sign) or next(drawn, escape), error.start + 1
