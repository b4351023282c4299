"""How many more evaluations batches need than one design at a time, to reach the same gap."""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import gmean

from benchmarks.compare.runs import evaluations_to
from benchmarks.compare.table import GOOD_ENOUGH, floor_of, show_gap, tabulate
from benchmarks.compare.with_sbo import default
from problems.catalog import CASES
from problems.simulators.cases import SIMULATED
from problems.trial import Case, Trial

DEFAULT_CASES = list(SIMULATED)
# Batches get this many budgets, so that a ratio above 2 is still measured.
ALLOWANCE = 2.5


def median_curve(case: Case, seeds: int, batch_size: int) -> np.ndarray:
    curves = []
    for seed in range(1, seeds + 1):
        trial = Trial(case, seed)
        default(trial, seed, batch_size=batch_size)
        curves.append(np.pad(trial.gaps(), (0, case.budget - len(trial.Y)), mode="edge"))
    return np.median(curves, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=DEFAULT_CASES, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--size", type=int, default=8)
    parser.add_argument("--budget", type=int, default=48, help="of the runs that take one design at a time")
    arguments = parser.parse_args()
    rows, ratios = [], []
    for name in arguments.cases:
        case, size = replace(CASES[name], budget=arguments.budget), arguments.size
        single = median_curve(case, arguments.seeds, 1)
        batched = median_curve(replace(case, budget=round(ALLOWANCE * case.budget)), arguments.seeds, size)
        target = max(single[-1], GOOD_ENOUGH, floor_of(name))
        # A batch is paid for whole.
        alone, together = evaluations_to(single, target), size * np.ceil(evaluations_to(batched, target) / size)
        ratios.append(min(together, len(batched)) / alone)
        needed = f"{together:.0f}" if np.isfinite(together) else f"over {len(batched)}"
        rows.append([name, show_gap(target), f"{alone:.0f}", needed, f"{ratios[-1]:.2f}"])
    rows.append(["Geometric mean", "", "", "", f"{gmean(ratios):.2f}"])
    print(tabulate(["Case", "Gap", "One at a time", f"Batches of {arguments.size}", "Ratio"], rows))


if __name__ == "__main__":
    main()
