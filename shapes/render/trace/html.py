"""A trace as HTML that needs no script and no other file. Its style touches nothing outside it."""

import zlib
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from shapes.common.source import place_title
from shapes.common.units import plural
from shapes.render.axis_colours import axis_colours, names_in
from shapes.render.page import page
from shapes.render.trace import summary
from shapes.render.trace.outline import EVERYTHING, Group, Item, Options, Row, outline_of, rows_in
from shapes.render.trace.reasons import why_lines
from shapes.render.trace.stages import Stage
from shapes.tracer.results import Recording

if TYPE_CHECKING:
    from shapes.targets.running import TargetTrace

_MOST_ROWS_UNFOLDED = 60


def trace_html(recording: Recording, options: Options = EVERYTHING) -> str:
    """A fragment for a notebook or a page. It is light or dark as the page's color-scheme is."""
    return f"<style>{_style()}</style>\n{_trace(recording, options)}"


def report_page(traces: Sequence["TargetTrace"], options: Options = EVERYTHING) -> str:
    """A whole page with each trace under its title and inputs, side by side if there are two."""
    columns = "".join(_section(traced, options) for traced in traces)
    title = " | ".join(traced.title for traced in traces)
    return page(title, "shapes-page", f"<style>{_style()}</style>\n<main>\n{columns}</main>")


def axes_html(axes: str) -> str:
    """`axes`, such as `batch n_heads*d_head`, with each name in its colour."""
    return "".join(
        '<span style="color:light-dark({},{})">{}</span>'.format(*axis_colours(text), escape(text))
        if is_name
        else escape(text)
        for text, is_name in names_in(axes)
    )


def _style() -> str:
    return files(__package__).joinpath("trace.css").read_text(encoding="utf-8")


def _section(traced: "TargetTrace", options: Options) -> str:
    inputs = "".join(
        f"<dt>{escape(name)}</dt><dd>{axes_html(axes)}</dd>" for name, axes in traced.inputs.items()
    )
    notes = "".join(f'<div><span class="st-note">{escape(n)}</span></div>' for n in traced.notes)
    return (
        f'<section><div class="shapes-trace"><h1>{escape(traced.title)}</h1><dl>{inputs}</dl>'
        f"{notes}</div>\n{_trace(traced.recording, options)}</section>\n"
    )


def _trace(recording: Recording, options: Options) -> str:
    outline = outline_of(recording, options)
    listing = _Listing(recording, outline.items)
    closing = [escape(sentence) for sentence in summary.coverage_sentences(recording)]
    if recording.steps:
        sizes = _words(tuple(summary.sizes_sentence(recording).split()))
        legend = map(axes_html, summary.legend_sentences(recording))
        closing[:0] = [sizes, *legend, f"<b>{escape(summary.count_sentence(outline))}</b>"]
    closing += [f'<span class="st-note">{sentence}</span>' for sentence in _key(recording)]
    for text in why_lines(recording) if options.why else ():
        closing.append(
            f'<span class="st-note">{escape(text)}</span>' if text[0] == " " else escape(text)
        )
    ending = f'<div class="st-closing">{"".join(f"<div>{s}</div>" for s in closing)}</div>'
    # The last two classes keep MathJax away from dollar signs in the source.
    return (
        f'<div class="shapes-trace tex2jax_ignore mathjax_ignore">{listing.html()}\n{ending}</div>'
    )


def _key(recording: Recording) -> Iterator[str]:
    """What the marks mean, for those that are on the page."""
    if recording.findings:
        yield "<b>!</b> after a line number: a finding points at that line."
    if recording.coverage.guessed_axes:
        yield "<b>?</b> after an axis: a guess from its size, which may not hold at other sizes."
    if recording.coverage.unknown_axes:
        yield "<b>?</b> before a size: an axis of that size whose name is not known."


