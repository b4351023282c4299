"""The CPU time of a proposal in 30 variables after 200 and 2,000 evaluations, and with many constraints."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from problems.catalog import CASES
from problems.formula import Formula, outputs
from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.space import Space, Variable
from sbo.search.proposal import propose
from sbo.search.task import Task

PROPOSALS = 10


def closing_in(problem, rows: int) -> np.ndarray:
    """Designs like those of a long run, at no cost: a random sample, then ever smaller steps from the best so far."""
    rng = np.random.default_rng(0)
    X = rng.uniform(problem.xl, problem.xu, (2 * problem.n_var + 1, problem.n_var))
    F = outputs(problem, X)
    for size in np.geomspace(0.1, 0.005, rows - len(X)):
        step = size * (problem.xu - problem.xl) * rng.standard_normal((1, problem.n_var))
        x = np.clip(X[(F[:, 0] + 1e3 * F[:, 1:].clip(0).sum(axis=1)).argmin()] + step, problem.xl, problem.xu)
        X, F = np.vstack([X, x]), np.vstack([F, outputs(problem, x)])
    return X


def seconds_per_proposal(problem, rows: int) -> float:
    """The mean over consecutive proposals, since the search takes steps of several kinds in turn."""
    variables = (Variable(f"x{i}", lower=problem.xl[i], upper=problem.xu[i]) for i in range(problem.n_var))
    limits = (Output(f"g{k}", upper=0) for k in range(problem.n_ieq_constr))
    description, X = Description(Space(tuple(variables)), (Output("f", "minimize"), *limits)), closing_in(problem, rows)
    seconds = []
    for _ in range(1 + PROPOSALS):
        runs = Runs.from_outputs(description, X, outputs(problem, X))
        start = time.process_time()
        X = np.vstack([X, propose(Task(seed=1), runs, 1)])
        seconds.append(time.process_time() - start)
    return float(np.mean(seconds[1:]))  # the first may import libraries


def sizing(d: int, m: int) -> Formula:
    """A mass, and m smooth limits that each rest on a third of the sizes."""
    random = np.random.default_rng(0)
    shares = random.random((d, m)) * (random.random((d, m)) < 0.3) + 0.01

    def respond(x: np.ndarray) -> np.ndarray:
        return np.r_[np.sum(x**1.2), (1 / x @ shares / shares.sum(axis=0) + 0.1 * np.sin(x @ shares)) / 1.2 - 1]

    return Formula(respond, [(0.2, 2)] * d, n_ieq_constr=m)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in ("powers30", "ackley30"):
            short, long = (seconds_per_proposal(CASES[name].make(), rows) for rows in (200, 2000))
            print(f"{name}: {short:.3f} s after 200, {long:.3f} s after 2,000; ratio {long / short:.2f}")
        print(f"50 variables, 100 constraints: {seconds_per_proposal(sizing(50, 100), 150):.2f} s after 150")
