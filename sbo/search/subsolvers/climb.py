"""Take one point to a local maximum of the expected gain, by SLSQP.

The chance that a well-known limit holds falls like a step, on which a line search stalls. So each inequality gets a
variable w, its clearance in deviations: the chance is a gentle function of w, subject to mean + w·deviation ≤ 0.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sbo.search import settings
from sbo.search.gain import STEEPNESS, ExpectedGain, surprisal
from sbo.search.subsolvers.tangents import Tangents, settled


def climb(gain: ExpectedGain, start: np.ndarray, movable: np.ndarray) -> np.ndarray:
    def columns(U: np.ndarray) -> np.ndarray:
        cost, excess, deviation = gain.prospects(U)
        return np.column_stack([cost, deviation, excess, gain.equalities(U)])

    local, m = Tangents(columns, gain, start, movable, one_sided=True), len(gain.limits[0])
    s, k = local.first, len(local.first)
    values, norms = local(s)[0], local.norms(s)[1 + m :]
    deviations, limits, soft = slice(1, 1 + m), slice(1 + m, None), np.eye(len(norms), m)
    norms[:m] += values[deviations]
    # SLSQP's first step is the gradient, so the design is measured in the distance over which the cost changes by one.
    unit = 1 / max(float(np.linalg.norm(local.slope[0])), 1 / settings.FIRST_CLIMB)

    def cost(v: np.ndarray) -> tuple[float, np.ndarray]:
        values, slopes = local(unit * v[:k])
        return values[0] + surprisal(v[k:]).sum(), np.append(unit * slopes[0], -STEEPNESS * expit(-STEEPNESS * v[k:]))

    def room(v: np.ndarray) -> np.ndarray:
        values = local(unit * v[:k])[0]
        return -(values[limits] + soft @ (v[k:] * values[deviations])) / (unit * norms)

    def room_slopes(v: np.ndarray) -> np.ndarray:
        values, slopes = local(unit * v[:k])
        along = slopes[limits] + soft @ (v[k:, None] * slopes[deviations])
        return -np.hstack([along, soft * values[deviations] / unit]) / norms[:, None]

    steps, tolerance = settings.CLIMB
    clearances = np.clip(-values[limits][:m] / values[deviations], -settings.SURE_CLEARANCE, settings.SURE_CLEARANCE)
    found = minimize(
        cost,
        np.append(s / unit, clearances),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1 / unit)] * k + [(None, settings.SURE_CLEARANCE)] * m,
        constraints=[{"type": "ineq", "fun": room, "jac": room_slopes}] * (len(norms) > 0),
        options={"maxiter": steps, "ftol": tolerance},
    ).x
    s = settled(unit * found[:k], s)
    # A loose limit takes any w that is free, so only the nearly exact ones, which rounding breaks, are restored.
    values = local(s)[0]
    exact = values[deviations] < settings.EXACT_SHARE * norms[:m]
    margins = soft @ np.where(exact, np.nan_to_num(found[k:]) * values[deviations], -np.abs(values[limits][:m]))
    return local.points(local.restore(s, 1 + m, margins)[None])[0]
