"""Figures of a study's own results: its convergence and its Pareto front."""

from itertools import combinations
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.stats import qmc

from sbo.report.drawing import BLUE, GREY, LIGHT_BLUE, ORANGE, RED, STAR, Grid, Scale, hover, label
from sbo.report.standing import Standing, evenly_spaced
from sbo.report.wording import with_unit

MOST_POINTS = 1500
MOST_OBJECTIVES = 6
INFEASIBLE = {"symbol": "circle-open", "color": GREY, "size": 7}
COARSE = {"symbol": "diamond", "color": LIGHT_BLUE, "size": 5}


def convergence(standing: Standing) -> go.Figure:
    eligible = standing.usable & standing.landscape.admissible
    grid, x_axis = Grid(), {"title": {"text": "Run", "standoff": 8}, "range": [0, 1.02 * standing.runs.ids.max() + 0.5]}
    if standing.has_front:
        curve = 100 * _hypervolume_shares(standing.runs.F, eligible & standing.feasible, standing.best)
        scale = Scale(0, 100)
        grid.panel(0, 0, x_axis, scale.axis("Hypervolume, % of the final one"))
        _steps(grid, standing, curve, "Front so far")
    else:
        if standing.solved:
            output = standing.outputs[standing.objectives[0]]
            values, title = (
                standing.runs.outputs[:, standing.objectives[0]],
                label(with_unit(output.name, output.unit), 45),
            )
            eligible, better = eligible & standing.feasible, np.fmax if output.sense == "maximize" else np.fmin
        else:
            values, title, better = standing.runs.violation, "Total violation of the constraints", np.fmin
        curve = better.accumulate(np.where(eligible, values, np.nan))
        scale = Scale.of(values[standing.usable], keep=values[standing.best])
        if (least := values[standing.usable].min()) > 0 and np.nanmax(curve) > 10 * np.nanmin(curve):
            scale = Scale(least, values[standing.usable].max(), log=True)
        grid.panel(0, 0, x_axis, scale.axis(title, margin=0.08))
        if standing.solved:
            _coarse_points(grid, standing, values, scale)
        _points_on_scale(grid, standing, values, scale)
        _steps(grid, standing, curve, "Best so far" if standing.solved else "Least so far")
        _points(grid, standing, standing.best, standing.runs.ids, values, standing.focus_name, STAR)
    failed = evenly_spaced(standing.runs.failed, MOST_POINTS)
    floor = np.full(len(standing.runs.ids), scale.at(-0.04))
    _points(
        grid,
        standing,
        failed,
        standing.runs.ids,
        floor,
        "Failed",
        {"symbol": "x-thin", "line": {"color": RED, "width": 1.5}},
    )
    return grid.figure()


