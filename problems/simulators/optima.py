"""`python -m problems.simulators.optima [NAME ...]` searches on unrounded outputs and rewrites `optima.json`.

The stored designs enter each search, so a single objective's optimum can only improve.
"""

import argparse
import json
import time
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import cma
import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize as pymoo_minimize
from scipy.optimize import minimize

from problems.formula import Formula, MixedFormula
from problems.fronts import Front
from problems.simulators.cases import OPTIMA_FILE, SIMULATIONS, stored_optima

FAILED = 1e9  # stands for every output of a failed design
MARGIN = 1e-7  # by which SLSQP keeps inside each constraint
STEP = 1e-5  # of finite differences, in the unit cube
FRONT_DESIGNS = 16  # how many are stored


class Search:
    """Evaluates in the unit cube and keeps every result. It raises `TimeoutError` after the deadline."""

    def __init__(self, problem: Formula | MixedFormula) -> None:
        self.problem, self.m, self.deadline = problem, problem.n_obj, np.inf
        self.rng, self.seen = np.random.default_rng(), {}
        self.names = list(getattr(problem, "vars", []))
        ends = [problem.vars[name].bounds for name in self.names] or np.c_[problem.xl, problem.xu]
        self.lower, self.upper = np.array(ends, dtype=float).T
        self.whole = [i for i, name in enumerate(self.names) if problem.vars[name].vtype is int]

    def design(self, u: np.ndarray) -> np.ndarray:
        x = np.clip(self.lower + u * (self.upper - self.lower), self.lower, self.upper)
        x[self.whole] = x[self.whole].round()
        return x

    def __call__(self, u: np.ndarray) -> np.ndarray:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        x, function = self.design(u), self.problem.function
        if tuple(x) not in self.seen:
            y = np.atleast_1d(function(**dict(zip(self.names, x, strict=True))) if self.names else function(x))
            self.seen[tuple(x)] = y if np.isfinite(y).all() else np.full(len(y), FAILED)
        return self.seen[tuple(x)]

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """The feasible designs that nothing dominates, in the unit cube, and their objectives; sorted by the first."""
        X, Y = np.array(list(self.seen)), np.array(list(self.seen.values()))
        violation = Y[:, self.m :].clip(0).sum(axis=1) + (Y[:, 0] == FAILED)
        rows = np.flatnonzero(violation == violation.min())
        rows = rows[np.argsort(Y[rows, 0])]
        rows = rows[moocore.is_nondominated(Y[rows, : self.m])] if self.m > 1 else rows[:1]
        return (X[rows] - self.lower) / (self.upper - self.lower), Y[rows, : self.m]


def descend(search: Search, start: np.ndarray, weights: np.ndarray, steps: int = 150) -> None:
    """SLSQP on a weighted sum of the objectives."""
    limits = [{"type": "ineq", "fun": lambda u: -search(u)[search.m :] - MARGIN}] * bool(search.problem.n_ieq_constr)
    settings = {"bounds": [(0, 1)] * len(start), "options": {"ftol": 1e-10, "maxiter": steps, "eps": STEP}}
    minimize(lambda u: weights @ search(u)[: search.m], start, method="SLSQP", constraints=limits, **settings)


def slsqp(search: Search, restart: bool) -> None:
    start = search.rng.random(len(search.lower)) if restart else search.best()[0][0]
    descend(search, start, 1 / abs(search(start)[:1]))


def cma_es(search: Search, restart: bool, sigma: float) -> None:
    """CMA-ES, with feasible designs ranked first."""
    start = search.rng.random(len(search.lower)) if restart else search.best()[0][0]
    options = {"bounds": [0, 1], "verbose": -9, "seed": np.nan, "tolx": 1e-2 if restart else 1e-7, "tolfun": 0}
    strategy = cma.CMAEvolutionStrategy(start, sigma, options)
    while not strategy.stop():
        U = strategy.ask()
        Y = np.array([search(u) for u in U])
        violation = Y[:, 1:].clip(0).sum(axis=1)
        strategy.tell(U, np.where(violation > 0, FAILED * (1 + violation), Y[:, 0]).tolist())


def sweep(search: Search) -> None:
    """SLSQP towards each end of the front, then towards random places on it."""
    for weights in [*(np.eye(search.m) + 1e-3), *search.rng.dirichlet(np.ones(search.m), 50)]:
        U, F = search.best()
        weights = weights / (np.ptp(F, axis=0) + 1e-3 * abs(F[0]))
        descend(search, U[np.argmin(F @ weights)], weights, steps=25)


def nsga2(search: Search) -> None:
    U, n = search.best()[0], len(search.lower)
    problem = Formula(search, [(0, 1)] * n, n_obj=search.m, n_ieq_constr=search.problem.n_ieq_constr)
    pymoo_minimize(problem, NSGA2(40, sampling=np.vstack([U, search.rng.random((40, n))])), ("n_gen", 10**6))


def fill(search: Search) -> None:
    """Random steps from the front's ends and from the designs that add most to its hypervolume."""
    (U, F), rng = search.best(), search.rng
    worth = moocore.hv_contributions(F, ref=F.max(axis=0) + 0.1 * np.ptp(F, axis=0) + 1e-9)
    for i in [*F.argmin(axis=0).repeat(5), *rng.choice(len(U), 100, p=worth / worth.sum())]:
        kick = rng.normal(size=U.shape[1]) * (rng.random(U.shape[1]) < 0.3) * 10 ** rng.uniform(-2.5, -1)
        search(U[i] + rng.normal(0, 0.15) * (rng.choice(U) - U[i]) + kick)


def stages(search: Search, rough: bool) -> list[tuple[float, Any]]:
    """Each method in turn, with its share of the time."""
    explore, refine = partial(cma_es, restart=True, sigma=0.3), partial(cma_es, restart=False, sigma=0.02)
    if search.m > 1:
        return [(0.3, nsga2), (0.7, fill)] if rough else [(0.15, nsga2), (0.45, sweep), (0.4, fill)]
    if rough or search.whole:
        return [(0.5, explore), (0.5, refine)]
    return [(0.55, partial(slsqp, restart=True)), (0.2, explore), (0.1, refine), (0.15, partial(slsqp, restart=False))]


def solve(name: str, seconds: float) -> dict[str, Any]:
    search = Search(SIMULATIONS[name].make())
    search(search.rng.random(len(search.lower)))
    for x in stored_optima().get(name, {}).get("designs", []):
        search((x - search.lower) / (search.upper - search.lower))
    for share, method in stages(search, SIMULATIONS[name].rough):
        search.deadline = time.monotonic() + share * seconds
        with suppress(TimeoutError):
            while time.monotonic() < search.deadline:
                method(search)
        print(name, len(search.seen), "evaluations, least objectives", search.best()[1].min(axis=0), flush=True)
    U, F = search.best()
    kept = np.unique(np.r_[F.argmin(axis=0), np.linspace(0, len(F) - 1, FRONT_DESIGNS).astype(int)])
    optimum = asdict(Front.through(F)) if search.m > 1 else float(f"{F[0, 0]:.6g}")
    return {"optimum": optimum, "designs": [search.design(u).tolist() for u in U[kept]]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SIMULATIONS), metavar="NAME")
    parser.add_argument("--seconds", type=float, default=40, help="for each problem")
    arguments = parser.parse_args()
    for name in arguments.names:
        found = solve(name, arguments.seconds)
        lines = [f'"{key}": {json.dumps(value)}' for key, value in (stored_optima() | {name: found}).items()]
        OPTIMA_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
