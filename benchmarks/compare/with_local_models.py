"""COBYQA and lq-CMA-ES, in the unit cube, restarted from random points until the budget is spent."""

import cma
import numpy as np
from scipy.optimize import NonlinearConstraint, minimize

from problems.trial import Trial

FIRST_STEP, NOTHING_KNOWN = 0.25, 1e6


def observe_unit(trial: Trial, u: np.ndarray) -> np.ndarray:
    """Neither method takes a failed run, so that is given the worst values so far."""
    y = trial.observe(np.clip(trial.xl + np.asarray(u) * (trial.xu - trial.xl), trial.xl, trial.xu))
    worst = np.fmax.reduce(trial.Y)
    return np.where(np.isnan(y), np.where(np.isnan(worst), NOTHING_KNOWN, worst), y)


def cobyqa(trial: Trial, seed: int) -> None:
    rng = np.random.default_rng(seed)
    known: dict[tuple[float, ...], np.ndarray] = {}

    def respond(u: np.ndarray) -> np.ndarray:
        # One simulation gives all outputs. SciPy asks for them apart, and again at old points with other rounding.
        key = tuple(u.round(12))
        if key not in known:
            known[key] = observe_unit(trial, u)
        return known[key]

    lower = np.r_[np.full(trial.n_ieq_constr, -np.inf), np.zeros(trial.n_eq_constr)]
    constraints = [NonlinearConstraint(lambda u: respond(u)[1:], lower, 0)] if trial.n_constr else []
    while (left := trial.case.budget - len(trial.Y)) > 0:
        minimize(
            lambda u: respond(u)[0],
            rng.random(trial.n_var),
            method="COBYQA",
            bounds=[(0, 1)] * trial.n_var,
            constraints=constraints,
            options={"initial_tr_radius": FIRST_STEP, "maxfev": left},
        )


def lq_cma(trial: Trial, seed: int) -> None:
    rng = np.random.default_rng(seed)
    while (left := trial.case.budget - len(trial.Y)) > 0:
        options = {"bounds": [0, 1], "maxfevals": left, "seed": rng.integers(1, 2**31), "verbose": -9, "verb_log": 0}
        cma.fmin_lq_surr2(lambda u: observe_unit(trial, u)[0], rng.random(trial.n_var), FIRST_STEP, options)
