"""How far the predictions move when one row is added to 100, beside a network that starts at random each time."""

import argparse

import numpy as np

from benchmarks.models.contest import relative_error
from problems.responses import RESPONSES
from sbo import DictionaryRegressor, SigmoidRegressor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7)
    options = parser.parse_args()
    ratios = []
    for name, response in RESPONSES.items():
        X, y, T, truth = response.sample(101, options.seed)
        model = DictionaryRegressor(warm_start=True)
        warm = [model.fit(X[:rows], y[:rows]).predict(T) for rows in (100, 101)]
        cold = [warm[0], DictionaryRegressor().fit(X, y).predict(T)]
        random = [SigmoidRegressor(10, n_fits=1, random_state=n).fit(X[:n], y[:n]).predict(T) for n in (100, 101)]
        moves = [np.sqrt(np.mean((after - before) ** 2)) / truth.std() for before, after in (warm, cold, random)]
        errors = [relative_error(after, truth) for _, after in (warm, cold, random)]
        ratios.append([moves[0] / moves[2], moves[1] / moves[2], errors[0] / errors[2], errors[0] / errors[1]])
        print(f"{name:20} warm, cold, random: moves", *(f"{move:<8.2g}" for move in moves), end=" errors ")
        print(*(f"{error:<8.2g}" for error in errors), flush=True)
    labels = ["warm move / random", "cold move / random", "warm error / random", "warm error / cold"]
    for label, column in zip(labels, np.transpose(ratios), strict=True):
        print(f"{label}: median {np.median(column):.3g}, worst {column.max():.3g}")
    print(f"The warm move is within a tenth of the random one on {sum(r[0] <= 0.1 for r in ratios)} of {len(ratios)}.")


if __name__ == "__main__":
    main()
