"""The airfoil: sbo beside pymoo's GA, which gets five times the evaluations."""

import argparse
from dataclasses import replace

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize

from benchmarks.compare import with_pymoo, with_sbo
from benchmarks.compare.table import tabulate
from problems.catalog import CASES
from problems.trial import Trial


def default_ga(trial: Trial, seed: int) -> None:
    minimize(trial, GA(), ("n_evals", trial.case.budget), seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, case = range(1, parser.parse_args().seeds + 1), CASES["airfoil"]
    rows = []
    for label, optimize, budget in [
        ("sbo", with_sbo.default, case.budget),
        ("GA, population 20", with_pymoo.genetic, 5 * case.budget),
        ("GA, population 100", default_ga, 5 * case.budget),
    ]:
        drags = []
        for seed in seeds:
            trial = Trial(replace(case, budget=budget), seed)
            optimize(trial, seed)
            drags.append(case.optimum * (1 + trial.gaps()[:budget][-1]))
        rows.append([label, budget, f"{np.median(drags):.1f}", f"{min(drags):.1f} to {max(drags):.1f}"])
    print(tabulate(["Optimizer", "Evaluations", "Median drag, counts", "Range"], rows))


if __name__ == "__main__":
    main()
