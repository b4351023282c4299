"""Constraints that cost nothing to compute, and that no proposed design may violate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sbo.core.space import Space

# Relative to the size of the limit. Rounding error alone keeps a sum from being exactly 1.
ROUNDING_TOLERANCE = 1e-9
# For runs that are already made, whose values a user may have typed with three decimals.
TYPED_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class CheapConstraints:
    """lower ≤ function(X) ≤ upper, where `function` maps rows of X (n, n_var) to values (n, m).

    Limits may be infinite, and equal limits make an equality. Discrete columns of X always hold whole values.
    """

    function: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray

    def excess(self, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE) -> np.ndarray:
        """The signed distance of each value past its limits: zero where it holds, infinite where it is undefined."""
        values = self.function(X)
        excess = values - np.clip(values, self.lower, self.upper)
        slack = np.where(self.lower == self.upper, np.maximum(tolerance * np.abs(self.upper), ROUNDING_TOLERANCE), 0)
        return np.where(np.abs(excess) <= slack, 0, np.where(np.isfinite(values), excess, np.inf))

    def hold(self, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE) -> np.ndarray:
        return np.count_nonzero(self.excess(X, tolerance), axis=1) == 0


def admitted(
    space: Space, cheap: CheapConstraints | None, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE
) -> np.ndarray:
    """Whether each row is a design that may be proposed."""
    inside = space.contains(X)
    if cheap and inside.any():
        inside[inside] = cheap.hold(X[inside], tolerance)
    return inside
