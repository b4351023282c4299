"""Lays a report out as one HTML file, with Plotly's script inside it."""

import json
from datetime import date
from importlib.metadata import version

import jinja2
from plotly.offline import get_plotlyjs

from sbo.report.blocks import Headline, Section


def render(title: str, headline: Headline, sections: list[Section]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sbo.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("page.html").render(
        title=title,
        headline=headline,
        sections=sections,
        figures=[json.loads(section.plot.to_json()) for section in sections if section.plot],
        plotly=get_plotlyjs(),
        version=version("pymoo-sbo"),
        today=date.today(),
    )
