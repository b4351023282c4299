"""Figures of a model: how well it predicts, which inputs matter, and how the outputs change along each."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sbo.core.description import Output
from sbo.core.space import Variable
from sbo.report.drawing import BAND, BLUE, FORBIDDEN, GREY, LIGHT_BLUE, RED, SLATE, STAR, Grid, Scale, label
from sbo.report.surrogates import Surrogates
from sbo.report.wording import number, percent, setting, with_unit

MOST_INPUTS = 12
MOST_LEVELS = 12
_SLICES_ACROSS = 6
_PANELS_ACROSS = 3


def predicted(surrogates: Surrogates) -> go.Figure:
    model, across = surrogates.model, _across(len(surrogates.outputs), _PANELS_ACROSS)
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
    across = _across(len(surrogates.outputs), _PANELS_ACROSS)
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


def slices(surrogates: Surrogates, anchor_name: str) -> go.Figure:
    """A row for each output and a column for each input, repeated below if the inputs are many."""
    columns = surrogates.influential(MOST_INPUTS)
    across, outputs = _across(len(columns), _SLICES_ACROSS), surrogates.outputs
    sweeps = [_sweep(surrogates, column) for column in columns]
    at_anchor = surrogates.simulated
    if at_anchor is None:
        at_anchor = surrogates.predict(surrogates.anchor[None])[0][0]
    blocks = math.ceil(len(columns) / across)
    # Part of a row between the blocks makes room for the labels of the one above.
    height = 130 if len(outputs) > 2 else 190
    space = 80 / height
    grid = Grid(blocks * (len(outputs) + space) - space, max(across, 2), height, gaps=(0.018, 14))
    for row, (index, output) in enumerate(outputs.items()):
        means, stds = np.concatenate([[mean[:, index], std[:, index]] for _, mean, std in sweeps], axis=1)
        scale = _slice_scale(output, means, 1.96 * stds, at_anchor[index])
        y_axis = scale.axis(label(with_unit(output.name, output.unit), 20, lines=3)) | {"nticks": 5}
        for place, (column, (x, mean, std)) in enumerate(zip(columns, sweeps, strict=True)):
            block, position = divmod(place, across)
            variable, inner = surrogates.variables[column], {"title": {"text": ""}, "showticklabels": False}
            x_axis = _input_axis(variable, surrogates.units.get(variable.name, ""), x)
            grid.panel(
                block * (len(outputs) + space) + row,
                position,
                x_axis | (inner if row < len(outputs) - 1 else {}),
                y_axis | (inner if position else {}),
            )
            _draw_limits(grid, output, scale, x_axis)
            _draw_slice(grid, variable, x, mean[:, index], 1.96 * std[:, index], scale)
            star = {"mode": "markers", "marker": STAR | {"size": 13}, "cliponaxis": False}
            grid.draw([surrogates.anchor[column]], [at_anchor[index]], anchor_name, **star)
    return grid.figure(bottom=76)


def _across(count: int, most: int) -> int:
    """The number of columns that fills the fewest rows evenly."""
    return math.ceil(count / math.ceil(count / most))


def _title(output: Output) -> str:
    return f"<b>{label(with_unit(output.name, output.unit), 40, lines=1)}</b>"


def _stepped(variable: Variable) -> bool:
    return variable.kind == "choice" or (variable.kind != "real" and variable.upper - variable.lower < MOST_LEVELS)


def _sweep(surrogates: Surrogates, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    variable, anchor = surrogates.variables[column], surrogates.anchor
    if _stepped(variable):
        x = np.arange(variable.lower, variable.upper + 1)
    else:
        x = (np.geomspace if variable.log else np.linspace)(variable.lower, variable.upper, 61)
        x = np.union1d(x if variable.kind == "real" else x.round(), anchor[column])
    codes = np.tile(anchor, (len(x), 1))
    codes[:, column] = x
    return x, *surrogates.predict(codes)


def _slice_scale(output: Output, mean: np.ndarray, half: np.ndarray, at_anchor: float) -> Scale:
    """The means, as much of the bands as leaves them readable, and the limits that are near."""
    scale = Scale.of(mean, keep=(mean.min(), mean.max(), at_anchor))
    ends = [scale.low, scale.high, max((mean - half).min(), scale.at(-0.2)), min((mean + half).max(), scale.at(1.2))]
    ends += [end for end in (output.lower, output.upper) if end is not None and scale.at(-1) <= end <= scale.at(2)]
    return Scale(min(ends), max(ends), scale.log)


def _input_axis(variable: Variable, unit: str, x: np.ndarray) -> dict[str, Any]:
    title = label(with_unit(variable.name, unit), 22)
    if not _stepped(variable):
        return Scale(variable.lower, variable.upper, variable.log).axis(title, 0.03) | {"nticks": 5, "tickangle": 0}
    axis = Scale(x[0] - 0.5, x[-1] + 0.5).axis(title, margin=0)
    ticks = [label(setting(variable, code), 12, lines=1) for code in x]
    return axis | {"tickvals": x, "ticktext": ticks if len(x) <= MOST_LEVELS else [""] * len(x)}


def _draw_limits(grid: Grid, output: Output, scale: Scale, x_axis: dict[str, Any]) -> None:
    ends = 10 ** np.array(x_axis["range"]) if x_axis["type"] == "log" else x_axis["range"]
    for limit, edge in ((output.lower, scale.at(-0.06)), (output.upper, scale.at(1.06))):
        if limit is not None and not (scale.log and limit <= 0):
            grid.draw(ends, [limit, limit], "Limit", mode="lines", line={"color": RED, "width": 1, "dash": "dash"})
            if output.lower != output.upper:
                grid.shade(float(np.clip(limit, scale.at(-0.06), scale.at(1.06))), edge, FORBIDDEN)


def _draw_slice(
    grid: Grid, variable: Variable, x: np.ndarray, mean: np.ndarray, half: np.ndarray, scale: Scale
) -> None:
    texts = [
        f"{label(setting(variable, code, 4))}: {number(value, 5)}" + f" ± {number(width, 2)}" * bool(width)
        for code, value, width in zip(x, mean, half, strict=True)
    ]
    if _stepped(variable):
        whiskers = {"array": half, "color": LIGHT_BLUE, "thickness": 3, "width": 0}
        grid.draw(x, mean, mode="markers", marker={"color": BLUE, "size": 7}, error_y=whiskers, hovertext=texts)
        return
    if half.any():
        outline = np.clip(np.concatenate([mean + half, (mean - half)[::-1]]), scale.at(-1), scale.at(2))
        grid.draw(np.concatenate([x, x[::-1]]), outline, "95% band", mode="none", fill="toself", fillcolor=BAND)
    grid.draw(x, mean, "Prediction", mode="lines", line={"color": BLUE, "width": 2}, hovertext=texts)
