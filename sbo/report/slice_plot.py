"""How each output changes along each input. The layout is made for a width, so that every label has room."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import plotly.graph_objects as go

from sbo.core.description import Output
from sbo.core.variable import Variable
from sbo.report.drawing import BAND, BLUE, FORBIDDEN, LIGHT_BLUE, RED, STAR, Grid, Scale, label
from sbo.report.model_plots import MOST_INPUTS, even_columns
from sbo.report.surrogates import Surrogates
from sbo.report.ticks import LETTER, fitting_ticks
from sbo.report.wording import number, setting, with_unit

# The least widths, in pixels, of the layouts that a page holds: for a screen, a tablet and a phone.
WIDTHS = (1000, 620, 310)
MOST_LEVELS = 12
# In pixels.
_LEAST_PANEL, _GAP, _LEFT, _RIGHT, _HEADING, _LINE = 165, 24, 52, 12, 26, 16
_LONGEST_OPTION = 16
_FONT = {"size": 11}


class Slices:
    """A row for each output and a column for each input, repeated below if the inputs are many."""

    def __init__(self, surrogates: Surrogates, anchor_name: str) -> None:
        self.surrogates, self.anchor_name = surrogates, anchor_name
        active = np.flatnonzero(surrogates.active).tolist()
        columns = [column for column in surrogates.influential(MOST_INPUTS) if column in active] or active[:1] or [0]
        self.sweeps = {column: _sweep(surrogates, column) for column in columns}
        simulated = surrogates.simulated
        self.at_anchor = surrogates.predict(surrogates.anchor[None])[0][0] if simulated is None else simulated

    def figure(self, width: int = WIDTHS[0]) -> go.Figure:
        columns, outputs, inner = list(self.sweeps), self.surrogates.outputs, width - _LEFT - _RIGHT
        across = even_columns(len(columns), max((inner + _GAP) // (_LEAST_PANEL + _GAP), 2))
        places = max(across, 2 if width > WIDTHS[-1] else 1)
        room, height = (inner + _GAP) / places - _GAP, 120 if len(outputs) > 2 or width < WIDTHS[0] else 180
        axes = {column: self._input_axis(column, room) for column in columns}
        rows, top = [], 0
        for block in (columns[start : start + across] for start in range(0, len(columns), across)):
            for index in outputs:
                rows.append((top, index, block))
                top += height + (below := max(axes[column][1] for column in block)) + _HEADING
        grid = Grid((top - below - _HEADING) / height, places, height, gaps=(_GAP / inner, 0))
        for top, index, block in rows:
            name = label(with_unit(outputs[index].name, outputs[index].unit), int(inner / (LETTER + 1.5)), lines=1)
            y_axis = self._scales[index].axis() | {"nticks": 5, "tickfont": _FONT, "minexponent": 4}
            for place, column in enumerate(block):
                own = y_axis | {"showticklabels": not place}
                grid.panel(top / height, place, axes[column][0], own, f"<b>{name}</b>" * (not place))
                self._draw(grid, index, column, axes[column][0])
        # On a phone the legend takes several lines.
        return grid.figure(_HEADING, below + 4, _LEFT, _RIGHT, legend_lines=1 + 2 * (width < WIDTHS[1]))

    @cached_property
    def _scales(self) -> dict[int, Scale]:
        values = np.concatenate([sweep[1] for sweep in self.sweeps.values()], axis=1)
        return {
            index: _slice_scale(output, values[:, :, index], self.at_anchor[index])
            for index, output in self.surrogates.outputs.items()
        }

    def _draw(self, grid: Grid, index: int, column: int, x_axis: dict[str, Any]) -> None:
        surrogates, scale, (x, values) = self.surrogates, self._scales[index], self.sweeps[column]
        _draw_limits(grid, surrogates.outputs[index], scale, x_axis)
        _draw_slice(grid, surrogates.variables[column], x, values[:, :, index], scale)
        star = {"mode": "markers", "marker": STAR | {"size": 13}, "cliponaxis": False}
        grid.draw([surrogates.anchor[column]], [self.at_anchor[index]], self.anchor_name, **star)

    def _input_axis(self, column: int, room: float) -> tuple[dict[str, Any], int]:
        """An axis that is so many pixels long, and the height of its labels."""
        variable, x = self.surrogates.variables[column], self.sweeps[column][0]
        scale, margin = Scale(variable.lower, variable.upper, variable.log), 0.03
        if _stepped(variable):
            half = variable.spacing / 2
            scale, margin = Scale(x[0] - half, x[-1] + half, variable.log and x[0] >= 2 * half), 0
        if variable.kind in ("choice", "binary"):
            ticks, depth = _option_ticks([setting(variable, code) for code in x], room)
        else:
            length = room / (1 + 2 * margin)
            overhang = (room - length + _GAP) / 2 - 1
            ticks, depth = fitting_ticks(scale, length, overhang, variable.kind == "integer"), _LINE
        name = with_unit(variable.name, self.surrogates.units.get(variable.name, "")) + " (log)" * scale.log
        title = label(name, int((room + _GAP / 2) / LETTER), lines=3)
        axis = scale.axis(margin=margin) | {"tickangle": 0, "tickfont": _FONT} | ticks
        axis["title"] = {"text": title, "standoff": 4, "font": _FONT}
        return axis, depth + 12 + _LINE * (1 + title.count("<br>"))


def _option_ticks(options: list[str], room: float) -> tuple[dict[str, Any], int]:
    """Side by side if they fit, else upright. Too many for that show only on hover."""
    ticks, longest = {"tickvals": list(range(len(options)))}, max(map(len, options))
    if (longest + 0.5) * LETTER * len(options) <= room:
        return ticks | {"ticktext": [label(option, longest) for option in options]}, _LINE
    if len(options) * (_FONT["size"] + 1) > room:
        return ticks | {"ticktext": [""] * len(options)}, _LINE
    texts = [label(option, _LONGEST_OPTION, lines=1) for option in options]
    return ticks | {"ticktext": texts, "tickangle": -90}, math.ceil(min(longest, _LONGEST_OPTION) * LETTER)


def _stepped(variable: Variable) -> bool:
    return variable.kind == "choice" or (bool(variable.spacing) and variable.levels <= MOST_LEVELS)


def _sweep(surrogates: Surrogates, column: int) -> tuple[np.ndarray, np.ndarray]:
    variable, anchor = surrogates.variables[column], surrogates.anchor
    if _stepped(variable):
        x = variable.values
    else:
        x = (np.geomspace if variable.log else np.linspace)(variable.lower, variable.upper, 61)
        x = np.union1d(variable.nearest(x), anchor[column])
    codes = np.tile(anchor, (len(x), 1))
    codes[:, column] = x
    return x, surrogates.predict(codes)


def _slice_scale(output: Output, values: np.ndarray, at_anchor: float) -> Scale:
    """The means, as much of the bands as leaves them readable, and the limits that are near."""
    mean, low, high = values
    scale = Scale.of(mean, keep=(mean.min(), mean.max(), at_anchor))
    ends = [scale.low, scale.high, max(low.min(), scale.at(-0.2)), min(high.max(), scale.at(1.2))]
    ends += [end for end in (output.lower, output.upper) if end is not None and scale.at(-1) <= end <= scale.at(2)]
    return Scale(min(ends), max(ends), scale.log)


def _draw_limits(grid: Grid, output: Output, scale: Scale, x_axis: dict[str, Any]) -> None:
    ends = 10 ** np.array(x_axis["range"]) if x_axis["type"] == "log" else x_axis["range"]
    for limit, edge in ((output.lower, scale.at(-0.06)), (output.upper, scale.at(1.06))):
        if limit is not None and not (scale.log and limit <= 0):
            grid.draw(ends, [limit, limit], "Limit", mode="lines", line={"color": RED, "width": 1, "dash": "dash"})
            if output.lower != output.upper:
                grid.shade(float(np.clip(limit, scale.at(-0.06), scale.at(1.06))), edge, FORBIDDEN)


def _draw_slice(grid: Grid, variable: Variable, x: np.ndarray, values: np.ndarray, scale: Scale) -> None:
    mean, low, high = values
    texts = [
        f"{label(setting(variable, code, 4))}: {number(value, 5)}"
        + f" ({number(least)} to {number(most)})" * bool(most > least)
        for code, value, least, most in zip(x, *values, strict=True)
    ]
    if _stepped(variable):
        whiskers = {"array": high - mean, "arrayminus": mean - low, "color": LIGHT_BLUE, "thickness": 3, "width": 0}
        grid.draw(x, mean, mode="markers", marker={"color": BLUE, "size": 7}, error_y=whiskers, hovertext=texts)
        return
    if (high > low).any():
        outline = np.clip(np.concatenate([high, low[::-1]]), scale.at(-1), scale.at(2))
        grid.draw(np.concatenate([x, x[::-1]]), outline, "95% band", mode="none", fill="toself", fillcolor=BAND)
    grid.draw(x, mean, "Prediction", mode="lines", line={"color": BLUE, "width": 2}, hovertext=texts)
