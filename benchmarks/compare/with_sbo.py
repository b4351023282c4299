from typing import Any

from pymoo.optimize import minimize

from problems.trial import Trial
from sbo import SBO


def default(trial: Trial, seed: int, **options: Any) -> Any:
    result = minimize(trial, SBO(**options), ("n_evals", trial.case.budget), seed=seed)
    if len(trial.Y) > trial.case.budget:
        raise RuntimeError(f"sbo spent {len(trial.Y)} evaluations of a budget of {trial.case.budget}")
    return result.X
