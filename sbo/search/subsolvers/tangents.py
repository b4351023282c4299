"""Values and slopes of the acquisition near one point, for the local solvers.

s  the movable coordinates, scaled so that the region is [0, 1]
Slopes are differences from one batched prediction: that costs about as much as one point does, and suits any regressor.
"""

from collections.abc import Callable

import numpy as np

from sbo.search.acquisition import Acquisition
from sbo.search.geometry import onto_bounds
from sbo.search.repair import smooth_values

DIFFERENCE_STEP = 1e-5
# Within this distance of the last prediction its tangent is used, which hides rounding noise from the line search.
TANGENT_REACH = 2e-6
RESTORING_STEPS = 3


class Tangents:
    """Of the `function`'s columns, then of the cheap constraints, as values that must not be positive."""

    def __init__(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        acquisition: Acquisition,
        start: np.ndarray,
        movable: np.ndarray,
        one_sided: bool,
    ) -> None:
        self.function, self.acquisition, self.one_sided = function, acquisition, one_sided
        self.start, self.movable, region = start, movable, acquisition.region
        self.lower, self.width = region.lower[movable], (region.upper - region.lower)[movable]
        self.steps = np.diag(np.maximum(DIFFERENCE_STEP, 1e-10 / self.width))
        self.first = ((start[movable] - self.lower) / self.width).clip(0, 1)
        self.at = np.full(len(self.lower), np.inf)

    def points(self, S: np.ndarray) -> np.ndarray:
        U = np.tile(self.start, (len(S), 1))
        U[:, self.movable] = self.lower + S * self.width
        return U.clip(0, 1)

    def __call__(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.abs(s - self.at).max() > TANGENT_REACH:
            self.at = s.clip(0, 1)
            up, down = np.minimum(self.at + self.steps, 1), np.maximum(self.at - self.steps, 0)
            if self.one_sided:
                up, down = np.where(self.at > 0.5, down, up), self.at[None]
            V = self._values(self.points(np.vstack([up, down, *[self.at] * (not self.one_sided)])))
            self.value, self.slope = V[-1], (V[: len(s)] - V[len(s) : len(s) + len(down)]).T / (up - down).diagonal()
        return self.value + self.slope @ (s - self.at), self.slope

    def _values(self, U: np.ndarray) -> np.ndarray:
        parts = [self.function(U)]
        if cheap := self.acquisition.cheap:
            V = smooth_values(cheap, self.acquisition.space, U)
            lower, upper = (np.broadcast_to(limit, V.shape[1]) for limit in (cheap.lower, cheap.upper))
            parts += [(V - upper)[:, np.isfinite(upper)], (lower - V)[:, np.isfinite(lower)]]
        return np.nan_to_num(np.hstack(parts), nan=1e30, posinf=1e30, neginf=-1e30)

    def norms(self, s: np.ndarray) -> np.ndarray:
        """A size for each column, by which the solvers divide it."""
        values, slopes = self(s)
        norms = np.maximum(np.linalg.norm(slopes, axis=1), 1e-6 * np.abs(values))
        return np.where(norms > 0, norms, 1)

    def restore(self, s: np.ndarray, first: int, margins: np.ndarray) -> np.ndarray:
        """Take Newton steps onto the constraints, the columns from `first` on. SLSQP meets them only roughly."""
        for _ in range(RESTORING_STEPS * (len(margins) > 0)):
            self.at = np.full(len(s), np.inf)
            values, slopes, norms = (part[first:] for part in (*self(s), self.norms(s)))
            if (values + margins - 0.2 * np.abs(margins)).max() <= 0:
                break
            excess = (values + margins) / norms
            active, inside = excess > -2 * excess.max(), (s > 0) & (s < 1)
            slopes = (slopes / norms[:, None])[active] * inside
            s = (s - np.linalg.lstsq(slopes, np.maximum(excess[active], 0), rcond=1e-8)[0]).clip(0, 1)
        return s


def settled(found: np.ndarray, s: np.ndarray) -> np.ndarray:
    """What a solver found, on the bounds that it grazes; or its start `s`, if it went astray."""
    return onto_bounds(found) if np.isfinite(found).all() else s
