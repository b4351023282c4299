"""Reproduce Arabas and Dydyński's Table 2, and try their construction as the start of the default ridge atoms.

    python -m benchmarks.arabas_dydynski --data FOLDER

FOLDER holds PROBEN1's building, hearta and heartac files. Without it, Table 2 is left out.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputRegressor
from threadpoolctl import threadpool_limits

from benchmarks.belyaev_burnaev import METHODS
from problems.approximation import FUNCTIONS
from sbo import IncrementalRegressor, SigmoidRegressor
from sbo.surrogate.fit.ridge import MIXED_SHAPES, first_dictionary, tune
from sbo.surrogate.model.warps import InputWarp
from sbo.surrogate.papers.incremental import grow

# The paper's test errors for its method (ICA) and for its network of five neurons.
TABLE_2 = {
    "building1": (1.15, 2.49),
    "building2": (0.58, 1.01),
    "building3": (0.71, 0.90),
    "hearta1": (3.67, 9.35),
    "hearta2": (3.56, 6.47),
    "hearta3": (3.48, 6.12),
    "heartac1": (10.66, 12.92),
    "heartac2": (8.15, 9.23),
    "heartac3": (8.04, 8.67),
}


def read_proben1(path: Path) -> tuple[np.ndarray, np.ndarray]:
    header = dict(line.split("=") for line in path.read_text().splitlines()[:7])
    inputs, outputs = np.hsplit(np.loadtxt(path, skiprows=7), [int(header["bool_in"]) + int(header["real_in"])])
    return inputs, outputs


def table_2_row(X: np.ndarray, Y: np.ndarray) -> dict[str, float]:
    """100 times the mean squared error on the second half of the rows, after a fit to the first."""
    half = (len(X) + 1) // 2
    networks = [SigmoidRegressor(5, n_fits=1, **METHODS["1"], random_state=seed) for seed in range(5)]
    runs = {
        "default": [IncrementalRegressor()],
        "published": [IncrementalRegressor(guard=False)],
        "network": [MultiOutputRegressor(network) for network in networks],
        "linear": [LinearRegression()],
    }
    return {
        name: 100 * np.mean([(model.fit(X[:half], Y[:half]).predict(X[half:]) - Y[half:]) ** 2 for model in models])
        for name, models in runs.items()
    }


def print_table_2(folder: Path) -> None:
    data = {name: read_proben1(folder / f"{name}.dt") for name in TABLE_2}
    plain = pd.DataFrame({name: table_2_row(X, Y) for name, (X, Y) in data.items()}).T
    paper = pd.DataFrame(TABLE_2, index=["paper ICA", "paper network"]).T
    by_range = plain.mul([np.ptp(Y) for _, Y in data.values()], axis=0)
    for title, ours in {"Equation (15), times the range of the outputs": by_range, "Without the range": plain}.items():
        print(f"{title}\n{paper.join(ours).round(2).to_string()}")
        print(f"At or below the paper's ICA: {ours.round(2).le(paper['paper ICA'], axis=0).sum().to_dict()}\n")


def compare_starts(name: str, rows: int, seed: int) -> list[dict]:
    """Tune one number of ridge atoms as the default model does, from its own start and from grown ones."""
    function, rng = FUNCTIONS[name], np.random.default_rng(seed)
    dimension = function.dimension or 5
    (X, y), (T, truth) = (function.sample(count, dimension, rng) for count in (rows, 2000))
    inputs, size = InputWarp.fit(X), min(rows, 160) // (dimension + 1)
    Z, t = inputs.forward(X), (y - y.mean()) / y.std()
    began = time.process_time()
    grown = grow(Z, t, size, guard=True)[0]
    growing = time.process_time() - began
    even = first_dictionary(size, dimension, MIXED_SHAPES)
    starts = {"default": even, "grown": grown, "grown, default shapes": replace(even, theta=grown.theta)}
    records = []
    for label, dictionary in starts.items():
        began = time.process_time() - (dictionary is not even) * growing
        residuals = tune(dictionary, Z, t, 40).predict(inputs.forward(T))[:, 0] * y.std() + y.mean() - truth
        error, seconds = np.sqrt(np.mean(residuals**2) / truth.var()), time.process_time() - began
        records.append({"case": f"{name} {rows} {seed}", "start": label, "error": error, "seconds": seconds})
    return records


def print_growth() -> None:
    cases = [(name, rows, seed) for name in FUNCTIONS for rows in (60, 300) for seed in range(3)]
    fits = pd.DataFrame([record for case in cases for record in compare_starts(*case)])
    errors, seconds = (fits.pivot_table(column, "case", "start") for column in ("error", "seconds"))
    for start in errors.columns.drop("default"):
        ratios, cost = errors[start] / errors["default"], seconds[start].sum() / seconds["default"].sum()
        print(f"{start}: error × {gmean(ratios):.2f}, lower on {(ratios < 1).sum()} of {len(cases)}, time × {cost:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of the PROBEN1 files")
    if folder := parser.parse_args().data:
        print_table_2(folder)
    print_growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
