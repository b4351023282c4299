"""Whether the stated error and the intervals are those of a new design, on each kind of table that engineers make."""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import qmc

from benchmarks.compare.table import tabulate
from problems.responses import EXACT, Response
from problems.simulators.responses import simulated
from sbo import DictionaryRegressor

Function = Callable[[np.ndarray], np.ndarray]
REPLICATE_NOISE, OPTIMIZER_RUNS = 0.03, 80


def hypercube(rows: int, d: int, random: np.random.Generator) -> np.ndarray:
    return qmc.LatinHypercube(d, rng=random).random(rows)


def sweep(designs: int, loads: int, d: int, random: np.random.Generator) -> np.ndarray:
    return np.c_[hypercube(designs, d - 1, random).repeat(loads, axis=0), np.tile(np.linspace(0, 1, loads), designs)]


def grid(d: int) -> np.ndarray:
    return np.array(list(product(np.linspace(0, 1, {2: 5, 3: 4}.get(d, 3)), repeat=d)))


def one_at_a_time(d: int) -> np.ndarray:
    return 0.5 + np.kron(np.eye(d), np.linspace(-0.5, 0.5, 7)[:, None])


def optimizer_runs(function: Function, d: int, random: np.random.Generator) -> np.ndarray:
    """A small Latin hypercube, then COBYQA's steps from the best of it."""
    rows = list(hypercube(2 * d + 2, d, random))

    def recorded(u: np.ndarray) -> float:
        rows.append(u.copy())
        return function(u[None])[0]

    start, options = rows[np.nanargmin(function(np.array(rows)))], {"initial_tr_radius": 0.1}
    minimize(recorded, start, method="COBYQA", bounds=[(0, 1)] * d, options=options | {"maxfev": OPTIMIZER_RUNS})
    return np.array(rows[:OPTIMIZER_RUNS])


KINDS: dict[str, Callable[[Function, int, np.random.Generator], np.ndarray]] = {
    "20 rows": lambda _, d, random: hypercube(20, d, random),
    "60 rows": lambda _, d, random: hypercube(60, d, random),
    "10 designs at 8 loads": lambda _, d, random: sweep(10, 8, d, random),
    "25 designs, 3 noisy replicates": lambda _, d, random: hypercube(25, d, random).repeat(3, axis=0),
    "full grid": lambda _, d, random: grid(d),
    "one at a time": lambda _, d, random: one_at_a_time(d),
    "optimizer's runs": optimizer_runs,
}


def trial(response: Response, kind: str, seed: int, tests: int) -> dict[str, float]:
    """A grid varies up to four of the inputs."""
    random, (low, high) = np.random.default_rng(seed), np.transpose(response.bounds)
    varied = np.sort(random.permutation(len(low))[: 4 if kind == "full grid" else None])

    def designs(U: np.ndarray) -> np.ndarray:
        X = np.tile((low + high) / 2, (len(U), 1))
        X[:, varied] = low[varied] + U * (high - low)[varied]
        return X

    U = KINDS[kind](lambda U: response.formula(designs(U)), len(varied), random)
    X = designs(np.vstack([U, random.random((tests, len(varied)))]))
    y = response.formula(X)
    y += ("noisy" in kind) * REPLICATE_NOISE * np.nanstd(y) * random.standard_normal(len(y))
    train, test = (np.isfinite(y) & ((np.arange(len(y)) < len(U)) == first) for first in (True, False))
    model = DictionaryRegressor(n_jobs=1).fit(X[train][:, varied], y[train])
    T, truth = X[test][:, varied], y[test]
    error, (lower, upper) = np.sqrt(np.mean((model.predict(T) - truth) ** 2)), model.predict_interval(T)
    least, most = model.cv_interval_[0] * model.cv_rmse_[0] / (model.cv_error_[0] + 1e-300)
    return {
        "error": error / truth.std(),
        "ratio": model.cv_rmse_[0] / error,
        "inside": least <= error <= most,
        "above": error > most,
        "cover": np.mean((lower <= truth) & (truth <= upper)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--group", choices=["formulas", "tuned", "untuned"], default="formulas")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    responses, tests = (EXACT, 1000) if options.group == "formulas" else (simulated(options.group), 200)
    header = [
        "Table",
        "Fits",
        "Stated over true error: median",
        "10%",
        "90%",
        "True error above its range",
        "Inside it",
    ]
    print(tabulate([*header, "Mean cover", "Median", "Fits with cover under 88%", "Over 99%"], []))
    for kind in options.kinds:
        rows = [trial(one, kind, seed, tests) for one, seed in product(responses.values(), options.seeds)]
        # An exact law has no error to state.
        fits = pd.DataFrame(rows).query("1e-8 < error < inf")
        ratios = (f"{fits.ratio.quantile(share):.2f}" for share in (0.5, 0.1, 0.9))
        shares = fits.above, fits.inside, fits.cover, fits.cover.median(), fits.cover < 0.88, fits.cover > 0.99
        print(f"| {' | '.join([kind, str(len(fits)), *ratios, *(f'{np.mean(x):.0%}' for x in shares)])} |", flush=True)


if __name__ == "__main__":
    main()
