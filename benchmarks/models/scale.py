"""Time and peak memory of fits with 78 inputs, and the working memory of long predictions. Needs Unix."""

import argparse
import resource
import sys
import time
import tracemalloc

import numpy as np

from benchmarks.models.contest import timed_fit
from sbo import DictionaryRegressor

INPUTS = 78


def sample(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A smooth function of six mixtures of all the inputs."""
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, INPUTS))
    a, b, c, d, e, f = (X @ np.random.default_rng(0).normal(0, (3 / INPUTS) ** 0.5, (INPUTS, 6))).T
    return X, np.sin(2 * a) * b + np.tanh(c * d) + np.hypot(e, f)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[16_000, 65_000, 130_000], help="in rising order")
    options = parser.parse_args()
    model = DictionaryRegressor(n_jobs=1)
    for rows in options.rows:
        error, seconds = timed_fit(model, *sample(rows, 1), *sample(2000, 2))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"fit {rows:>9,} rows: {seconds:5.1f} s, peak {peak:.0f} MB, error {error:.3g}", flush=True)
    for rows in (10_000, 1_000_000):
        T, started = sample(rows, 3)[0], time.process_time()
        tracemalloc.start()
        result = model.predict(T)
        working = (tracemalloc.get_traced_memory()[1] - result.nbytes) / 1e6
        tracemalloc.stop()
        print(f"predict {rows:>9,} rows: {time.process_time() - started:5.1f} s, {working:.1f} MB beside the result")


if __name__ == "__main__":
    main()
