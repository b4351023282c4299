"""A fit to measured data: the curves over each other, and an interval for each parameter."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from sbo.calibration.comparison import Comparison, titles
from sbo.calibration.findings import Calibration, Parameter
from sbo.report.blocks import Cell, Section, figure, table
from sbo.report.drawing import BLUE, GREY, ORANGE, Grid, Scale, label
from sbo.report.progress_plots import MOST_POINTS
from sbo.report.standing import Standing, evenly_spaced
from sbo.report.wording import listed, number, with_unit

MOST_DATA_SETS = 6
# Heights in pixels.
_CURVE, _RESIDUALS, _GAP, _AXIS = 270, 100, 14, 70


def section(calibration: Calibration, standing: Standing) -> Section:
    description, sets = standing.description, calibration.comparisons
    caption = f"The measured data and the simulation of run {standing.runs.ids[standing.focus]}."
    noises = [
        f"{number(noise, 3)} {_unit(one, standing)}".rstrip() + f" in {title}"
        for (title, noise), one in zip(calibration.noise.items(), sets, strict=False)
    ]
    caption += f" The noise is estimated at {listed(noises)}." * bool(noises)
    caption += " The points are thinned." * any(len(one.x) > MOST_POINTS for one in sets[:MOST_DATA_SETS])
    caption += f" The plots show {MOST_DATA_SETS} of the {len(sets)} data sets." * (len(sets) > MOST_DATA_SETS)
    note = "Each interval lets the other parameters vary. It holds near this fit; another may be as good elsewhere."
    note += " Discrete variables stay at their best values." * bool(description.space.discrete.any())
    rows = [_row(parameter, description.units) for parameter in calibration.parameters]
    header = ["Parameter", "Best run", "95% from", "to", ""]
    return Section(
        "Calibration",
        caption,
        overlay(calibration, standing),
        [table("", header, rows, note)] if rows else [],
        " ".join(calibration.warnings),
        [group.text for group in calibration.groups],
        narrow=True,
    )


def _row(parameter: Parameter, units: dict[str, str]) -> list[Cell]:
    """With enough digits to show the interval's width to two."""
    values = parameter.estimate, parameter.low, parameter.high
    size = max(map(abs, values)) / max(parameter.high - parameter.low, 1e-300)
    digits = int(np.clip(np.log10(max(size, 1)) + 3, 3, 10))
    name = Cell(with_unit(parameter.name, units.get(parameter.name, "")))
    return [name, *(figure(value, digits) for value in values), Cell(parameter.note, "quiet")]


def overlay(calibration: Calibration, standing: Standing) -> go.Figure:
    """For each data set, a panel of the curves and a lower one of the residuals."""
    sets, pitch = calibration.comparisons[:MOST_DATA_SETS], _CURVE + _GAP + _RESIDUALS + _AXIS
    # Rows of one pixel let the panels differ in height.
    grid = Grid(len(sets) * pitch - _AXIS, height=1, gaps=(0, 0))
    for index, (one, title) in enumerate(zip(sets, titles(calibration.comparisons), strict=False)):
        shown, top = evenly_spaced(np.arange(len(one.x)), MOST_POINTS), index * pitch
        across = Scale(one.x.min(), one.x.max(), _is_logarithmic(np.unique(one.x)))
        x_title = one.measurement.axis_name or "Position" * (one.measurement.x is None)
        y_title = label(with_unit(title, _unit(one, standing)), 36)
        grid.panel(top, 0, across.axis(margin=0.02) | {"showticklabels": False}, _titled(y_title), rows=_CURVE)
        marker = {"color": BLUE, "size": 6 if len(shown) < 300 else 3, "opacity": 0.75}
        points: dict[str, Any] = {"mode": "markers", "marker": marker, "hoverinfo": "x+y"}
        line = {"color": ORANGE, "width": 2}
        simulated = {"mode": "lines", "line": line} if len(one.x) > 1 else {"marker": {"color": ORANGE, "size": 10}}
        grid.draw(*_curve(one), "Simulated", hoverinfo="x+y", **simulated)
        grid.draw(one.x[shown], one.measured[shown], "Measured", **points)
        x_axis = across.axis(label(x_title), margin=0.02) | {"matches": grid.x_name}
        zero = {"zeroline": True, "zerolinecolor": GREY}
        grid.panel(top + _CURVE + _GAP, 0, x_axis, _titled("Residual") | zero, rows=_RESIDUALS)
        grid.draw(one.x[shown], one.residuals[shown], "Measured", **points)
    return grid.figure(left=56, right=10)


def _unit(one: Comparison, standing: Standing) -> str:
    """A response has one unit in every case."""
    units = standing.description.units
    return units.get(standing.description.in_cases(units).get(one.measurement.response, ""), "")


def _titled(text: str) -> dict[str, Any]:
    return {"title": {"text": text, "standoff": 8}}


def _is_logarithmic(x: np.ndarray) -> bool:
    """Whether the points crowd at the low end of a span of decades, as those of a frequency sweep do."""
    return bool(x[0] > 0 and x[-1] > 15 * x[0] and np.median(x) < x[-1] / 4)


def _curve(one: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The best run's curve, on its own steps if it has any, with a gap between the curves of an array."""
    x, y, series = one.x, one.simulated[0], one.series
    if one.curve:
        inside = (one.x.min() <= one.curve[0]) & (one.curve[0] <= one.x.max())
        x, y, series = one.curve[0][inside], one.curve[1][inside], np.zeros(inside.sum())
    if len(x) > MOST_POINTS:
        # The lowest and highest of each stretch, so that no peak is lost.
        parts = np.array_split(np.arange(len(x)), MOST_POINTS // 2)
        kept = np.unique([part[pick] for part in parts for pick in (y[part].argmin(), y[part].argmax())])
        x, y, series = x[kept], y[kept], series[kept]
    gaps = np.flatnonzero(np.diff(series)) + 1
    return np.insert(x.astype(float), gaps, np.nan), np.insert(y, gaps, np.nan)
