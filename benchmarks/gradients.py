"""What gradients are worth in the search: against SLSQP, when they are wrong, and in the time of a proposal.

usage: python -m benchmarks.gradients {peers,faults,size} [CASE ...]
"""

import argparse
import resource
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pymoo.optimize import minimize
from scipy import optimize
from threadpoolctl import threadpool_limits

from benchmarks.proposal_time import closing_in, sizing
from problems.catalog import CASES
from problems.formula import outputs
from problems.simulators.cases import SIMULATIONS
from problems.simulators.gradients import TrialWithGradients, differences
from problems.trial import Trial
from sbo import SBO
from sbo.core.gradients import Gradient
from sbo.core.runs import Runs
from sbo.evaluation.simulators import described
from sbo.search.proposal import propose
from sbo.search.task import Task

# Those with one objective and real variables, whose meshes do not change with the design.
SMOOTH = ("drug_fit", "line_match", "heat_pump", "ignition_fit", "arm_throw", "speaker_fit")
BUDGET, FLOOR, MARGIN = 40, 1e-3, 1e-4


class Spent(Exception):
    pass


def start_of(trial, seed):
    return trial.xl + (trial.xu - trial.xl) * np.random.default_rng(seed).uniform(0.25, 0.75, trial.n_var)


def with_sbo(trial, seed):
    def stop_at_floor(algorithm):
        if trial.gaps()[-1] <= FLOOR:
            algorithm.termination.terminate()

    search = SBO(start=start_of(trial, seed), callback=stop_at_floor)
    minimize(trial, search, ("n_evals", BUDGET), seed=seed)


def with_slsqp(trial, seed):
    """In the unit cube, with outputs scaled by their first gradients; from random points once it has converged."""
    width, seen, random = trial.xu - trial.xl, {}, np.random.default_rng(seed)

    def at(u):
        if u.tobytes() not in seen:
            if len(trial.X) == BUDGET:
                raise Spent
            x = trial.xl + width * u.clip(0, 1)
            seen[u.tobytes()] = np.column_stack([trial.observe(x), trial.slopes(x) * width])
        first = np.nan_to_num(np.linalg.norm(next(iter(seen.values()))[:, 1:], axis=1, keepdims=True))
        return np.nan_to_num(seen[u.tobytes()] / np.where(first > 0, first, 1), nan=10)

    limits = {"type": "ineq", "fun": lambda u: -at(u)[1:, 0] - MARGIN, "jac": lambda u: -at(u)[1:, 1:]}
    options = {"bounds": [(0, 1)] * len(width), "constraints": [limits] * bool(trial.n_ieq_constr), "tol": 1e-9}
    u = (start_of(trial, seed) - trial.xl) / width
    with suppress(Spent):
        while True:
            optimize.minimize(lambda u: (at(u)[0, 0], at(u)[0, 1:].copy()), u, jac=True, method="SLSQP", **options)
            u = random.random(len(width))


def median_gaps(name, method, seeds, spoil=np.asarray):
    """Without `spoil`, there are no gradients."""
    case, curves = CASES[name], []
    for seed in seeds:
        exact = SIMULATIONS.get(name, case).make()
        method(trial := TrialWithGradients(case, exact, seed, spoil) if spoil else Trial(case, seed), seed)
        curves.append(np.pad(trial.gaps().clip(FLOOR, 1e9), (0, BUDGET - len(trial.X)), "edge"))
    return np.median(curves, axis=0)


def needs(gaps, target):
    return int(np.argmax(gaps <= target)) + 1 if gaps[-1] <= target else None


def peers(names, seeds):
    """The runs that each needs for the gap that the better of SLSQP and the plain search ends with."""
    for name in names or SMOOTH:
        curves = {"slsqp": median_gaps(name, with_slsqp, seeds), "plain": median_gaps(name, with_sbo, seeds, None)}
        target = min(gaps[-1] for gaps in curves.values())
        curves["gradients"] = median_gaps(name, with_sbo, seeds)
        cells = (f"{method} {gaps[-1]:.2g} ({needs(gaps, target)})" for method, gaps in curves.items())
        print(f"{name:14s}", *cells, sep="   ", flush=True)


def faults(names, seeds):
    """The runs to a gap of 0.1%, or else the gap that is left."""
    random = np.random.default_rng(0)
    spoils = {
        "true": np.asarray,
        "none": None,
        "reversed": np.negative,
        "one reversed": lambda slopes: slopes * np.where(np.arange(slopes.shape[1]) == 1, -1, 1),
        "one zero": lambda slopes: slopes * (np.arange(slopes.shape[1]) != 1),
        "times 1000": lambda slopes: 1000 * slopes,
        "20% noise": lambda slopes: slopes * random.normal(1, 0.2, slopes.shape),
        "a tenth of the runs": lambda slopes: (
            slopes * (random.normal(0, 3, slopes.shape) if random.random() < 0.1 else 1)
        ),
        "random": lambda slopes: slopes * random.standard_normal(slopes.shape),
    }
    for name in names or ("heat_pump", "drug_fit"):
        curves = {fault: median_gaps(name, with_sbo, seeds, spoil) for fault, spoil in spoils.items()}
        cells = (f"{fault}: {needs(gaps, FLOOR) or format(gaps[-1], '.2g')}" for fault, gaps in curves.items())
        print(f"{name:14s}", *cells, sep="   ", flush=True)


def size(names, seeds, d=100, rows=200, proposals=3):
    """CPU seconds for a proposal, each after another run."""
    for constraints in (0, 5):
        problem = sizing(d, constraints)
        description, X = described(problem), closing_in(problem, rows + proposals + 2)[-rows - proposals :]
        plain = Runs.from_outputs(description, X, outputs(problem, X))
        sloped, variables = replace(plain, log=plain.log.copy()), tuple(description.space.names)
        sloped.log["gradients"] = [
            {name: Gradient(variables, own) for name, own in zip(description.output_names, slopes, strict=True)}
            for slopes in (differences(problem, x) for x in X)
        ]
        seconds = []
        for runs in (plain, sloped):
            start = time.process_time()
            for count in range(rows, rows + proposals):
                propose(Task(seed=1), runs[:count], 1)
            seconds.append((time.process_time() - start) / proposals)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{constraints} constraints: plain {seconds[0]:.2f} s, gradients {seconds[1]:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peers", "faults", "size"])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    arguments = parser.parse_args()
    with threadpool_limits(1):
        {"peers": peers, "faults": faults, "size": size}[arguments.part](arguments.cases, arguments.seeds)
