"""Constraints that cost nothing to compute, and that no proposed design may violate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sbo.space import Space

# Relative to the size of the limit. Rounding error alone keeps a sum from being exactly 1.
EQUALITY_TOLERANCE = 1e-9
REPAIR_STEPS = 30


@dataclass(frozen=True, eq=False)
class CheapConstraints:
    """lower ≤ function(X) ≤ upper, where `function` maps rows of X (n, n_var) to values (n, m).

    Limits may be infinite, and equal limits make an equality. Discrete columns of X always hold whole values.
    """

    function: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray

    def excess(self, X: np.ndarray) -> np.ndarray:
        """The signed distance of each value past its limits: zero where it holds, infinite where it is undefined."""
        values = self.function(X)
        excess = values - np.clip(values, self.lower, self.upper)
        slack = np.where(self.lower == self.upper, EQUALITY_TOLERANCE * np.maximum(np.abs(self.upper), 1), 0)
        return np.where(np.abs(excess) <= slack, 0, np.where(np.isfinite(values), excess, np.inf))

    def hold(self, X: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.excess(X), axis=1) == 0

    def smooth(self, space: Space, U: np.ndarray) -> np.ndarray:
        """The values at points of the unit cube, without the rounding of reals that would hide a small step."""
        X = np.clip(space.from_unit(U, snap=False), space.lower, space.upper)
        X[:, space.free[space.discrete]] = X[:, space.free[space.discrete]].round()
        return self.function(X)

    def _jacobian(self, space: Space, U: np.ndarray) -> np.ndarray:
        """Differences of the values in the unit cube, (n, m, d); zero along discrete variables."""
        base = self.smooth(space, U)
        slopes = np.zeros((*base.shape, U.shape[1]))
        for column in np.flatnonzero(~space.discrete):
            moved, step = U.copy(), np.where(U[:, column] < 0.5, 1e-7, -1e-7)
            moved[:, column] += step
            slopes[:, :, column] = (self.smooth(space, moved) - base) / step[:, None]
        return np.where(np.isfinite(slopes), slopes, 0)

    def repair(self, space: Space, U: np.ndarray) -> np.ndarray:
        """Move points of the unit cube onto the constraints by Newton steps, and return those that got there."""
        U = U.copy()
        unsettled = np.arange(len(U))
        for _ in range(REPAIR_STEPS):
            excess = self.excess(space.from_unit(U[unsettled]))
            movable = excess.any(axis=1) & np.isfinite(excess).all(axis=1)
            unsettled, excess = unsettled[movable], excess[movable]
            if not len(unsettled) or space.discrete.all():
                break
            U[unsettled] = self._newton_step(space, U[unsettled], excess)
        return U[self.hold(space.from_unit(U))]

    def _newton_step(self, space: Space, U: np.ndarray, excess: np.ndarray) -> np.ndarray:
        equal = self.lower == self.upper
        slopes = self._jacobian(space, U) * ((excess != 0) | equal)[:, :, None]
        # An inequality is overshot a little, since rounding would leave half of the points just outside it.
        target = np.where(equal, excess, excess * (1 + 1e-6) + np.sign(excess) * 1e-12 * np.abs(slopes).sum(axis=2))
        step = -(np.linalg.pinv(slopes) @ target[:, :, None])[:, :, 0]
        blocked = ((U <= 0) & (step < 0)) | ((U >= 1) & (step > 0))
        step = -(np.linalg.pinv(slopes * ~blocked[:, None, :]) @ target[:, :, None])[:, :, 0]
        return np.clip(U + step, 0, 1)
