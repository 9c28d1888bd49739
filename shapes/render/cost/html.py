"""Costs as HTML that needs no script and no other file. Its style touches nothing outside it."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

from shapes.common.errors import unknown_name
from shapes.common.units import format_share
from shapes.render.cost import wording
from shapes.render.cost.chart import share_chart
from shapes.render.cost.wording import QUANTITY, TITLES, Amount
from shapes.render.page import page
from shapes.render.trace.html import axes_html
from shapes.tracer.cost.formula import Formula
from shapes.tracer.cost.results import Costs, Measure


def cost_html(costs: Costs, against: str | None = None, heading: str = "") -> str:
    """A fragment. The chart is against the length, unless `against` names another size."""
    if against is not None and against not in costs.sizes:
        raise unknown_name("size in these formulas", against, costs.sizes)
    measures = wording.measures_of(costs)
    axis = against or next(iter([*costs.lengths, *costs.sizes]), None)
    charted = [m for m in measures if m in ("parameters", *wording.GROW_WITH_LENGTH)]
    colours: dict[str, str] = {}
    charts = [share_chart(costs, measure, axis, colours) for measure in charted] if axis else []
    conclusions = list(wording.conclusions(costs))
    if against and not any(charts):
        conclusions.append(f"There is no chart, since no share changes with {against}.")
    parts = [
        heading,
        *(
            _note(each) if each.endswith(".") else f'<p class="sc-code">{axes_html(each)}</p>'
            for each in wording.sizes_sentences(costs)
        ),
        *(f"<p>{escape(sentence)}</p>" for sentence in conclusions),
        f'<div class="sc-charts">{"".join(charts)}</div>',
        *(_section(costs, measure) for measure in measures),
        *map(_note, costs.notes),
    ]
    style = files(__package__).joinpath("cost.css").read_text(encoding="utf-8")
    body = "\n".join(parts)
    classes = "shapes-cost tex2jax_ignore mathjax_ignore"
    return f'<style>{style}</style>\n<div class="{classes}">{body}</div>'


def cost_page(costs: Costs, title: str, notes: Sequence[str], against: str | None) -> str:
    heading = f"<h1>{escape(title)}</h1>{''.join(map(_note, notes))}"
    return page(title, "shapes-cost-page", cost_html(costs, against, heading))


def _section(costs: Costs, measure: Measure) -> str:
    html = _total(TITLES[measure], measure, costs.total[measure], costs)
    parts, modules = wording.parts_of(costs, measure), wording.modules_of(costs, measure)
    html += "".join(_row(part, measure) for part in parts)
    if any(not row.is_part for row in costs.rows):
        rows = "".join(_row(module, measure) for module in modules)
        html += f"<details><summary>Every module</summary>{rows}</details>"
    if measure == "parameters" and costs.active_parameters is not None:
        html += _total("Active parameters", measure, costs.active_parameters, costs)
    return f"<section>{html}</section>"


def _total(title: str, measure: Measure, formula: Formula, costs: Costs) -> str:
    value = formula.value(costs.sizes)
    return (
        f'<div class="sc-total"><b>{title}: {QUANTITY[measure](value)}</b> '
        f'<span class="sc-note">{value:,}</span></div>'
        f'<div class="sc-code">{_formula(formula)}</div>'
    )


def _row(row: Amount, measure: Measure) -> str:
    return (
        f'<div class="sc-row"><span class="sc-share" style="--share:{row.share:.1%}">'
        f"{escape(format_share(row.share))}</span><span>{QUANTITY[measure](row.value)}</span>"
        f'<span class="sc-name" style="padding-left:{row.depth}ch">'
        f"{escape(row.name).replace('.', '<wbr>.')}</span>"
        f'<span class="sc-code">{_formula(row.formula)}</span></div>'
    )


def _formula(formula: Formula) -> str:
    return axes_html(formula.text).replace("*", "*<wbr>")


def _note(text: str) -> str:
    return f'<p class="sc-note">{escape(text)}</p>'
