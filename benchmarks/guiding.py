"""What the runs of an earlier solver are worth as guides, against starting afresh.

The earlier solver is the problem with its variables shifted by 3% of their ranges, and its objective 10% higher. It
gets 30 runs. Each figure is the median over the seeds of the relative gap to the optimum, after so many new runs.

python -m benchmarks.guiding
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from problems.catalog import CASES
from problems.trial import gap_curve
from sbo import SBO

OLD, NEW, SHIFT = 30, (5, 10, 20), 0.03


class Version(Problem):
    def __init__(self, inner: Problem, old: bool) -> None:
        super().__init__(n_var=inner.n_var, n_ieq_constr=inner.n_ieq_constr, xl=inner.xl, xu=inner.xu)
        self.inner, self.old, self.fingerprint = inner, old, "old" if old else "new"

    def _evaluate(self, X: np.ndarray, out: dict[str, np.ndarray], *args: object, **kwargs: object) -> None:
        shifted = np.clip(X + self.old * SHIFT * (self.xu - self.xl) * (-1) ** np.arange(self.n_var), self.xl, self.xu)
        F, out["G"] = self.inner.evaluate(shifted, return_values_of=["F", "G"])
        out["F"] = F + self.old * 0.1 * np.abs(F)


def gaps(name: str, seed: int, guided: bool) -> np.ndarray:
    case = CASES[name]
    with tempfile.TemporaryDirectory() as scratch:
        store, problem = Path(scratch) / "study.db", case.make()
        if guided:
            minimize(Version(problem, True), SBO(store=store), ("n_evals", OLD), seed=seed)
        budget = ("n_evals", OLD * guided + NEW[-1])
        runs = minimize(Version(problem, False), SBO(store=store, old_runs="guide"), budget, seed=seed).study.runs
    return gap_curve(problem, case.optimum, runs.Y[OLD * guided :])[np.array(NEW) - 1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("sbo").setLevel(logging.ERROR)
    print(f"| Problem | Afresh, after {NEW} runs | Guided |\n|---|---|---|")
    for name in arguments.problems:
        found = [[gaps(name, seed, guided) for seed in range(1, 1 + arguments.seeds)] for guided in (False, True)]
        print(
            f"| {name} | {' | '.join(', '.join(f'{g:.2g}' for g in row) for row in np.median(found, axis=1))} |",
            flush=True,
        )
