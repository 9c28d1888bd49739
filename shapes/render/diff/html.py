"""A comparison as HTML that needs no script and no other file."""

from collections.abc import Sequence
from html import escape

from shapes.experiments.diff.results import Order, Picture
from shapes.render.diff.terminal import axes_caption
from shapes.render.diff.wording import Block, Figure, Line, Paragraph, Prose
from shapes.render.page import page

_STYLE = """
.shapes-diff-page { color-scheme: light dark; background: light-dark(#fff, #16181d); }
.shapes-diff-page main { max-width: 56rem; margin: 1rem auto; }
[data-jp-theme-light="false"] .shapes-diff, .vscode-dark .shapes-diff, [theme="dark"] .shapes-diff,
[data-md-color-scheme="slate"] .shapes-diff { color-scheme: dark; }
.shapes-diff {
  --quiet: light-dark(#636a75, #9aa2af); --rule: light-dark(#dde1e7, #343a45);
  --bad: light-dark(#b3261e, #ff9189); --good: light-dark(#146c2e, #7fd796);
  --mono: 13px/1.55 ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
  padding: .4em 1em; font: 14px/1.55 system-ui, sans-serif; text-align: left;
  color: light-dark(#1c2026, #e3e6eb); background: light-dark(#fff, #16181d);
}
.shapes-diff h1 { font: 600 1.15rem system-ui, sans-serif; overflow-wrap: anywhere; }
.shapes-diff .sd-paragraph { margin: .9em 0; }
.shapes-diff .sd-prose { white-space: pre-wrap; overflow-wrap: anywhere; }
.shapes-diff .sd-indented { margin-left: 1.5em; }
.shapes-diff .sd-quiet { color: var(--quiet); }
.shapes-diff .sd-fixed-width { font: var(--mono); }
.shapes-diff .sd-prose.sd-bad { color: var(--bad); font-weight: 600; }
.shapes-diff .sd-prose.sd-good { color: var(--good); font-weight: 600; }
.shapes-diff .sd-line { display: flex; flex-wrap: wrap; column-gap: 2ch; margin: .3em 0;
  padding: .2em .8em; border-left: 3px solid var(--rule); font: var(--mono);
  overflow-wrap: anywhere; background: light-dark(#f5f6f8, #1f232a); }
.shapes-diff .sd-line.sd-bad { border-color: var(--bad); }
.shapes-diff .sd-line.sd-good { border-color: var(--good); }
.shapes-diff .sd-figure { margin: .4em 0 .6em 1.5em; overflow-x: auto; font: var(--mono); }
.shapes-diff .sd-grid { display: grid; gap: 2px; justify-content: start; text-align: center; }
.shapes-diff .sd-cell { width: 15px; height: 15px; align-self: center; }
.shapes-diff .sd-tick { padding-right: .6ch; color: var(--quiet); font-size: 11px;
  line-height: 15px; text-align: right; }
.shapes-diff .sd-number { padding: 0 .5ch; }
.shapes-diff .sd-number.sd-bad { color: var(--bad); font-weight: 700; }
"""


def diff_html(paragraphs: Sequence[Paragraph], heading: str = "") -> str:
    """A fragment for a notebook or a page. It is light or dark as the page's color-scheme is."""
    parts = [f'<div class="sd-paragraph">{"".join(map(_block, each))}</div>' for each in paragraphs]
    title = f"<h1>{escape(heading)}</h1>" if heading else ""
    return f'<style>{_STYLE}</style>\n<div class="shapes-diff">{title}{"".join(parts)}</div>'


def diff_page(paragraphs: Sequence[Paragraph], title: str) -> str:
    return page(title, "shapes-diff-page", f"<main>{diff_html(paragraphs, title)}</main>")


def _block(block: Block) -> str:
    if isinstance(block, Prose):
        kinds = f"sd-prose sd-{block.tone}" + " sd-indented" * block.is_indented
        kinds += " sd-fixed-width" * ("\n" in block.text)  # an explained error lines up its shapes
        return f'<div class="{kinds}">{escape(block.text)}</div>'
    if isinstance(block, Line):
        place, code = escape(block.place), escape(block.code)
        return f'<div class="sd-line sd-{block.tone}"><b>{place}</b><span>{code}</span></div>'
    if isinstance(block, Figure):
        return block.html
    return _order(block) if isinstance(block, Order) else _picture(block)


def _order(order: Order) -> str:
    cells = ['<span class="sd-quiet">yours</span>']
    for own, right in zip(order.mine, order.reference, strict=True):
        kinds = "sd-number" + " sd-bad" * (own != right)
        cells.append(f'<span class="{kinds}">{"?" if own is None else own}</span>')
    cells.append('<span class="sd-quiet">theirs</span>')
    cells += [f'<span class="sd-number">{number}</span>' for number in order.reference]
    return f'<div class="sd-figure">{_grid(cells, len(order.mine))}</div>'


def _picture(picture: Picture) -> str:
    cells = []
    for number, row in enumerate(picture.shares):
        tick = number * picture.steps[0] if picture.rows else ""
        cells.append(f'<span class="sd-tick">{tick}</span>')
        for share in row:
            strength = round(30 + 70 * share) if share else 0
            style = f"background:color-mix(in srgb, var(--bad) {strength}%, var(--rule))"
            cells.append(f'<span class="sd-cell" style="{style}" title="{share:.0%} wrong"></span>')
    caption = f'<div class="sd-quiet">{escape(axes_caption(picture))}. Red is wrong.</div>'
    return f'<div class="sd-figure">{_grid(cells, len(picture.shares[0]))}{caption}</div>'


def _grid(cells: list[str], columns: int) -> str:
    layout = f"grid-template-columns:repeat({columns + 1},auto)"
    return f'<div class="sd-grid" style="{layout}">{"".join(cells)}</div>'
