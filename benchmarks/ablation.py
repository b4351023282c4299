"""What each part of the search contributes: the gap with that part switched off, over the gap with everything."""

import argparse
from contextlib import AbstractContextManager
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.stats import sem, t

from benchmarks.compare.table import show_gap, tabulate
from benchmarks.compare.with_sbo import default
from problems.catalog import CASES
from problems.trial import Trial
from sbo.search.proposal import STRATEGIES
from sbo.search.schedule import Step
from sbo.surrogate.model.warps import OutputWarp
from sbo.surrogate.selection.quick import Quick

# Each part, with the cases of the kind that it is for.
PARTS = {
    "ridge": ["hidden_plane12", "hidden_plane24", "ignition_fit"],
    "pymoo": ["laminate", "pipe_network", "zdt3_6"],
    "rotated": ["rosenbrock4", "line_match"],
    "valley": ["zakharov5", "drug_fit"],
    "folded": ["tuned_tank"],
    "warps": ["spring", "drug_fit"],
    "laws": ["rosenbrock4", "speed_reducer", "g7"],
    "SWITCH": ["three_concepts"],
    "RIVAL": ["shekel"],
    "SURVEY": ["rastrigin5", "levy8"],
}
# Keeps a run that is not yet feasible from outweighing the rest.
WORST_GAP = 1e3


def without(part: str | None) -> AbstractContextManager:
    if part == "laws":
        return patch("sbo.search.situation.find_laws", return_value={})
    if part == "pymoo":
        return patch("sbo.search.subsolvers.solve.evolve")
    if part == "warps":
        return patch("sbo.surrogate.selection.quick._warps", return_value=[OutputWarp()])
    if part in Step.__members__:
        return patch.dict(STRATEGIES, {Step[part]: lambda situation, turn: turn.nothing})
    affords = Quick.affords
    return patch.object(Quick, "affords", lambda self, family, rows: family != part and affords(self, family, rows))


@cache
def log_gaps(name: str, seeds: int, part: str | None) -> np.ndarray:
    """For each seed, the mean over the second half of the run, so that both speed and precision count."""
    logs = []
    for seed in range(1, seeds + 1):
        trial = Trial(CASES[name], seed)
        with without(part):
            default(trial, seed)
        logs.append(np.log(np.minimum(trial.gaps(), WORST_GAP))[len(trial.Y) // 2 :].mean())
    return np.array(logs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cases", nargs="+", choices=CASES, metavar="NAME", help="in place of each part's own")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    print(tabulate(["Part", "Case", "Gap", "Times larger without it", "90% interval"], []))
    for part in arguments.parts:
        for name in arguments.cases or PARTS[part]:
            whole = log_gaps(name, arguments.seeds, None)
            changes = log_gaps(name, arguments.seeds, part) - whole
            ratio, low, high = np.exp(changes.mean() + sem(changes) * np.array([0, *t.interval(0.9, len(whole) - 1)]))
            row = [part.lower(), name, show_gap(np.exp(whole.mean())), f"{ratio:.3g}", f"{low:.2g} to {high:.2g}"]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
