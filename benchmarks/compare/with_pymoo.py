from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2, RankAndCrowdingSurvival
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.algorithm import Algorithm
from pymoo.core.mixed import MixedVariableGA
from pymoo.optimize import minimize

from problems.trial import Trial

# The default population of 100 would spend the whole budget on its first sample.
SIZES = {"pop_size": 20, "n_offsprings": 10}


def algorithm_for(trial: Trial) -> Algorithm:
    if hasattr(trial, "vars"):
        return MixedVariableGA(**SIZES, **({"survival": RankAndCrowdingSurvival()} if trial.n_obj > 1 else {}))
    return NSGA2(**SIZES) if trial.n_obj > 1 else GA(**SIZES)


def genetic(trial: Trial, seed: int) -> Any:
    # pymoo would rank NaN first.
    trial.replace_nan_values_by = np.inf
    return minimize(trial, algorithm_for(trial), ("n_evals", trial.case.budget), seed=seed).X
