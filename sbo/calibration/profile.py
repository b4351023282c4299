"""Intervals from the profile likelihood.

One variable moves away from the fit, and the others follow on the likeliest path. The interval ends where the deviance
has risen by t². Unlike a linearization, this follows a curved valley and respects the bounds of every variable.
The path of least deviance would not do: it leads away from the runs, to where the model excuses anything.
"""

from typing import NamedTuple

import numpy as np

from sbo.calibration.misfit import Misfit, jacobian, least, total

MOST_STEPS = 20
# An end is found once the root of the rise is within this share of t.
TOLERANCE = 0.01
# A step is at most this many times the way so far, and this share of the range, so that it stays in its valley.
GROWTH, LONGEST_STEP = 2.0, 0.2
# The model is trusted where the variance of its error is below this many t². Heuristic.
TRUSTED = 100.0
# An interval is loose if the model, taken as exact, puts one of its ends this many t from the fit.
LOOSE = 2.0


class Profiles(NamedTuple):
    """`points` (2p, p) are allowed by the data. `loose` flags the intervals that the model's error has widened."""

    points: np.ndarray
    loose: np.ndarray


def profiles(misfit: Misfit, fit: np.ndarray, t: float) -> Profiles:
    J = jacobian(misfit.deviance, fit)
    # The identity stands for the bounds.
    covariance = np.linalg.pinv(np.vstack([J, np.eye(len(fit))]), rcond=1e-15)
    covariance = covariance @ covariance.T
    ways = t * covariance / np.sqrt(covariance.diagonal())[:, None]
    ends = np.array([_end(misfit, fit, k, sign * way, t) for k, way in enumerate(ways) for sign in (-1, 1)])
    r, variance = misfit.at(ends)
    rise = np.square(r).sum(axis=1) - np.square(misfit.at(fit[None]).r).sum()
    # One profile may find more room for another variable than its own did, but far from the runs that is a guess.
    trusted = (variance.sum(axis=1, keepdims=True) < TRUSTED * t**2) | np.eye(len(fit), dtype=bool).repeat(2, axis=0)
    return Profiles(np.where(trusted, ends, fit), rise.reshape(-1, 2).max(axis=1) > (LOOSE * t) ** 2)


def _end(misfit: Misfit, fit: np.ndarray, k: int, way: np.ndarray, t: float) -> np.ndarray:
    """Walk out along `way`, the step to the linearized end, until the end is bracketed; then close in on it."""
    floor, bound = total(misfit.deviance, fit), float(way[k] > 0)
    inside, below, outside, above = fit, 0.0, None, np.inf
    step = way * min(1, LONGEST_STEP / np.abs(way).max())
    for _ in range(MOST_STEPS):
        point = least(misfit.likelihood, (inside + step).clip(0, 1), held=k)
        height = np.sqrt(max(total(misfit.deviance, point) - floor, 0)) / t
        if abs(height - 1) < TOLERANCE or (height < 1 and point[k] == bound):
            return point
        if height > 1:
            outside, above = point, height
        else:
            step, inside, below = point - inside, point, height
        if outside is not None:
            step = (outside - inside) * np.clip((1 - below) / (above - below), 0.1, 0.9)
        else:
            length = min(abs(inside[k] - fit[k]) * min(1.02 / max(below, 1e-9) - 1, GROWTH), LONGEST_STEP)
            step = step * length / abs(step[k])
    return np.where(np.arange(len(fit)) == k, bound, inside) if outside is None else outside
