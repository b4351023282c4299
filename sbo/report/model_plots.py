"""Figures of a model: how well it predicts, and which inputs matter."""

import math

import numpy as np
import plotly.graph_objects as go

from sbo.core.description import Output
from sbo.report.drawing import BLUE, GREY, LIGHT_BLUE, SLATE, Grid, Scale, label
from sbo.report.surrogates import Surrogates
from sbo.report.wording import number, percent, with_unit

MOST_INPUTS = 12
_PANELS_ACROSS = 3


def predicted(surrogates: Surrogates) -> go.Figure:
    model, across = surrogates.model, even_columns(len(surrogates.outputs), _PANELS_ACROSS)
    grid = Grid(
        math.ceil(len(surrogates.outputs) / across),
        max(across, 2),
        330 if len(surrogates.outputs) < 3 else 250,
        gaps=(0.08, 104),
    )
    for place, (index, output) in enumerate(surrogates.outputs.items()):
        actual, estimate = model.validation_.actual[:, index], model.validation_.predicted[:, index]
        scale = Scale.of(actual, keep=(actual.min(), actual.max()))
        if not scale.log:
            scale = Scale(min(scale.low, estimate.min()), max(scale.high, estimate.max()))
        error = f"error {number(model.cv_rmse_[index], 2)}, or {percent(model.cv_error_[index])} of its spread"
        grid.panel(
            *divmod(place, across), scale.axis("Actual"), scale.axis("Predicted"), f"{_title(output)}<br>{error}"
        )
        ends = [scale.at(-0.06), scale.at(1.06)]
        grid.draw(ends, ends, mode="lines", line={"color": GREY, "width": 1, "dash": "dash"})
        marker = {"color": BLUE, "size": 7 if len(actual) < 300 else 4, "opacity": 0.6}
        template = "actual %{x:.6g}<br>predicted %{y:.6g}<extra></extra>"
        shown = np.clip(estimate, scale.at(-0.04), scale.at(1.04))
        grid.draw(actual, shown, mode="markers", marker=marker, hoverinfo="all", hovertemplate=template)
        if len(surrogates.outputs) == 1:
            _draw_errors(grid, output, estimate - actual)
    return grid.figure(top=44, bargap=0.08)


def _draw_errors(grid: Grid, output: Output, errors: np.ndarray) -> None:
    title = f"<br>95% of the errors are within ±{number(np.quantile(np.abs(errors), 0.95), 2)}"
    x_axis = {"title": {"text": label(with_unit("Predicted − actual", output.unit)), "standoff": 8}}
    grid.panel(0, 1, x_axis, {"title": {"text": "Count", "standoff": 8}}, title)
    counts, edges = np.histogram(errors, bins=min(max(len(errors) // 8, 9), 41))
    grid.draw((edges[:-1] + edges[1:]) / 2, counts, type="bar", marker={"color": LIGHT_BLUE}, hoverinfo="x+y")


def sensitivities(surrogates: Surrogates) -> go.Figure:
    """Inputs run down every panel in one order: by their total index on the first output."""
    totals = next(iter(surrogates.indices.values())).total.to_numpy()
    order = sorted(surrogates.influential(MOST_INPUTS), key=lambda column: -totals[column])
    names = [label(surrogates.variables[column].name, 30, lines=1) for column in order]
    across = even_columns(len(surrogates.outputs), _PANELS_ACROSS)
    grid = Grid(math.ceil(len(surrogates.outputs) / across), across, 30 * len(order) + 16, gaps=(0.04, 76))
    widest = max(0.1, *(table.total_high.max() for table in surrogates.indices.values()))
    x_axis = {"range": [0, 1.05 * widest], "tickformat": ".0%", "tickangle": 0, "nticks": 6}
    y_axis = {"tickvals": list(range(len(order))), "ticktext": names, "range": [len(order) - 0.4, -0.6]}
    for place, (index, output) in enumerate(surrogates.outputs.items()):
        row, column = divmod(place, across)
        ticks = {"showticklabels": column == 0, "showgrid": False, "ticklabelstandoff": 6}
        grid.panel(row, column, x_axis, y_axis | ticks, f"<b>{label(output.name, 40, lines=1)}</b>")
        table = surrogates.indices[index].iloc[order]
        bars = (("first", "Alone (first order)", BLUE, -0.19), ("total", "With interactions (total)", LIGHT_BLUE, 0.19))
        for kind, name, colour, shift in bars:
            value, low, high = (table[kind + end].to_numpy() for end in ("", "_low", "_high"))
            whiskers = {"array": high - value, "arrayminus": value - low, "color": SLATE, "thickness": 1, "width": 2}
            texts = [f"{n}: {v:.1%} ({a:.1%} to {b:.1%})" for n, v, a, b in zip(names, value, low, high, strict=True)]
            style = {"type": "bar", "orientation": "h", "width": 0.36, "marker": {"color": colour}}
            grid.draw(value, np.arange(len(order)) + shift, name, error_x=whiskers, hovertext=texts, **style)
    return grid.figure(top=30, bottom=30, barmode="overlay")


def even_columns(count: int, most: int) -> int:
    """The number of columns that fills the fewest rows evenly."""
    return math.ceil(count / math.ceil(count / most))


def _title(output: Output) -> str:
    return f"<b>{label(with_unit(output.name, output.unit), 40, lines=1)}</b>"
