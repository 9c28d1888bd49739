"""What `shapes annotate` prints."""

import difflib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from shapes.comments.checking import Checked, Stale
from shapes.comments.writing import Change
from shapes.common.source import source_of
from shapes.common.units import plural
from shapes.render.console import printable, short_path

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def patch_of(changes: Sequence[Change]) -> bytes:
    """A diff that `git apply` and `patch -p1` take, whatever the encoding and line ends."""
    lines: list[bytes] = []
    for change in changes:
        name = os.fsencode(Path(short_path(Path(change.file))).as_posix())
        before, after = (text.splitlines(keepends=True) for text in (change.before, change.after))
        lines += difflib.diff_bytes(difflib.unified_diff, before, after, b"a/" + name, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def patch_view(changes: Sequence[Change]) -> Iterator[Text]:
    for line in patch_of(changes).splitlines():
        text = printable(line.decode(errors="replace").expandtabs(4))
        yield Text(text, _STYLES.get(text[:1], ""))


def added_sentence(changes: Sequence[Change], is_written: bool) -> str:
    if not changes:
        return "No comments to add."
    comments = plural(sum(change.added for change in changes), "comment")
    files = printable(", ".join(short_path(Path(change.file)) for change in changes))
    if is_written:
        return f"Added {comments} to {files}."
    return f"{comments} to add to {files}. Add --write to do so."


def stale_text(stale: Stale) -> str:
    file, line = stale.location
    lines = [f"{short_path(Path(file))}:{line}: stale shape {stale.written}: {stale.reason}."]
    lines.append(f"    {source_of(file).line(line).strip()}")
    if stale.seen is not None:
        names = [a.name if a.is_known and not a.is_guess else "?" for a in stale.seen]
        sizes = tuple(axis.size for axis in stale.seen)
        lines.append(f"    The tensor is {' '.join(names) or 'a scalar'}: {sizes}.")
    return "\n".join(map(printable, lines))


def checked_sentence(checked: Checked) -> str:
    count, stale = len(checked.true) + len(checked.stale), len(checked.stale)
    sentence = f"Checked {plural(count, 'line')} with a shape: {stale or 'none'} stale."
    if checked.unchecked:
        sentence += f" {len(checked.unchecked)} more did not run, or gave no tensor."
    return sentence
