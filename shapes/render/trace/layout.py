"""An outline set in columns, with plain string operations: `str(trace)` has to be quick.

Axes stand beside their statement where there is room, and under it where there is not. Lines
break between words and nothing is cut off.
"""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter, itemgetter

from shapes.render.trace import summary
from shapes.render.trace.outline import EVERYTHING, Group, Item, Options, Row, outline_of, rows_in
from shapes.render.trace.reasons import why_lines
from shapes.render.trace.stages import Stage
from shapes.tracer.results import Recording

Span = tuple[str, str]  # text, and what it is: "axes", "note", "title", a kind, ...
Line = list[Span]

ASCII = str.maketrans("│┌─×·…←", "|+-x-~<")

_KIND = len("math  ")
_HANG = 4  # the indent of a statement's later lines
_NARROWEST = 32  # deeper calls are not indented if that would leave less
_USUAL_AXES = 31  # room for "batch n_kv_heads seq(q) seq(k)"
_USUAL_NOTES = 30

_flops_of, _text_of = attrgetter("flops"), itemgetter(0)


def trace_text(recording: Recording, options: Options = EVERYTHING, width: int = 80) -> str:
    lines = trace_lines(recording, options, width)
    return "\n".join(["".join(map(_text_of, line)) for line in lines])


def trace_lines(recording: Recording, options: Options, width: int) -> list[Line]:
    outline = outline_of(recording, options)
    lines = _Page(outline.items, width).lines if outline.items else []
    for finding in recording.findings:
        lines += [[], [(summary.finding_title(finding), finding.severity)]]
        for text in summary.finding_message(finding).splitlines():
            lines += prose(text, "", width)
    lines.append([])
    if recording.steps:
        lines += prose(summary.sizes_sentence(recording), "axes", width) if recording.sizes else []
        for sentence in summary.legend_sentences(recording):
            lines += prose(sentence, "axes", width)
        lines += prose(summary.count_sentence(outline), "title", width)
    for sentence in summary.coverage_sentences(recording):
        lines += prose(sentence, "", width)
    if recording.coverage.guessed_axes:
        lines += prose(summary.GUESS_KEY, "note", width)
    for text in ["", *why_lines(recording)] if options.why else ():
        lines += prose(text, "note" if text.startswith(" ") else "", width)
    return lines if lines[0] else lines[1:]


def prose(text: str, role: str, width: int) -> list[Line]:
    if len(text) <= width:
        return [[(text, role)]]
    indent = " " * (len(text) - len(text.lstrip()))
    parts = textwrap.wrap(
        text, width, subsequent_indent=indent * 2, break_long_words=False, break_on_hyphens=False
    )
    return [[(part, role)] for part in parts]


