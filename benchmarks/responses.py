"""What modelling the responses saves, on the problems of `problems/curves.py`.

Each figure is the median over the seeds of the runs that it takes to come within 10% and within 1% of the best known
objective; 100 if the budget of 50 ends first. The plain search sees the same goals as single numbers. SciPy's
least_squares sees the residuals of a fit, takes finite differences, and starts again from a random point when it stops.
"""

import argparse
from contextlib import suppress

import numpy as np
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy.optimize import least_squares

from problems.curves import TUNED, UNTUNED, Responding
from sbo import SBO

BUDGET, GAPS = 50, (0.1, 0.01)


class Plain(Problem):
    def __init__(self, inner: Problem) -> None:
        super().__init__(n_var=inner.n_var, n_ieq_constr=inner.n_ieq_constr, xl=inner.xl, xu=inner.xu)
        self.inner = inner

    def _evaluate(self, X: np.ndarray, out: dict[str, np.ndarray], *args: object, **kwargs: object) -> None:
        out["F"], out["G"] = self.inner.evaluate(X, return_values_of=["F", "G"])


def by_sbo(problem: Problem, seed: int) -> np.ndarray:
    runs = minimize(problem, SBO(), ("n_evals", BUDGET), seed=seed).study.runs
    return np.where(runs.feasible, runs.F[:, 0], np.inf)


def by_least_squares(case: Responding, seed: int) -> np.ndarray:
    problem, random, misfits = case.problem(), np.random.default_rng(seed), []

    def residuals(u: np.ndarray) -> np.ndarray:
        if len(misfits) == BUDGET:
            raise TimeoutError
        found = (problem.simulation(problem.xl + (u - 1) * (problem.xu - problem.xl))["y"] - case.measured).ravel()
        misfits.append(found @ found)
        return found

    # On [1, 2], so that its relative steps stay well above the six printed digits.
    while len(misfits) < BUDGET:
        with suppress(TimeoutError):
            least_squares(residuals, 1 + random.random(problem.n_var), bounds=(1, 2), diff_step=1e-3)
    return np.array(misfits)


def needed(histories: list[np.ndarray], optimum: float) -> str:
    reached = np.array(histories)[:, :, None] <= optimum * (1 + np.array(GAPS))
    medians = np.median(np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, 2 * BUDGET), axis=0)
    return ", ".join(f"{median:g}" for median in medians)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(101, 101 + parser.parse_args().seeds)
    print("| Problem | Responses | Plain | `least_squares` |\n|---|---|---|---|")
    for name, case in (TUNED | UNTUNED).items():
        columns = [[by_sbo(wrap(case.problem()), seed) for seed in seeds] for wrap in (lambda own: own, Plain)]
        columns += [] if case.measured is None else [[by_least_squares(case, seed) for seed in seeds]]
        print(f"| {name} | {' | '.join(needed(histories, case.optimum) for histories in columns)} |", flush=True)
