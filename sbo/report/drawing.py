"""What all figures share: colours, safe labels, axes, and a grid of panels."""

import html
import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sbo.report.wording import number

BLUE, LIGHT_BLUE, ORANGE, RED, GREY, INK = "#1f63ad", "#9dc3e8", "#e8830c", "#c92a2a", "#98a2ad", "#1c2733"
SLATE = "#5d6975"
BAND, FORBIDDEN = "rgba(31, 99, 173, 0.17)", "rgba(201, 42, 42, 0.08)"
STAR = {"symbol": "star", "size": 15, "color": ORANGE, "line": {"color": "white", "width": 1}}

_AXIS = {
    "gridcolor": "#edf0f3",
    "linecolor": "#c5ccd3",
    "showline": True,
    "zeroline": False,
    "exponentformat": "e",
    "minexponent": 5,
}
_LAYOUT = {
    "template": {"layout": {"xaxis": _AXIS, "yaxis": _AXIS}},
    "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
}
_LEGEND_HEIGHT, _LEGEND_LINE = 34, 20


class _Wrapper(textwrap.TextWrapper):
    # A name may break after an underscore too.
    wordsep_simple_re = re.compile(r"(\s+|(?<=[_-])(?=\w))")


def label(text: str, width: int = 60, lines: int = 2) -> str:
    """Wrap a user's text, and keep Plotly from reading it as HTML, a %{template} or $TeX$."""
    wrapper = _Wrapper(width, max_lines=lines, placeholder="…", break_on_hyphens=False)
    wrapped = wrapper.wrap(text) if len(text) > width else [text]
    if wrapped == ["…"]:
        wrapped = [text[: width - 1] + "…"]
    return "<br>".join(html.escape(line, quote=False).replace("%", "&#37;").replace("$", "&#36;") for line in wrapped)


def hover(lines: Iterable[str]) -> str:
    return "<br>".join(label(line, lines=1) for line in lines)


