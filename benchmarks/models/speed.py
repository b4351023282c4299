"""CPU time of a fit beside SMT's kriging (pip install smt) and scikit-learn's network, and of a one-row prediction."""

import argparse
import time
import timeit
from pathlib import Path

from benchmarks.models.contest import Kriging, gaussian_process, network, read_split, timed_fit
from problems.responses import RESPONSES
from sbo import DictionaryRegressor


def report(case: str, name: str, model, split) -> None:
    error, seconds = timed_fit(model, *split)
    row = split[2][:1]
    one = timeit.timeit(lambda: model.predict(row), timer=time.process_time, number=300) / 300
    print(f"{case:16} {name:16} error {error:<8.3g} fit {seconds:5.1f} s   one row {1e6 * one:4.0f} µs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="time the two largest tables in this folder in place of 300 rows")
    parser.add_argument("--efforts", type=float, nargs="+", default=[0.25, 1])
    options = parser.parse_args()
    for case in ("kin40k", "airfoil_rans_cd") if options.data else ():
        split = read_split(options.data, case)
        split[0], split[2] = split[0].to_numpy(float), split[2].to_numpy(float)
        report(case, "network", network(len(split[1])), split)
        for effort in options.efforts:
            report(case, f"effort {effort:g}", DictionaryRegressor(effort, n_jobs=1), split)
    for case in () if options.data else ("branin", "hartmann3", "circuit"):
        split = RESPONSES[case].sample(300, 7)
        report(case, "kriging", Kriging(), split)
        report(case, "Gaussian process", gaussian_process(split[0].shape[1]), split)
        report(case, "default", DictionaryRegressor(), split)


if __name__ == "__main__":
    main()
