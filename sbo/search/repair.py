"""Move designs onto the cheap constraints: by Newton steps, short walks on integers, and switching amounts off."""

from itertools import product

import numpy as np

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.search.geometry import unrounded

NEWTON_STEPS, DISCRETE_STEPS = 30, 3


def smooth_values(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    """The values at points of the unit cube."""
    return cheap.function(unrounded(space, U))


def _jacobian(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    """Differences of the values in the unit cube, (n, m, d). Integers count only for a value that no real moves."""
    base = smooth_values(cheap, space, U)
    slopes = np.zeros((*base.shape, U.shape[1]))
    sizes = np.where(space.discrete, 1 / space.levels, 1e-7)
    for column in np.flatnonzero(space.ordered):
        moved, step = U.copy(), np.where(U[:, column] < 0.5, sizes[column], -sizes[column])
        moved[:, column] += step
        slopes[:, :, column] = (smooth_values(cheap, space, moved) - base) / step[:, None]
    slopes = np.where(np.isfinite(slopes), slopes, 0)
    return np.where(space.discrete & slopes[:, :, ~space.discrete].any(axis=2, keepdims=True), 0, slopes)


def admissible(cheap: CheapConstraints | None, space: Space, X: np.ndarray) -> np.ndarray:
    """The rows of X that keep the constraints, and then those of the others that could be moved onto them."""
    if not cheap or (holds := cheap.hold(X)).all():
        return X
    return np.vstack([X[holds], space.from_unit(repair(cheap, space, space.to_unit(X[~holds])))])


def repair(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    """Move points of the unit cube onto the constraints, and return those that got there."""
    U = _newton(cheap, space, U)
    if space.discrete.any() and (stuck := ~cheap.hold(space.from_unit(U))).any():
        U[stuck] = _newton(cheap, space, _walk(cheap, space, U[stuck]))
    if not space.discrete.all() and (stuck := ~cheap.hold(space.from_unit(U))).any():
        U[stuck] = _newton(cheap, space, _switch(cheap, space, U[stuck]))
    return U[cheap.hold(space.from_unit(U))]


def _switch(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    """Set reals to zero or to a bound, the nearest first, where that lowers the excess: a count has no slope."""
    reals, zero = np.flatnonzero(~space.discrete), space.to_unit(np.zeros((1, len(space.variables))))[0].clip(0, 1)
    misses = np.abs(cheap.excess(space.from_unit(U))).sum(axis=1)
    for targets in (zero, np.zeros(len(zero)), np.ones(len(zero))):
        for axes in reals[np.argsort(np.abs(U - targets)[:, reals], axis=1)].T:
            if not len(rows := np.flatnonzero(misses)):
                return U
            moved = U[rows]
            moved[np.arange(len(rows)), axes[rows]] = targets[axes[rows]]
            better = (left := np.abs(cheap.excess(space.from_unit(moved))).sum(axis=1)) < misses[rows]
            U[rows[better]], misses[rows[better]] = moved[better], left[better]
    return U


def _walk(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    """Walk each discrete variable in turn, by short strides, as long as that lowers the excess."""
    X, columns = space.from_unit(U), space.free[space.discrete]
    misses = np.abs(cheap.excess(X)).sum(axis=1)
    for stride in (2, 1, 1):
        # Each row starts from another variable, so that no one variable takes all of the correction.
        for turn, sign in product(range(len(columns)), (-1, 1)):
            if not len(rows := np.flatnonzero(misses)):
                break
            moved = X[rows]
            own = columns[(rows + turn) % len(columns)]
            moved[np.arange(len(rows)), own] += sign * stride * space.spacing[own]
            moved = space.canonical(space.nearest(moved))
            better = (left := np.abs(cheap.excess(moved)).sum(axis=1)) < misses[rows]
            X[rows[better]], misses[rows[better]] = moved[better], left[better]
    return np.where(space.discrete, space.to_unit(X), U)


def _newton(cheap: CheapConstraints, space: Space, U: np.ndarray) -> np.ndarray:
    U, unsettled = U.copy(), np.arange(len(U))
    for step in range(DISCRETE_STEPS if space.discrete.all() else NEWTON_STEPS):
        if not len(unsettled):
            break
        excess = cheap.excess(space.from_unit(U[unsettled]))
        movable = excess.any(axis=1) & np.isfinite(excess).all(axis=1)
        unsettled, excess = unsettled[movable], excess[movable]
        if not len(unsettled):
            break
        before = U[unsettled]
        U[unsettled] = _newton_step(cheap, space, before, excess, overshoot=step % 3 == 0)
        if step % 3 == 0:
            unsettled = unsettled[(U[unsettled] != before).any(axis=1)]
    return U


def _newton_step(
    cheap: CheapConstraints, space: Space, U: np.ndarray, excess: np.ndarray, overshoot: bool
) -> np.ndarray:
    equal = cheap.lower == cheap.upper
    slopes = _jacobian(cheap, space, U) * ((excess != 0) | equal)[:, :, None]
    # Rounding would leave half of the points just outside an inequality. But two that pinch leave no room past it.
    beyond = excess * (1 + 1e-6) + np.sign(excess) * 1e-12 * np.abs(slopes).sum(axis=2)
    target = np.where(equal | (not overshoot), excess, beyond)
    step = -(np.linalg.pinv(slopes) @ target[:, :, None])[:, :, 0]
    blocked = ((U <= 0) & (step < 0)) | ((U >= 1) & (step > 0))
    step = -(np.linalg.pinv(slopes * ~blocked[:, None, :]) @ target[:, :, None])[:, :, 0]
    return np.clip(U + step, 0, 1)
