"""Test error beside scikit-learn's Gaussian process, network and boosted trees; coverage; honesty of the CV error."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.models.contest import TABLES, gaussian_process, network, read_split, timed_fit, trees
from problems.responses import RESPONSES
from problems.simulators.responses import simulated
from sbo import DictionaryRegressor

GAUSSIAN_PROCESS_ROWS = 1300


def measure(X, y, T, truth, with_peers: bool) -> dict[str, float]:
    model = DictionaryRegressor(n_jobs=1)
    X, y, T, truth = X[np.isfinite(y)], y[np.isfinite(y)], T[np.isfinite(truth)], truth[np.isfinite(truth)]
    error, seconds = timed_fit(model, X, y, T, truth)
    mean, std = model.predict(T, return_std=True)
    row = {
        "error": error,
        "reported": model.cv_rmse_[0] / truth.std(),
        "cover": np.mean(np.abs(mean - truth) <= 1.96 * std),
        "seconds": seconds,
    }
    if with_peers:
        X, T = (pd.get_dummies(pd.DataFrame(rows), dtype=float) for rows in (X, T))
        peers = {"network": network(len(y)), "trees": trees(len(y))}
        if len(y) <= GAUSSIAN_PROCESS_ROWS:
            peers["process"] = gaussian_process(X.shape[1])
        errors = {name: timed_fit(peer, X, y, T, truth)[0] for name, peer in peers.items()}
        row |= errors | {"closer": np.clip(min(errors.values()) / error, 0.1, 10)}
    return row


def summarize(group: str, rows: list[dict[str, float]]) -> None:
    table = pd.DataFrame(rows)
    honest = (abs(table.reported / table.error - 1) <= 1 / 3).sum()
    line = f"{group}: median cover {table.cover.median():.3f}, CV error within a third on {honest} of {len(table)}"
    if "closer" in table:
        line += f", closer {np.exp(np.log(table.closer).mean()):.2f} (worst {table.closer.min():.2f})"
    print(f"{line}, median {table.seconds.median():.1f} s\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="measure the tables in this folder in place of the functions")
    parser.add_argument("--group", choices=["tuned", "untuned"], help="measure these simulators in their place")
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 60, 300])
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", nargs="+", help="names of functions or tables")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    responses, tests = (simulated(options.group), 300) if options.group else (RESPONSES, 2000)
    for size in [None] if options.data else options.rows:
        groups: dict[str, list] = {}
        for name in options.only or (TABLES if options.data else responses):
            split = (
                read_split(options.data, name) if options.data else responses[name].sample(size, options.seed, tests)
            )
            row = measure(*split, with_peers=not options.no_peers)
            print(f"{name:20}", *(f"{key} {value:<8.3g}" for key, value in row.items()), flush=True)
            group = "tables" if options.data else f"{size} rows, {'noisy' if responses[name].noise else 'exact'}"
            groups.setdefault(group, []).append(row)
        for group, rows in groups.items():
            summarize(group, rows)


if __name__ == "__main__":
    main()
