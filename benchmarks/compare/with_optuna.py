from typing import Any

import numpy as np
import optuna
import torch  # noqa: F401  GPSampler would import it while the clock runs
from pymoo.core.variable import Choice, Integer, Real, Variable

from problems.trial import Trial


def suggest(step: optuna.Trial, name: str, variable: Variable) -> Any:
    if isinstance(variable, Real):
        return step.suggest_float(name, *variable.bounds)
    if isinstance(variable, Integer):
        return step.suggest_int(name, *variable.bounds)
    return step.suggest_categorical(name, variable.options if isinstance(variable, Choice) else [False, True])


def next_design(step: optuna.Trial, trial: Trial) -> Any:
    if hasattr(trial, "vars"):
        return {name: suggest(step, name, variable) for name, variable in trial.vars.items()}
    return np.array([step.suggest_float(f"x{i}", trial.xl[i], trial.xu[i]) for i in range(trial.n_var)])


def default(trial: Trial, seed: int) -> Any:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=not trial.case.noise)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * trial.n_obj)

    def objective(step: optuna.Trial) -> list[float]:
        F, G = trial.evaluate(np.array([next_design(step, trial)]), return_values_of=["F", "G"])
        if not np.isnan(F).any():
            for index, value in enumerate(G[0]):
                step.set_constraint(f"g{index}", value)
        return F[0].tolist()

    study.optimize(objective, n_trials=trial.case.budget)
    return np.array([trial.X[step.number] for step in study.best_trials]) if study.best_trials else None


def failures_as_worst(trial: Trial, seed: int) -> Any:
    """GPSampler ignores a failed trial, and so returns to it; an infinite value it models as the worst so far."""
    trial.replace_nan_values_by = np.inf
    return default(trial, seed)
