"""What each part of the search contributes: the gap with that part switched off, over the gap with everything."""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch

import numpy as np

from benchmarks.compare.table import tabulate
from benchmarks.compare.with_sbo import default
from problems.catalog import CASES
from problems.trial import Trial
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.selection import quick
from sbo.surrogate.selection.quick import Quick

DEFAULT_CASES = ["hidden_plane24", "zakharov5", "ackley6", "hartmann6", "spring", "zdt3_6"]
PARTS = ["factor", "isotropic", "ridge", "rotated", "warps", "laws", "pymoo"]
# Keeps a run that is not yet feasible from outweighing the rest.
WORST_GAP = 1e3


@contextmanager
def unwarped() -> Iterator[None]:
    centred = quick._centred

    def plain(observations, view, **options):
        inputs = observations.scalings.plain if view.inputs.floor.any() else view.inputs
        return centred(observations, View(inputs), **options)

    with patch.object(quick, "_centred", plain):
        yield


def without(part: str | None) -> AbstractContextManager:
    if part == "laws":
        return patch("sbo.search.situation.find_laws", return_value={})
    if part == "pymoo":
        return patch("sbo.search.subsolvers.solve.evolve")
    if part == "warps":
        return unwarped()
    affords = Quick.affords
    return patch.object(Quick, "affords", lambda self, family, rows: family != part and affords(self, family, rows))


def mean_log_gap(name: str, seeds: int, part: str | None) -> float:
    """Over the seeds, and over the second half of each run, so that both speed and precision count."""
    logs = []
    for seed in range(1, seeds + 1):
        trial = Trial(CASES[name], seed)
        with without(part):
            default(trial, seed)
        logs.append(np.log(np.minimum(trial.gaps(), WORST_GAP))[len(trial.Y) // 2 :].mean())
    return float(np.mean(logs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=DEFAULT_CASES, metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.cases:
        whole = mean_log_gap(name, arguments.seeds, None)
        ratios = [np.exp(mean_log_gap(name, arguments.seeds, part) - whole) for part in arguments.parts]
        rows.append([name, f"{np.exp(whole):.1e}", *(f"{ratio:.2g}" for ratio in ratios)])
    print(tabulate(["Case", "Gap", *(f"No {part}" for part in arguments.parts)], rows))


if __name__ == "__main__":
    main()