@dataclass(frozen=True)
class Scale:
    """The visible part of an axis."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def of(cls, values: np.ndarray, keep: Iterable[float] = ()) -> "Scale":
        """Show all of `keep`, and `values` without their far outliers; logarithmic if they span decades."""
        values, kept = values[np.isfinite(values)], list(keep)
        low, high = min([values.min(), *kept]), max([values.max(), *kept])
        if low > 0 and high > 15 * low and np.median(values) < high / 5:
            return cls(low, high, log=True)
        first, last = np.quantile(values, [0.1, 0.9], method="nearest")
        reach = 3 * (max([last, *kept]) - min([first, *kept]))
        if reach:
            values = values[(values >= min([first, *kept]) - reach) & (values <= max([last, *kept]) + reach)]
        return cls(min([values.min(), *kept]), max([values.max(), *kept]))

    def position(self, values: Any) -> np.ndarray:
        """0 at the low end and 1 at the high end, which is also where values beyond them go."""
        inside = np.clip(values, self.low, self.high)
        low, high, inside = map(np.log10 if self.log else np.asarray, (self.low, self.high, inside))
        return (inside - low) / (high - low) if high > low else inside * 0 + 0.5

    def at(self, position: Any) -> Any:
        """The value at a position, which may lie beyond the ends."""
        if self.log:
            return self.low * (self.high / self.low) ** position
        if self.low == self.high:
            return self.low + (position - 0.5) * (0.2 * abs(self.low) or 2)
        return self.low + position * (self.high - self.low)

    def axis(self, title: str = "", margin: float = 0.06) -> dict[str, Any]:
        low, high = map(math.log10 if self.log else float, (self.at(-margin), self.at(1 + margin)))
        axis = {"range": [low, high], "title": {"text": title, "standoff": 8}}
        if not self.log or high - low < 1:
            return axis | {"type": "log" if self.log else "linear"}
        decades = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / 6))
        factors = (1, 2, 5) if high - low < 1.8 else (1, 3) if high - low < 2.8 else (1,)
        ticks = [factor * 10.0**power for power in decades for factor in factors]
        return axis | {"type": "log", "tickvals": ticks, "ticktext": list(map(number, ticks))}


class Grid:
    """Panels in rows and columns. Plotly's `make_subplots` takes seconds for the dozens that slices need."""

    def __init__(
        self, rows: float = 1, columns: int = 1, height: int = 340, gaps: tuple[float, int] = (0.08, 70)
    ) -> None:
        """`height` is that of one panel; `gaps` lie between columns, as a share of the width, and rows, in pixels."""
        self._columns, self._height, self._gaps = columns, height, gaps
        self._total = math.ceil(rows * (height + gaps[1]) - gaps[1])
        self._traces: list[dict[str, Any]] = []
        self._layout: dict[str, Any] = {"shapes": [], "annotations": []}
        self._panel, self._in_legend = 0, set[str]()

    def panel(
        self, row: float, column: int, x: dict[str, Any], y: dict[str, Any], title: str = "", rows: int = 1
    ) -> None:
        """Start a panel, so many `rows` high. What is drawn next goes in it."""
        self._panel += 1
        pitch = (1 + self._gaps[0]) / self._columns
        left, top = column * pitch, 1 - row * (self._height + self._gaps[1]) / self._total
        across, up = (
            [left, min(left + pitch - self._gaps[0], 1)],
            [max(top - rows * self._height / self._total, 0), top],
        )
        self._layout[self._name("xaxis")] = {"domain": across, "anchor": self._name("y")} | x
        self._layout[self._name("yaxis")] = {"domain": up, "anchor": self._name("x"), "automargin": column == 0} | y
        if title:
            place = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "align": "left"}
            self.note(left, top, title, yshift=4, **place)

    def draw(self, x: Any, y: Any, name: str = "", **style: Any) -> None:
        """Add a trace. Those of one name share an entry in the legend."""
        if len(x):
            legend = {"name": name, "legendgroup": name, "showlegend": bool(name) and name not in self._in_legend}
            self._in_legend.add(name)
            axes = {"xaxis": self._name("x"), "yaxis": self._name("y")}
            default = {"type": "scatter", "hoverinfo": "text" if "hovertext" in style else "skip"}
            self._traces.append({"x": x, "y": y} | axes | legend | default | style)

    def note(self, x: float, y: float, text: str, **style: Any) -> None:
        place = {"x": x, "y": y, "xref": self._name("x"), "yref": self._name("y")}
        self._layout["annotations"].append(place | {"text": text, "showarrow": False} | style)

    def shade(self, low: float, high: float, colour: str) -> None:
        """A band across the panel."""
        across = {"xref": f"{self._name('x')} domain", "x0": 0, "x1": 1, "yref": self._name("y"), "y0": low, "y1": high}
        self._layout["shapes"].append(across | {"fillcolor": colour, "line": {"width": 0}, "layer": "below"})

    def figure(
        self, top: int = 10, bottom: int = 56, left: int = 70, right: int = 20, legend_lines: int = 1, **layout: Any
    ) -> go.Figure:
        """The margins are in pixels."""
        legend = {"orientation": "h", "x": 0, "y": 1 + top / self._total, "yanchor": "bottom", "traceorder": "normal"}
        top += (_LEGEND_HEIGHT + _LEGEND_LINE * (legend_lines - 1)) * any(self._in_legend)
        frame = {"height": self._total + top + bottom, "margin": {"t": top, "b": bottom, "l": left, "r": right}}
        return go.Figure(self._traces, _LAYOUT | self._layout | frame | {"legend": legend, "showlegend": True} | layout)

    @property
    def x_name(self) -> str:
        """Plotly's name for the present panel's x axis."""
        return self._name("x")

    def _name(self, stem: str) -> str:
        return stem if self._panel == 1 else f"{stem}{self._panel}"
