"""Parallel coordinates, drawn as plain lines.

Plotly's own `Parcoords` needs WebGL, which remote desktops and printers often lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sbo.core.description import Output
from sbo.core.variable import Variable
from sbo.report.drawing import BLUE, GREY, INK, LIGHT_BLUE, ORANGE, RED, Grid, Scale, hover, label
from sbo.report.standing import Standing, evenly_spaced
from sbo.report.surrogates import Surrogates
from sbo.report.wording import INACTIVE, number, setting, with_unit

MOST_VARIABLES = 16
MOST_LINES = 200
_MOST_TICKS = 10
# Below the axis, which runs from 0 to 1.
_INACTIVE_AT = -0.14


@dataclass(frozen=True)
class _Axis:
    title: str
    positions: np.ndarray
    ticks: dict[float, str]
    limits: Sequence[float] = ()


def parallel_runs(standing: Standing, columns: Sequence[int], shown: Sequence[int]) -> go.Figure:
    """`columns` and `shown` are the variables and the outputs to draw."""
    units = standing.description.units
    axes = [_input_axis(standing.variables[k], units, standing.runs.X[:, k], standing.counts[:, k]) for k in columns]
    values = np.where(standing.usable[:, None], standing.runs.outputs, np.nan)
    axes += [
        _output_axis(standing.outputs[k], values[:, k], standing.best) for k in shown if np.isfinite(values[:, k]).any()
    ]
    groups = [
        ("Infeasible", standing.usable & ~standing.feasible, GREY, 0.6),
        ("Failed", standing.runs.failed, RED, 0.5),
    ]
    if standing.has_front:
        front = np.isin(np.arange(len(standing.runs.ids)), standing.best)
        groups += [("Dominated", standing.feasible & ~front, LIGHT_BLUE, 0.9), ("Pareto front", front, BLUE, 0.7)]
    elif not standing.objectives:
        groups += [("Feasible" if standing.constraints else "Result", standing.feasible, BLUE, 0.7)]
    elif standing.solved:
        objective = standing.runs.F[:, 0]
        good = standing.feasible & (objective <= np.quantile(objective[standing.feasible], 0.25))
        rest = "Feasible" if standing.constraints else "Result"
        groups += [(rest, standing.feasible & ~good, LIGHT_BLUE, 0.9), ("Best quarter", good, BLUE, 0.8)]
    grid = _frame(axes)
    for name, mask, colour, opacity in groups:
        rows = evenly_spaced(mask, MOST_LINES)
        _lines(
            grid,
            axes,
            rows,
            [f"Run {run}" for run in standing.runs.ids[rows]],
            name,
            {"color": colour, "width": 1.2},
            opacity,
        )
    if len(standing.best):
        rows, texts = np.array([standing.focus]), [hover(standing.summary(standing.focus))]
        _lines(grid, axes, rows, texts, standing.focus_name, {"color": ORANGE, "width": 3}, opacity=1)
    return _finished(grid, axes)


def parallel_rows(surrogates: Surrogates) -> go.Figure:
    """The rows that a model was fitted on, coloured by the first output."""
    sample = surrogates.model.validation_
    columns = surrogates.influential(MOST_VARIABLES)
    axes = [_input_axis(surrogates.variables[column], surrogates.units, sample.codes[:, column]) for column in columns]
    axes += [_output_axis(output, sample.actual[:, index]) for index, output in surrogates.outputs.items()]
    index, output = next(iter(surrogates.outputs.items()))
    ranked = evenly_spaced(np.argsort(sample.actual[:, index], kind="stable"), 2 * MOST_LINES)
    lowest, middle, highest = np.split(ranked, [len(ranked) // 5, len(ranked) - len(ranked) // 5])
    grid, name = _frame(axes), label(output.name, 30, lines=1)
    groups = [("Between", middle, GREY), (f"Lowest fifth of {name}", lowest, BLUE), ("Highest fifth", highest, ORANGE)]
    for title, rows, colour in groups:
        texts = [f"{name} = {number(value, 6)}" for value in sample.actual[rows, index]]
        _lines(grid, axes, rows, texts, title, {"color": colour, "width": 1}, 0.3 if colour == GREY else 0.6)
    return _finished(grid, axes)


def _input_axis(variable: Variable, units: dict[str, str], codes: np.ndarray, active: Any = True) -> _Axis:
    low, high = codes.min(initial=variable.lower, where=active), codes.max(initial=variable.upper, where=active)
    scale = Scale(low, high, variable.log and bool(low > 0))
    every = variable.kind != "real" and high - low < _MOST_TICKS
    marks = np.arange(np.ceil(low), high + 0.5, variable.spacing) if every else (low, high)
    ticks = {float(scale.position(code)): setting(variable, code, 4) for code in marks}
    ticks |= {} if np.all(active) else {_INACTIVE_AT: INACTIVE}
    title = with_unit(variable.name, units.get(variable.name, "")) + " (log)" * scale.log
    return _Axis(title, np.where(active, scale.position(codes.clip(low, high)), _INACTIVE_AT), ticks)


def _output_axis(output: Output, values: np.ndarray, kept_rows: Any = slice(None)) -> _Axis:
    limits = [limit for limit in (output.lower, output.upper) if limit is not None]
    kept = values[kept_rows]
    scale = Scale.of(values, keep=[*kept[np.isfinite(kept)], *limits])
    ticks = {
        float(scale.position(scale.low)): "≤ " * int(np.nanmin(values) < scale.low) + number(scale.low),
        float(scale.position(scale.high)): "≥ " * int(np.nanmax(values) > scale.high) + number(scale.high),
    }
    title = with_unit(output.name, output.unit) + " (log)" * scale.log
    return _Axis(title, scale.position(values), ticks, scale.position(limits).tolist())


def _frame(axes: Sequence[_Axis]) -> Grid:
    room = max(100 // len(axes), 1)
    slanted = any(len(word) > room for axis in axes for word in axis.title.split())
    titles = [label(axis.title, 24, lines=1) if slanted else label(axis.title, room, lines=3) for axis in axes]
    ticks = {"tickvals": list(range(len(axes))), "ticktext": titles, "tickangle": 30 * slanted, "automargin": True}
    x_axis = {"range": [-0.4, len(axes) - 0.6], "showgrid": False, "showline": False, "fixedrange": True}
    grid = Grid(height=360)
    lowest = min(0, *(min(axis.ticks) for axis in axes))
    grid.panel(0, 0, x_axis | ticks, {"range": [lowest - 0.08, 1.08], "visible": False, "fixedrange": True})
    return grid


def _lines(
    grid: Grid,
    axes: Sequence[_Axis],
    rows: np.ndarray,
    texts: list[str],
    name: str,
    line: dict[str, Any],
    opacity: float,
) -> None:
    """One trace for all the rows, with a gap after each. The page's script relies on that to select whole lines."""
    y = np.column_stack([*(axis.positions[rows] for axis in axes), np.full(len(rows), np.nan)])
    x = np.tile(np.arange(y.shape[1]), len(rows))
    # Unseen markers are what Plotly lets a user select.
    style = {"mode": "lines+markers", "marker": {"size": 1, "color": line["color"]}, "line": line, "opacity": opacity}
    grid.draw(x.tolist(), y.ravel().round(4).tolist(), name, hovertext=np.repeat(texts, y.shape[1]).tolist(), **style)


def _finished(grid: Grid, axes: Sequence[_Axis]) -> go.Figure:
    for place, axis in enumerate(axes):
        grid.draw([place, place], [0, 1], mode="lines", line={"color": INK, "width": 1})
        limit = {"symbol": "line-ew", "size": 16, "line": {"color": RED, "width": 3}}
        grid.draw([place] * len(axis.limits), axis.limits, "Limit", mode="markers", marker=limit)
        for position, text in axis.ticks.items():
            style = {
                "yshift": {0.0: -11, 1.0: 11, _INACTIVE_AT: -11}.get(position, 0),
                "bgcolor": "rgba(255, 255, 255, 0.85)",
            }
            grid.note(place, position, label(text, 14, lines=1), font={"size": 11}, **style)
    return grid.figure(left=10, right=40, dragmode="select", meta={"axes": len(axes)})