class _Listing:
    def __init__(self, recording: Recording, items: list[Item]) -> None:
        self._findings, self._items = recording.findings, items
        rows = [row for row, _ in rows_in(items)]
        self._is_overview = len(rows) > _MOST_ROWS_UNFOLDED
        # A finding stands under the first row that shows the likeliest of its lines.
        cited = sorted((which, i) for i, row in enumerate(rows) for which in row.findings)
        self._homes = {index: rows[i] for (index, _), i in reversed(cited)}
        # Several traces may share a page, so their anchors must differ.
        self._id = f"st{zlib.crc32(repr((items, self._findings)).encode(errors='replace')):x}"

    def html(self) -> str:
        parts = [self._summary()] if self._findings else []
        if self._is_overview:
            parts.append('<label class="st-unfold"><input type="checkbox"> Open everything</label>')
        parts += [self._item(item, is_top=True) for item in self._items]
        parts += [self._finding(i) for i in range(len(self._findings)) if i not in self._homes]
        return "\n".join(parts)

    def _summary(self) -> str:
        links = []
        for index, finding in enumerate(self._findings):
            places = [place_title(file, line) for file, line in finding.locations[:1]]
            links.append(
                f'<li class="st-{finding.severity}"><a href="#{self._id}-finding-{index}">'
                f"{escape(summary.finding_title(finding))}</a> "
                f'<span class="st-note">{escape("".join(places))}</span></li>'
            )
        return f'<ul class="st-summary">{"".join(links)}</ul>'

    def _finding(self, index: int) -> str:
        finding = self._findings[index]
        return (
            f'<div class="st-finding st-{finding.severity}" id="{self._id}-finding-{index}">'
            f"<b>{escape(summary.finding_title(finding))}</b>\n"
            f"{escape(summary.finding_message(finding))}</div>"
        )

    def _item(self, item: Item, is_top: bool = False) -> str:
        if isinstance(item, Group):
            return self._group(item, is_top)
        own = [self._finding(index) for index, row in self._homes.items() if row is item]
        return "\n".join([self._row(item), *reversed(own)])

    def _group(self, group: Group, is_top: bool) -> str:
        header = f"<b>{escape(group.title)}</b>"
        if group.repeats:
            header += f' <span class="st-repeats">{group.repeats}</span>'
        header += f' <span class="st-note">{escape(" · ".join(group.remarks))}</span>'
        anchor = f"{self._id}-call-{group.key}"
        if not group.items:
            link = "" if group.key is None else f' <a href="#{anchor}">show</a>'
            return f'<div class="st-above">{header}{link}</div>'
        rows = [row for row, _ in rows_in(group.items)]
        is_open = is_top or not self._is_overview or _holds_modules(group)
        is_open = is_open or any(row.findings for row in rows)
        size = f' <span class="st-note st-size">{plural(len(rows), "line")}</span>'
        body = "\n".join(map(self._item, group.items))
        identity = "" if group.key is None else f' id="{anchor}"'
        return (
            f'<details{" open" * is_open}><summary class="st-header">{header}{size}</summary>\n'
            f'<div class="st-body"{identity}>{body}</div></details>'
        )

    def _row(self, row: Row) -> str:
        classes = f"st-row st-is-{row.kind or 'call'}"
        classes += " st-flagged" * bool(row.findings) + " st-backward" * row.is_backward
        stages = "".join(_stage(stage, row.in_parts) for stage in row.stages)
        number = "" if row.is_backward else str(row.line)
        if row.findings:
            target = f"#{self._id}-finding-{row.findings[0][0]}"
            number = f'<a href="{target}" title="A finding points at this line">{number}!</a>'
        return (
            f'<div class="{classes}"><span class="st-line">{number}</span>'
            f'<span class="st-source">{_breakable(escape(row.source))}</span>'
            f'<div class="st-stages">{stages}</div></div>'
        )


def _holds_modules(group: Group) -> bool:
    inner = [item for item in group.items if isinstance(item, Group)]
    return any(item.module or _holds_modules(item) for item in inner)


def _stage(stage: Stage, with_label: bool) -> str:
    notes = [note for note in stage.notes if note != stage.hidden_copy]
    note = ": ".join(filter(None, [stage.label * with_label, "; ".join(notes)]))
    copy = f' <span class="st-note st-kind st-copy">{stage.hidden_copy}</span>'
    return (
        f'<span class="st-kind st-{stage.kind}">{stage.word}</span>'
        f"<div>{'<br>'.join(map(_words, stage.results))} "
        f'<span class="st-note">{escape(note)}</span>{copy if stage.hidden_copy else ""}</div>'
    )


def _breakable(source: str) -> str:
    return source.replace(").", ")<wbr>.").replace("(", "(<wbr>")


def _words(words: tuple[str, ...]) -> str:
    """Words with a space or in brackets, such as `3 of` and `(scalar)`, are not axes."""
    return " ".join(
        f'<span class="st-note">{escape(word)}</span>'
        if " " in word or word == "(scalar)"
        else f'<span class="st-axis">{axes_html(word)}</span>'
        for word in words
    )
