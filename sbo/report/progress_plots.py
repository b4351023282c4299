"""Figures of a study's own results: its convergence and its Pareto front."""

from itertools import combinations
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.stats import qmc

from sbo.report.drawing import BLUE, GREY, LIGHT_BLUE, ORANGE, RED, STAR, Grid, Scale, hover, label
from sbo.report.runs import Runs, thinned
from sbo.report.wording import with_unit

MOST_POINTS = 1500
MOST_OBJECTIVES = 6
INFEASIBLE = {"symbol": "circle-open", "color": GREY, "size": 7}


def convergence(runs: Runs) -> go.Figure:
    eligible = runs.usable & runs.records.admissible
    grid, x_axis = Grid(), {"title": {"text": "Run", "standoff": 8}, "range": [0, 1.02 * runs.ids.max() + 0.5]}
    if runs.has_front:
        curve = 100 * _hypervolume_shares(runs.history.F, eligible & runs.feasible, runs.best)
        scale = Scale(0, 100)
        grid.panel(0, 0, x_axis, scale.axis("Hypervolume, % of the final one"))
        _steps(grid, runs, curve, "Front so far")
    else:
        if runs.solved:
            output = runs.outputs[runs.objectives[0]]
            values, title = runs.raw[:, runs.objectives[0]], label(with_unit(output.name, output.unit), 45)
            eligible, better = eligible & runs.feasible, np.fmax if output.sense == "maximize" else np.fmin
        else:
            values, title, better = runs.history.violation, "Total violation of the constraints", np.fmin
        curve = better.accumulate(np.where(eligible, values, np.nan))
        scale = Scale.of(values[runs.usable], keep=values[runs.best])
        if (least := values[runs.usable].min()) > 0 and np.nanmax(curve) > 10 * np.nanmin(curve):
            scale = Scale(least, values[runs.usable].max(), log=True)
        grid.panel(0, 0, x_axis, scale.axis(title, margin=0.08))
        _points_on_scale(grid, runs, values, scale)
        _steps(grid, runs, curve, "Best so far" if runs.solved else "Least so far")
        _points(grid, runs, runs.best, runs.ids, values, runs.focus_name, STAR)
    failed = thinned(runs.failed, MOST_POINTS)
    floor = np.full(len(runs.ids), scale.at(-0.04))
    _points(grid, runs, failed, runs.ids, floor, "Failed", {"symbol": "x-thin", "line": {"color": RED, "width": 1.5}})
    return grid.figure()


def pareto(runs: Runs) -> go.Figure:
    """A panel for each pair of objectives, showing the front and what lies near it."""
    objectives = runs.objectives[:MOST_OBJECTIVES]
    size = len(objectives) - 1
    grid = Grid(size, size, height=max(700 // (size + 1), 150), gaps=(0.03, 22))
    axes = {}
    for index in objectives:
        output, front = runs.outputs[index], runs.raw[runs.best, index]
        near = runs.raw[runs.usable, index]
        if reach := 0.6 * np.ptp(front):
            near = near[(near >= front.min() - reach) & (near <= front.max() + reach)]
        title = f"{label(with_unit(output.name, output.unit), 50 if size < 3 else 20)}<br><i>{output.sense}</i>"
        axes[index] = Scale.of(near, keep=front).axis(title)
    dominated = runs.feasible.copy()
    dominated[runs.best] = False
    most = MOST_POINTS // size**2
    for (column, across), (row, up) in combinations(enumerate(objectives), 2):
        inner = {"title": {"text": ""}, "showticklabels": False}
        grid.panel(row - 1, column, axes[across] | (inner if row < size else {}), axes[up] | (inner if column else {}))
        x, y = runs.raw[:, across], runs.raw[:, up]
        _points(grid, runs, thinned(runs.usable & ~runs.feasible, most), x, y, "Infeasible", INFEASIBLE)
        _points(grid, runs, thinned(dominated, most), x, y, "Dominated", {"color": LIGHT_BLUE, "size": 7})
        _points(grid, runs, thinned(runs.best, 2 * most), x, y, "Pareto front", {"color": BLUE, "size": 9})
        _points(grid, runs, np.array([runs.focus]), x, y, runs.focus_name, STAR | {"size": 18})
    return grid.figure(bottom=76)


def _points(
    grid: Grid, runs: Runs, rows: np.ndarray, x: np.ndarray, y: np.ndarray, name: str, marker: dict[str, Any]
) -> None:
    texts = [hover(runs.summary(row)) for row in rows]
    grid.draw(x[rows], y[rows], name, mode="markers", marker=marker, hovertext=texts)


def _points_on_scale(grid: Grid, runs: Runs, values: np.ndarray, scale: Scale) -> None:
    """Values beyond the scale are drawn at its edge, as arrows."""
    shown = np.clip(values, scale.at(-0.03), scale.at(1.03))
    feasible = "Feasible" if runs.constraints else "Result"
    kinds = {"Infeasible": (~runs.feasible, INFEASIBLE), feasible: (runs.feasible, {"color": BLUE, "size": 7})}
    for name, (mask, marker) in kinds.items():
        mask = mask & runs.usable
        _points(grid, runs, thinned(mask & (values == shown), MOST_POINTS), runs.ids, shown, name, marker)
        for symbol, beyond in (("triangle-up", values > shown), ("triangle-down", values < shown)):
            arrow = marker | {"symbol": symbol + "-open" * (marker is INFEASIBLE), "size": 9}
            _points(grid, runs, thinned(mask & beyond, MOST_POINTS), runs.ids, shown, "Off the scale", arrow)


def _steps(grid: Grid, runs: Runs, curve: np.ndarray, name: str) -> None:
    corners = np.isfinite(curve) & (np.diff(curve, prepend=np.nan) != 0)
    corners[-1] = True
    rows = thinned(corners, MOST_POINTS)
    line = {"color": ORANGE, "width": 2.5, "shape": "hv"}
    grid.draw(runs.ids[rows], curve[rows], name, mode="lines", line=line, hoverinfo="x+y")


def _hypervolume_shares(F: np.ndarray, eligible: np.ndarray, front: np.ndarray) -> np.ndarray:
    """After each run, the share of the final hypervolume, with the reference point a tenth beyond the front.

    Counting the probe points that each run is the first to dominate gives the whole curve in any dimension.
    """
    ideal, width = F[front].min(axis=0), np.ptp(F[front], axis=0)
    width = np.where(width > 0, width, np.ptp(F[eligible], axis=0))
    probes = ideal + 1.1 * width * qmc.Sobol(F.shape[1], rng=0).random(2**13)
    gains = np.zeros(len(F))
    probes = probes[np.any([(F[row] <= probes).all(axis=1) for row in thinned(front, MOST_POINTS)], axis=0)]
    for row in np.flatnonzero(eligible & (ideal + 1.1 * width >= F).all(axis=1)):
        covered = (F[row] <= probes).all(axis=1)
        gains[row], probes = covered.sum(), probes[~covered]
    return gains.cumsum() / max(gains.sum(), 1)
