"""Reproduce Belyaev and Burnaev: methods 1 to 6 on ten functions, their Dolan-Moré profiles, and Table 1.

    python -m benchmarks.belyaev_burnaev --data FOLDER [--full] [--plot docs/images/profiles.svg]

FOLDER holds concrete_{train,test}.csv and ic_fault_{train,test}.csv.gz. Without it, Table 1 is left out.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

from problems.approximation import FUNCTIONS, Function, relative_error
from sbo import SigmoidRegressor

METHODS = {
    "1": {"split": "random", "start": "nguyen-widrow", "training": "joint"},
    "2": {"start": "nguyen-widrow", "training": "joint"},
    "3": {"split": "random", "training": "joint"},
    "4": {"training": "joint"},
    "5": {"split": "random", "start": "nguyen-widrow"},
    "6": {},
}
OTHER_RADIUS = {"6, p^(1/d)": {"radius": "inputs"}}
FIXED_START = "6, fixed start"
# Inputs, output, and the paper's errors for a linear fit, a quadratic fit, its baseline and its method.
TABLE_1 = {
    "concrete": (8, "strength", (0.6391, 0.485, 0.350, 0.320)),
    "ic_fault": (3, "y2", (0.698, 0.608, 0.132, 0.091)),
}


@dataclass(frozen=True)
class Protocol:
    dimensions: tuple[int, ...]
    samples: int
    starts: int
    most_rows: int
    max_steps: int
    size_each_sample: bool

    def model(self, size: int | None, options: dict, seed: int | None) -> SigmoidRegressor:
        """All methods stop as MATLAB's networks do, after six steps without a lower validation error."""
        return SigmoidRegressor(size, n_fits=1, **options, max_steps=self.max_steps, patience=6, random_state=seed)


REDUCED = Protocol((3, 5), samples=3, starts=5, most_rows=640, max_steps=200, size_each_sample=False)
FULL = Protocol(tuple(range(3, 11)), samples=10, starts=10, most_rows=10240, max_steps=1000, size_each_sample=True)


def rows_needed(function: Function, dimension: int, protocol: Protocol, test: tuple[np.ndarray, np.ndarray]) -> int:
    """Double the sample until the baseline's error is under 0.15, inside the paper's range of 0.01 to 0.2."""
    rows = 40
    while rows < protocol.most_rows:
        sample = function.sample(rows, dimension, np.random.default_rng(1000))
        if relative_error(protocol.model(None, METHODS["1"], 0).fit(*sample), *test) < 0.15:
            break
        rows *= 2
    return rows


def run_case(name: str, dimension: int, protocol: Protocol) -> list[dict]:
    """One record for each fit. Every method has the same samples and seeds, and a size of its own."""
    function = FUNCTIONS[name]
    test = function.sample(3000, dimension, np.random.default_rng(2000))
    rows = rows_needed(function, dimension, protocol, test)
    records, sizes = [], {}
    for sample in range(protocol.samples):
        X, y = function.sample(rows, dimension, np.random.default_rng(sample))
        for method, options in (METHODS | OTHER_RADIUS).items():
            if protocol.size_each_sample or sample == 0:
                sizes[method] = protocol.model(None, options, 0).fit(X, y).n_atoms_
            seeds = [1 + sample * protocol.starts + start for start in range(protocol.starts)]
            for seed in [*seeds, None] if method == "6" else seeds:
                began = time.process_time()
                model = protocol.model(sizes[method], options, seed).fit(X, y)
                record = {"case": f"{name} {dimension}", "rows": rows, "sample": sample, "atoms": sizes[method]}
                record |= {"method": method if seed else FIXED_START, "seconds": time.process_time() - began}
                records.append(record | {"error": relative_error(model, *test)})
    return records


def ratios_to_best(fits: pd.DataFrame, statistic: str) -> pd.DataFrame:
    """A row for each sample of each case: each method's statistic over the starts, divided by the least of them."""
    table = fits.pivot_table("error", ["case", "sample"], "method", statistic)[list(METHODS)]
    return table.div(table.min(axis=1), axis=0)


