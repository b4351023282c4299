"""Lays a report out as one HTML file, with Plotly's script inside it."""

import json
from datetime import date
from importlib.metadata import version
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from sbo.report.blocks import Headline, Section

# A sortable table shows so many rows at first, and so many more whenever it is scrolled to its end.
FIRST_ROWS = 500


def render(title: str, headline: Headline, sections: list[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sbo.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return templates.get_template("page.html").render(
        title=title,
        headline=headline,
        sections=sections,
        figures=[_layouts(section) for section in sections if section.plot],
        first_rows=FIRST_ROWS,
        plotly=get_plotlyjs(),
        version=version("pymoo-sbo"),
        today=date.today(),
    )


def _layouts(section: Section) -> list[dict[str, Any]]:
    assert section.plot
    layouts = section.layouts or {0: section.plot}
    return [{"width": width, **json.loads(figure.to_json())} for width, figure in layouts.items()]
