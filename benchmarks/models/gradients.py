"""The default model with gradients, beside itself without them and the best of SMT's gradient-enhanced models."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.models.contest import judged, summary, timed_fit
from benchmarks.models.with_smt import best_peer, gradient_peers
from problems.simulators.cases import SIMULATIONS
from problems.simulators.gradients import differences
from problems.simulators.responses import simulated
from sbo import DictionaryRegressor

ENGINE_ROWS, TESTS = 845, 200


def engine(seed: int) -> Iterator[tuple]:
    """SMT's Boeing 777 engine: a grid of 1,056 rows, split at random."""
    from smt.examples.b777_engine.b777_engine import get_b777_engine

    X, Y, gradients, _ = get_b777_engine()
    known, new = np.split(np.random.default_rng(seed).permutation(len(X)), [ENGINE_ROWS])
    for rows in (known[:100], known):
        for k, name in enumerate(["thrust", "sfc"]):
            yield name, X[rows], Y[rows, k], gradients[rows, k], X[new], Y[new, k]


def simulators(group: str, sizes: list[int], seed: int) -> Iterator[tuple]:
    for name, response in simulated(group).items():
        simulation, column = name.rsplit("_", 1)
        exact = SIMULATIONS[simulation].make()
        for size in sizes:
            X, y, T, truth = response.sample(size, seed, TESTS)
            slopes = np.array([differences(exact, x)[int(column)] for x in X])
            # SMT takes no gaps.
            whole, known = np.isfinite(y) & np.isfinite(slopes).all(axis=1), np.isfinite(truth)
            yield name, X[whole], y[whole], slopes[whole], T[known], truth[known]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["engine", "tuned", "untuned"])
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 60])
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--cache", type=Path, help="a folder that keeps SMT's results")
    options, rows = parser.parse_args(), []
    cases = engine(options.seed) if options.group == "engine" else simulators(options.group, options.rows, options.seed)
    for name, X, y, slopes, T, truth in cases:
        row = judged(DictionaryRegressor(n_jobs=1), X, y, T, truth, gradients=slopes)
        alone = timed_fit(DictionaryRegressor(n_jobs=1), X, y, T, truth)[0]
        error, seconds, peer = best_peer(gradient_peers(*X.shape), (X, y, slopes), T, truth, options.cache)
        row |= {"alone": alone / row["error"], "closer": error / row["error"], "slower": row["seconds"] / seconds}
        print(f"{name:17} {X.shape!s:9}", *(f"{key} {value:<7.3g}" for key, value in row.items()), peer, flush=True)
        rows.append(row)
    print(summary(rows, ["closer", "slower", "alone", "stated"]))


if __name__ == "__main__":
    main()