class _Page:
    def __init__(self, items: list[Item], width: int) -> None:
        self.lines: list[Line] = []
        self._width = width
        rows = list(rows_in(items, -1))
        self._digits = len(str(max([row.line for row, _ in rows], default=0)))
        self._blank = " " * (self._digits + 2)
        self._place_columns([(row, depth) for row, depth in rows if row.stages and row.source])
        for item in items:
            if self.lines:
                self.lines.append([])
            if isinstance(item, Group):
                self._header(item, "", "")
                self._items(item.items, "")
            else:
                self._row(item, "")

    def _place_columns(self, rows: list[tuple[Row, int]]) -> None:
        """One column for the kinds and one for the notes, so that the eye can run down them."""
        sources = sorted([2 * depth + len(row.source) for row, depth in rows]) or [0]
        axes = sorted([len(" ".join(row.stages[-1].results[0])) for row, _ in rows]) or [0]
        usual_axes = axes[len(axes) * 9 // 10]
        room = self._width - _KIND - max(usual_axes, min(axes[-1], _USUAL_AXES))
        wanted = len(self._blank) + sources[-1] + 2
        if wanted + _USUAL_NOTES > room:  # then a few long statements must not set the column
            wanted = max(room - _USUAL_NOTES, wanted - sources[-1] + sources[len(rows) * 9 // 10])
        self._kinds_at = min(wanted, room)
        self._axes_width = usual_axes + 2

    def _items(self, items: list[Item], guides: str) -> None:
        for item in items:
            if isinstance(item, Row):
                self._row(item, guides)
                continue
            self._header(item, self._blank + guides, "┌ " if item.items else "─ ")
            has_room = self._width - len(self._blank + guides) > max(_NARROWEST, self._width // 2)
            self._items(item.items, guides + "│ " if has_room else guides)

    def _header(self, group: Group, margin: str, corner: str) -> None:
        line = [(margin + corner, "guide"), (group.title, "title")]
        used = len(margin) + len(corner) + len(group.title)
        parts = [(" ", group.repeats, "repeats")] if group.repeats else []
        for gap, text, role in parts + [(" · ", remark, "note") for remark in group.remarks]:
            if used + len(gap) + len(text) > self._width:
                self.lines.append(line)
                line, gap = [(margin + ("│ " if corner == "┌ " else "  "), "guide")], ""
                used = len(margin) + 2
            line.append((gap + text, role))
            used += len(gap) + len(text)
        self.lines.append(line)

    def _row(self, row: Row, guides: str) -> None:
        margin = self._blank + guides
        number = ("" if row.is_backward else str(row.line)).rjust(self._digits)
        is_matmul = any(map(_flops_of, row.stages))
        line = [(number + "  " + guides, "matmul" if is_matmul else "guide")]
        if row.findings:
            line = [(number + "!", "mistake"), (" " + guides, "guide")]
        role = "moving" if row.kind in ("view", "copy") else "source"
        text, room = row.source, self._width - len(margin)
        if len(text) > room:
            *earlier, text = _wrapped(text, max(room, 2 * _HANG))
            for part in earlier:
                self.lines.append([*line, (part, role)])
                line = [(margin, "guide")]
        line.append((text, role))
        used = len(margin) + len(text)
        if not row.stages:
            self.lines.append(line)
        for stage in row.stages:
            texts = list(map(" ".join, stage.results))
            widest = max(map(len, texts))
            at = max(min(self._kinds_at, self._width - _KIND - widest), len(margin) + 1)
            if row.in_parts:
                label = stage.label if len(stage.label) <= room else stage.label[: room - 1] + "…"
                if text and used + len(label) + 5 > at:
                    self.lines.append(line)
                    line, used = [(margin, "guide")], len(margin)
                line.append((label.rjust(at - used - 2), "note"))
                used += len(line[-1][0])
            self._stage(stage, texts, line, used, at, margin)
            line, used, text = [(margin, "guide")], len(margin), ""

    def _stage(
        self, stage: Stage, texts: list[str], line: Line, used: int, at: int, margin: str
    ) -> None:
        """Finish `line`, `used` wide so far, with the kind in column `at` and then `texts`."""
        lines, width = self.lines, self._width
        if used + 2 > at:
            lines.append(line)
            line, used = [(margin, "guide")], len(margin)
        line += [(" " * (at - used), ""), (stage.word + "  ", stage.kind)]
        at += _KIND
        under = margin.ljust(at)
        if len(texts[0]) > width - at or len(texts) > 1:
            texts = [text for words in stage.results for text in _packed(words, " ", width - at)]
        for text in texts[:-1]:
            lines.append([*line, (text, "axes")])
            line = [(under, "guide")]
        line.append((texts[-1], "axes"))
        lines.append(line)
        if not stage.notes:
            return
        notes, used = "; ".join(stage.notes), at + len(texts[-1])
        for start in (max(at + self._axes_width, used + 2), used + 2):
            if start + len(notes) <= width:
                line.append((" " * (start - used) + notes, "note"))
                return
        at = max(min(at, width - max(map(len, stage.notes))), len(margin) + 1)
        for text in _packed(stage.notes, "; ", width - at):
            for part in (
                (text,) if at + len(text) <= width else _packed(text.split(), " ", width - at)
            ):
                lines.append([(margin.ljust(at), "guide"), (part, "note")])


def _packed(words: Sequence[str], gap: str, room: int) -> list[str]:
    """As many words a line as fit. A word is never broken."""
    lines = [words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(gap) + len(word) <= room:
            lines[-1] += gap + word
        else:
            lines.append(word)
    return lines


@lru_cache(maxsize=4096)
def _wrapped(source: str, room: int) -> tuple[str, ...]:
    """Break a long statement where it is least deep in brackets, as a formatter would."""
    lines = []
    while len(source) > room:
        depth, best = 0, (len(source), -max(room, _HANG + 1))
        for i, character in enumerate(source[:room], start=1):
            depth += (character in "([{") - (character in ")]}")
            is_gap = source[i] == " " or character == "(" or source[i - 1 : i + 1] == ")."
            if is_gap and i > max(room // 3, _HANG) and source[i] != ")":
                best = min(best, (2 * depth - (character == ","), -i))
        lines.append(source[: -best[1]].rstrip())
        source = " " * _HANG + source[-best[1] :].lstrip()
    return (*lines, source)
