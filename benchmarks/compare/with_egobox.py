from typing import Any

import egobox
import numpy as np
from pymoo.core.variable import Choice, Integer, Real, Variable

from benchmarks.compare.roster import PEER_TOLERANCE
from problems.trial import EQUALITY_TOLERANCE, Trial


def specify(variable: Variable) -> egobox.XSpec:
    if isinstance(variable, Choice):
        return egobox.XSpec(egobox.XType.ENUM, [len(variable.options)])
    if isinstance(variable, Real):
        return egobox.XSpec(egobox.XType.FLOAT, variable.bounds)
    return egobox.XSpec(egobox.XType.INT, variable.bounds if isinstance(variable, Integer) else [0, 1])


def decode(trial: Trial, row: np.ndarray) -> Any:
    if not hasattr(trial, "vars"):
        return row
    return {
        name: variable.options[round(number)] if isinstance(variable, Choice) else number
        for (name, variable), number in zip(trial.vars.items(), row, strict=True)
    }


def default(trial: Trial, seed: int, **options: Any) -> np.ndarray:
    space = [specify(v) for v in trial.vars.values()] if hasattr(trial, "vars") else np.c_[trial.xl, trial.xu]
    limits = [egobox.CstrSpec.leq(0, PEER_TOLERANCE)] * trial.n_ieq_constr
    limits += [egobox.CstrSpec.eq(0, EQUALITY_TOLERANCE)] * trial.n_eq_constr
    initial = 2 * trial.n_var + 1
    settings = {"cstr_specs": limits or None, "n_doe": initial, "infill_optimizer": egobox.InfillOptimizer.SLSQP}
    if trial.case.fails:
        settings["failsafe_strategy"] = egobox.FailsafeStrategy.VIABILITY
    settings |= options
    search = egobox.Egor(space, **settings) if trial.n_obj == 1 else egobox.Belfegor(space, trial.n_obj, **settings)
    result = search.minimize(
        lambda rows: np.array([trial.observe(decode(trial, row)) for row in rows]),
        max_iters=trial.case.budget - initial,
        seed=seed,
    ).result
    return np.array([decode(trial, row) for row in ([result.x_opt] if trial.n_obj == 1 else result.x_pareto)])


def alternative(trial: Trial, seed: int) -> np.ndarray:
    """The other setting that egobox offers for the kind of problem."""
    if trial.case.fails:
        return default(trial, seed, failsafe_strategy=egobox.FailsafeStrategy.IMPUTATION)
    if trial.n_obj > 1:
        return default(trial, seed, moo_config=egobox.MooConfig(egobox.MooStrategy.EIM))
    return default(trial, seed, cstr_infill=True)
