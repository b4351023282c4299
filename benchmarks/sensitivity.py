"""Sobol indices from a fitted model against the exact ones, and how often the intervals hold those.

python -m benchmarks.sensitivity [--seeds 5]
"""

import argparse

import numpy as np

import sbo
from problems.approximation import gsobol, ishigami


def ishigami_indices() -> np.ndarray:
    first, second, both = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    return np.array([[first, second, 0], [first + both, second, both]]) / (first + second + both)


def gsobol_indices() -> np.ndarray:
    parts = 1 / (3 * (1 + np.array([0, 1, 4.5, 9, 99, 99])) ** 2)
    product = np.prod(1 + parts)
    return np.array([parts, parts * product / (1 + parts)]) / (product - 1)


FUNCTIONS = {
    "ishigami": (ishigami, (-np.pi, np.pi), ishigami_indices()),
    "gsobol": (gsobol, (0, 1), gsobol_indices()),
}
# The function, the rows, and the noise as a share of the output's standard deviation.
CASES = [("ishigami", 300, 0), ("ishigami", 50, 0), ("ishigami", 150, 0.2), ("gsobol", 60, 0), ("gsobol", 150, 0.2)]


def trial(name: str, rows: int, noise: float, seed: int) -> tuple[float, float, float]:
    """The largest error, the share of intervals that hold the exact index, and their mean width."""
    function, bounds, exact = FUNCTIONS[name]
    random = np.random.default_rng(seed)
    X = random.uniform(*bounds, (rows, exact.shape[1]))
    y = function(X)
    model = sbo.DictionaryRegressor(n_jobs=1).fit(X, y + noise * y.std() * random.normal(size=rows))
    table = sbo.sensitivity(model, [bounds] * X.shape[1])
    index, low, high = (table[["first" + end, "total" + end]].to_numpy().T for end in ("", "_low", "_high"))
    return np.abs(index - exact).max(), ((low <= exact) & (exact <= high)).mean(), (high - low).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    print(f"{'function':10}{'rows':>6}{'noise':>7}{'median error':>14}{'worst error':>13}{'covered':>9}{'width':>7}")
    for name, rows, noise in CASES:
        errors, covered, widths = np.array([trial(name, rows, noise, seed) for seed in seeds]).T
        figures = f"{np.median(errors):14.3f}{errors.max():13.3f}{covered.mean():9.0%}{widths.mean():7.3f}"
        print(f"{name:10}{rows:6}{noise:7.0%}{figures}", flush=True)


if __name__ == "__main__":
    main()
