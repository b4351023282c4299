"""The default model with coarse rows, beside the true rows alone and SMT's multi-fidelity kriging."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.models.contest import judged, summary, timed_fit
from benchmarks.models.with_smt import best_peer, fidelity_peers
from problems.simulators.coarse import COARSE, coarse
from problems.simulators.responses import simulated
from sbo import DictionaryRegressor

COARSE_ROWS, NESTED_ROWS, FREE_ROWS, TESTS = 100, 10, 25, 200


def _results(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return X[np.isfinite(y)], y[np.isfinite(y)]


def cases(group: str, seed: int) -> Iterator[tuple]:
    """True runs at some of the coarse designs, and at others of their own."""
    for name, response in simulated(group).items():
        simulation, column = name.rsplit("_", 1)
        if simulation in COARSE:
            X, y, T, truth = response.sample(COARSE_ROWS, seed, TESTS)
            twin = coarse(simulation).function
            cheap = _results(X, np.array([twin(x.copy())[int(column)] for x in X]))
            free = response.sample(FREE_ROWS, seed + 1, 1)[:2]
            for layout, true in {"nested": (X[:NESTED_ROWS], y[:NESTED_ROWS]), "free": free}.items():
                yield f"{name} {layout}", *cheap, *_results(*true), *_results(T, truth)


def measure(cheap_X, cheap_y, X, y, T, truth, cache: Path | None) -> dict[str, float]:
    def with_coarse(values: np.ndarray) -> dict[str, float]:
        labels = np.repeat(["coarse", "fine"], [len(values), len(y)])
        return judged(DictionaryRegressor(n_jobs=1), np.r_[cheap_X, X], np.r_[values, y], T, truth, fidelity=labels)

    row, alone = with_coarse(cheap_y), timed_fit(DictionaryRegressor(n_jobs=1), X, y, T, truth)[0]
    error, seconds, _ = best_peer(fidelity_peers(), (cheap_X, cheap_y, X, y), T, truth, cache)
    U = (cheap_X - cheap_X.min(axis=0)) / np.ptp(cheap_X, axis=0)
    other = cheap_y.mean() + cheap_y.std() * np.sin(3 * U @ np.cos(2.0 * np.arange(U.shape[1])))
    spoiled = {"shuffled": np.random.default_rng(0).permutation(cheap_y), "unrelated": other}
    row |= {"alone": alone / row["error"], "closer": error / row["error"], "slower": row["seconds"] / seconds}
    return row | {name: with_coarse(values)["error"] / alone for name, values in spoiled.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["tuned", "untuned"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[7])
    parser.add_argument("--cache", type=Path, help="a folder that keeps SMT's results")
    options, rows = parser.parse_args(), []
    for name, *data in (case for seed in options.seeds for case in cases(options.group, seed)):
        rows.append(measure(*data, options.cache))
        print(f"{name:23}", *(f"{key} {value:<6.3g}" for key, value in rows[-1].items()), flush=True)
    print(summary(rows, ["closer", "slower", "alone", "stated", "shuffled", "unrelated"]))


if __name__ == "__main__":
    main()