def pareto(standing: Standing) -> go.Figure:
    """A panel for each pair of objectives, showing the front and what lies near it."""
    objectives = standing.objectives[:MOST_OBJECTIVES]
    size = len(objectives) - 1
    grid = Grid(size, size, height=max(700 // (size + 1), 150), gaps=(0.03, 22))
    axes = {}
    for index in objectives:
        output, front = standing.outputs[index], standing.runs.outputs[standing.best, index]
        near = standing.runs.outputs[standing.usable, index]
        if reach := 0.6 * np.ptp(front):
            near = near[(near >= front.min() - reach) & (near <= front.max() + reach)]
        title = f"{label(with_unit(output.name, output.unit), 50 if size < 3 else 20)}<br><i>{output.sense}</i>"
        axes[index] = Scale.of(near, keep=front).axis(title)
    dominated = standing.feasible.copy()
    dominated[standing.best] = False
    most = MOST_POINTS // size**2
    for (column, across), (row, up) in combinations(enumerate(objectives), 2):
        inner = {"title": {"text": ""}, "showticklabels": False}
        grid.panel(row - 1, column, axes[across] | (inner if row < size else {}), axes[up] | (inner if column else {}))
        x, y = standing.runs.outputs[:, across], standing.runs.outputs[:, up]
        _points(
            grid, standing, evenly_spaced(standing.usable & ~standing.feasible, most), x, y, "Infeasible", INFEASIBLE
        )
        _points(grid, standing, evenly_spaced(dominated, most), x, y, "Dominated", {"color": LIGHT_BLUE, "size": 7})
        _points(
            grid, standing, evenly_spaced(standing.best, 2 * most), x, y, "Pareto front", {"color": BLUE, "size": 9}
        )
        _points(grid, standing, np.array([standing.focus]), x, y, standing.focus_name, STAR | {"size": 18})
    return grid.figure(bottom=76)


def _points(
    grid: Grid, standing: Standing, rows: np.ndarray, x: np.ndarray, y: np.ndarray, name: str, marker: dict[str, Any]
) -> None:
    texts = [hover(standing.summary(row)) for row in rows]
    grid.draw(x[rows], y[rows], name, mode="markers", marker=marker, hovertext=texts)


def _coarse_points(grid: Grid, standing: Standing, values: np.ndarray, scale: Scale) -> None:
    """Those that lie on the scale, which the true runs set."""
    runs = standing.runs
    shown = (runs.states == "coarse") & (values >= scale.at(-0.03)) & (values <= scale.at(1.03))
    _points(grid, standing, evenly_spaced(shown, MOST_POINTS), runs.ids, values, "Coarse", COARSE)


def _points_on_scale(grid: Grid, standing: Standing, values: np.ndarray, scale: Scale) -> None:
    """Values beyond the scale are drawn at its edge, as arrows."""
    shown = np.clip(values, scale.at(-0.03), scale.at(1.03))
    feasible = "Feasible" if standing.constraints else "Result"
    kinds = {"Infeasible": (~standing.feasible, INFEASIBLE), feasible: (standing.feasible, {"color": BLUE, "size": 7})}
    for name, (mask, marker) in kinds.items():
        mask = mask & standing.usable
        _points(
            grid, standing, evenly_spaced(mask & (values == shown), MOST_POINTS), standing.runs.ids, shown, name, marker
        )
        for symbol, beyond in (("triangle-up", values > shown), ("triangle-down", values < shown)):
            arrow = marker | {"symbol": symbol + "-open" * (marker is INFEASIBLE), "size": 9}
            _points(
                grid,
                standing,
                evenly_spaced(mask & beyond, MOST_POINTS),
                standing.runs.ids,
                shown,
                "Off the scale",
                arrow,
            )


def _steps(grid: Grid, standing: Standing, curve: np.ndarray, name: str) -> None:
    corners = np.isfinite(curve) & (np.diff(curve, prepend=np.nan) != 0)
    corners[-1] = True
    rows = evenly_spaced(corners, MOST_POINTS)
    line = {"color": ORANGE, "width": 2.5, "shape": "hv"}
    grid.draw(standing.runs.ids[rows], curve[rows], name, mode="lines", line=line, hoverinfo="x+y")


def _hypervolume_shares(F: np.ndarray, eligible: np.ndarray, front: np.ndarray) -> np.ndarray:
    """After each run, the share of the final hypervolume, with the reference point a tenth beyond the front.

    Counting the probe points that each run is the first to dominate gives the whole curve in any dimension.
    """
    ideal, width = F[front].min(axis=0), np.ptp(F[front], axis=0)
    width = np.where(width > 0, width, np.ptp(F[eligible], axis=0))
    probes = ideal + 1.1 * width * qmc.Sobol(F.shape[1], rng=0).random(2**13)
    gains = np.zeros(len(F))
    probes = probes[np.any([(F[row] <= probes).all(axis=1) for row in evenly_spaced(front, MOST_POINTS)], axis=0)]
    for row in np.flatnonzero(eligible & (ideal + 1.1 * width >= F).all(axis=1)):
        covered = (F[row] <= probes).all(axis=1)
        gains[row], probes = covered.sum(), probes[~covered]
    return gains.cumsum() / max(gains.sum(), 1)
