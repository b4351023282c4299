from typing import Any

from pymoo.optimize import minimize
from pysamoo.algorithms.gpsaf import GPSAF
from pysamoo.algorithms.ssansga2 import SSANSGA2

from benchmarks.compare.with_pymoo import algorithm_for
from problems.trial import Trial


def gpsaf(trial: Trial, seed: int) -> Any:
    algorithm = GPSAF(algorithm_for(trial), alpha=10, beta=30, n_max_infills=5)
    return minimize(trial, algorithm, ("n_evals", trial.case.budget), seed=seed).X


def ssansga2(trial: Trial, seed: int) -> Any:
    return minimize(trial, SSANSGA2(n_initial_doe=30, n_infills=10), ("n_evals", trial.case.budget), seed=seed).X
