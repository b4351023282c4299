"""How often the estimate of the remaining gain is wrong, and what stopping on it saves and loses."""

import argparse

import numpy as np
from pymoo.optimize import minimize

from benchmarks.compare.table import tabulate
from problems.catalog import CASES
from problems.trial import Trial
from sbo import SBO

DEFAULT_CASES = ["arm_throw", "cooling_fin", "speaker_fit", "voltage_control", "welded_beam", "spring", "airfoil"]
# Gains below this share are too small to count as a miss.
SLACK, MIN_GAIN = 1e-3, 0.01


def history(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """After each run: the estimate as a share, or NaN, and the best objective."""
    rows = []

    def note(algorithm: SBO) -> None:
        study = algorithm.study
        gain = study.remaining_gain
        rows.append((gain.share, study.runs.F[study.is_best, 0].min()) if gain else (np.nan, np.nan))

    minimize(Trial(CASES[name], seed), SBO(), ("n_evals", 100), seed=seed, callback=note)
    return tuple(np.transpose(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=DEFAULT_CASES, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.cases:
        misses, stops, losses = [], [], []
        for seed in range(1, arguments.seeds + 1):
            estimates, best = history(name, seed)
            known = np.flatnonzero(np.isfinite(estimates[: 2 * len(best) // 3]))
            gains = (best[known] - best[known + (known + 1) // 2]) / np.abs(best[known])
            misses += list(gains > estimates[known] + SLACK)
            for stop in np.flatnonzero(estimates[:80] < MIN_GAIN)[:1]:
                stops.append(stop + 1)
                losses.append((best[stop] - best[-1]) / abs(best[stop]))
        wrong = ", ".join(f"{loss:.1%}" for loss in losses if loss > MIN_GAIN)
        rows.append([name, f"{sum(misses)} of {len(misses)}", ", ".join(map(str, stops)) or "never", wrong])
    print(tabulate(["Case", "Estimates exceeded", "Stops at 1%, by run 80", "Losses above 1%, by run 100"], rows))


if __name__ == "__main__":
    main()
