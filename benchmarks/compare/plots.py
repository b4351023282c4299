"""Convergence plots of stored runs: the median gap over seeds against the evaluations spent."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.compare.roster import OPTIMIZERS
from benchmarks.compare.runs import Run, median_curve, median_gap
from benchmarks.compare.table import floor_of
from problems.catalog import CASES

# The whole untuned group, won or lost.
HEADLINE = {
    "arm_throw": "Robot arm, MuJoCo",
    "blade_section": "Blade section, NeuralFoil",
    "cooling_fin": "Cooling fin, scikit-fem",
    "speaker_fit": "Loudspeaker, ngspice",
    "voltage_control": "Power grid, PYPOWER",
}
COLOURS = {
    "sbo": "#d11141",
    "egobox": "#0072b2",
    "optuna": "#009e73",
    "cobyqa": "#e69f00",
    "lq_cma": "#8c564b",
    "pymoo": "#999999",
    "gpsaf": "#56b4e9",
    "ssansga2": "#cc79a7",
    "dycors": "#5e3c99",
}
# Text stays text and ids repeat, so that a file is small and changes only with its data.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sbo", "font.size": 9, "font.sans-serif": ["Arial", "DejaVu Sans"]}
COLUMNS = 5


def draw_case(axes: Axes, case: str, runs: dict[str, list[Run]]) -> None:
    lowest = np.inf
    for name, colour in COLOURS.items():
        # A peer with two settings is shown by its better one.
        settings = [runs[setting] for setting in (name, f"{name}_alt") if setting in runs]
        if settings:
            curve = median_curve(min(settings, key=median_gap)).clip(floor_of(case))
            emphasis = {"linewidth": 2.4, "zorder": 3} if name == "sbo" else {"linewidth": 1.1}
            axes.plot(np.arange(1, len(curve) + 1), curve, color=colour, label=OPTIMIZERS[name].label, **emphasis)
            lowest = min(lowest, curve[-1])
    axes.set(yscale="log", xlim=(0, CASES[case].budget), xlabel="Evaluations")
    axes.set_ylim(bottom=min(lowest / 3, 1e3))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", left=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")


def draw_grid(stored: dict[str, dict[str, list[Run]]], titles: dict[str, str], path: Path) -> None:
    rows = -(-len(titles) // COLUMNS)
    figure = Figure(figsize=(11, 2.4 * rows + 0.4), layout="constrained")
    legend = {}
    for index, (case, title) in enumerate(titles.items()):
        axes = figure.add_subplot(rows, COLUMNS, index + 1, title=title)
        draw_case(axes, case, stored[case])
        axes.set_ylabel("Gap to the optimum" if index % COLUMNS == 0 else "")
        legend |= {line.get_label(): line for line in axes.lines}
    one_row = {"ncols": len(legend), "columnspacing": 1.2, "handlelength": 1.5, "frameon": False}
    figure.legend(legend.values(), legend, loc="outside lower center", **one_row)
    figure.savefig(path, metadata={"Date": None})


def draw(stored: dict[str, dict[str, list[Run]]], folder: Path) -> None:
    """Write convergence.svg, of every case without noise, and headline.svg if its cases are among them."""
    folder.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context(STYLE):
        draw_grid(stored, {case: case for case in stored if not CASES[case].noise}, folder / "convergence.svg")
        if HEADLINE.keys() <= stored.keys():
            draw_grid(stored, HEADLINE, folder / "headline.svg")