def print_profiles(fits: pd.DataFrame) -> None:
    print(fits.pivot_table("error", ["case", "rows"], "method", "median", sort=False).round(4).to_string())
    for statistic in ("median", "std"):
        ratios = ratios_to_best(fits, statistic)
        profile = pd.DataFrame({f"P({factor})": (ratios <= factor).mean() for factor in (1, 2, 4, 8)})
        print(f"\nProfile of the {statistic} of the errors")
        print(profile.assign(mean_ratio=gmean(ratios)).round(2).to_string())
        table = fits.pivot_table("error", ["case", "sample"], "method", statistic)
        for method in table.columns.difference(list(METHODS)):
            against = table[method] / table["6"]
            print(f"{method}: {gmean(against):.2f} times method 6, lower on {(against < 1).sum()} of {len(against)}")
    print(f"\nMean CPU seconds a fit\n{fits.groupby('method')['seconds'].mean().round(2).to_string()}")


def plot_profiles(fits: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, statistic, title in zip(panels, ("median", "std"), ("Median error", "Scatter"), strict=True):
        for method, ratios in ratios_to_best(fits, statistic).items():
            panel.ecdf(ratios, label=f"method {method}", linewidth=2.5 if method == "6" else 1.2)
        panel.set(title=title, xscale="log", xlim=(1, 30), xlabel="within this factor of the best method")
        panel.set_xticks([1, 2, 4, 8, 16], labels=["1", "2", "4", "8", "16"])
    panels[0].set_ylabel("share of problems")
    panels[0].legend(loc="lower right")
    figure.savefig(path)


def print_table_1(folder: Path) -> None:
    for name, (inputs, output, published) in TABLE_1.items():
        parts = (pd.read_csv(next(folder.glob(f"{name}_{part}.csv*"))) for part in ("train", "test"))
        train, test = ((part.iloc[:, :inputs], part[output]) for part in parts)
        models = {
            "linear": LinearRegression(),
            "quadratic": make_pipeline(StandardScaler(), PolynomialFeatures(2), LinearRegression()),
            "method 1": SigmoidRegressor(n_fits=1, **METHODS["1"]),
            "method 6": SigmoidRegressor(n_fits=1),
            "averaged": SigmoidRegressor(),
        }
        for (label, model), theirs in zip(models.items(), (*published, published[-1]), strict=True):
            began = time.process_time()
            error = relative_error(model.fit(*train), *test)
            cost = f"{getattr(model, 'n_atoms_', 0)} atoms, {time.process_time() - began:.0f} s"
            print(f"{name:9} {label:10} {error:.3f}  paper {theirs:.3f}  {cost}", flush=True)
        if name == "concrete":
            print_random_starts(models["method 6"].n_atoms_, models["averaged"].n_atoms_, train, test)


def print_random_starts(single: int, averaged: int, train: tuple, test: tuple) -> None:
    """How much of each figure is the luck of its starts, at the sizes that cross-validation chose."""
    for label, size, count in (("method 6", single, 1), ("averaged", averaged, None)):
        models = [SigmoidRegressor(size, n_fits=count, random_state=seed).fit(*train) for seed in range(20)]
        low, middle, high = np.quantile([relative_error(model, *test) for model in models], [0, 0.5, 1])
        print(f"  {label}, 20 seeds: median {middle:.3f}, from {low:.3f} to {high:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of Table 1's data")
    parser.add_argument("--full", action="store_true", help="3 to 10 inputs, 10 samples and 10 starts: days of CPU")
    parser.add_argument("--functions", nargs="*", choices=FUNCTIONS, default=list(FUNCTIONS), help="default: all")
    parser.add_argument("--plot", type=Path, help="draw the profiles in this file (needs matplotlib)")
    parser.add_argument("--fits", type=Path, help="write the result of every fit to this CSV file")
    arguments = parser.parse_args()
    protocol, records = FULL if arguments.full else REDUCED, []
    if arguments.data:
        print_table_1(arguments.data)
    for name in arguments.functions:
        for dimension in [FUNCTIONS[name].dimension] if FUNCTIONS[name].dimension else protocol.dimensions:
            records += run_case(name, dimension, protocol)
            print(f"{name} {dimension}: done, {time.process_time():.0f} s so far", flush=True)
    if records:
        fits = pd.DataFrame(records)
        if arguments.fits:
            fits.to_csv(arguments.fits, index=False)
        print_profiles(fits)
        if arguments.plot:
            plot_profiles(fits, arguments.plot)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
