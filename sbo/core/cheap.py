"""Constraints that cost nothing to compute, and that no proposed design may violate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sbo.core.space import Space

# Relative to the limit, or to the values about a limit of zero. Rounding alone keeps a sum from being exactly 1.
ROUNDING_TOLERANCE = 1e-9
# For runs that are already made, whose values a user may have typed with three decimals.
TYPED_TOLERANCE = 2e-3
# Stands for infinity among the values, which cannot be subtracted from itself.
FAR = 1e30
SAMPLES = 64


@dataclass(frozen=True, eq=False)
class CheapConstraints:
    """lower ≤ function(X) ≤ upper, where `function` maps rows of X (n, n_var) to values (n, m).

    Limits may be infinite, and equal limits make an equality. Discrete columns of X always hold whole values.
    """

    function: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray

    def scaled(self, space: Space) -> "CheapConstraints":
        """The same constraints in units in which each is of order one, so that picofarads count as much as farads."""
        values = self.function(space.from_unit(np.random.default_rng(0).random((SAMPLES, len(space.free)))))
        sizes = np.array([np.median([*size[(size > 0) & (size < FAR)]] or [1]) for size in np.abs(values).T])
        sizes = np.where((self.lower == self.upper) & (self.upper != 0), np.abs(self.upper), sizes)
        # Large values are kept as closely as a solver's digits allow. Powers of two round nothing.
        units = 2.0 ** np.floor(np.log2(np.minimum(sizes, np.maximum(sizes / 64, 1))))
        return CheapConstraints(partial(_divided, self.function, units), self.lower / units, self.upper / units)

    def excess(self, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE) -> np.ndarray:
        """The signed distance of each value past its limits: zero where it holds, infinite where it is undefined."""
        values = self.function(X)
        excess = values - np.clip(values, self.lower, self.upper)
        slack = np.where(self.lower == self.upper, tolerance * np.maximum(np.abs(self.upper), 1), 0)
        return np.where(np.abs(excess) <= slack, 0, np.where(np.isfinite(values), excess, np.inf))

    def hold(self, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE) -> np.ndarray:
        return np.count_nonzero(self.excess(X, tolerance), axis=1) == 0


def _divided(function: Callable[[np.ndarray], np.ndarray], units: np.ndarray, X: np.ndarray) -> np.ndarray:
    return function(X) / units


def admitted(
    space: Space, cheap: CheapConstraints | None, X: np.ndarray, tolerance: float = ROUNDING_TOLERANCE
) -> np.ndarray:
    """Whether each row is a design that may be proposed."""
    inside = space.contains(X)
    if cheap and inside.any():
        inside[inside] = cheap.hold(space.canonical(X[inside]), tolerance)
    return inside


def may_run(space: Space, cheap: CheapConstraints | None, X: np.ndarray) -> np.ndarray:
    """Whether each row is such a design, or a copy of one as built."""
    if not len(between := space.between):
        return admitted(space, cheap, X)
    nominal, free = X.copy(), between[space.stepped[between]]
    nominal[:, between] = space.nearest(X)[:, between]
    inside = space.contains(nominal) & ((space.lower <= X) & (space.upper >= X))[:, free].all(axis=1)
    if cheap and inside.any():
        inside[inside] = cheap.hold(space.canonical(X[inside]))
    return inside
