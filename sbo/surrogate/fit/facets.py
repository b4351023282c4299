"""A goal with corners, such as a largest stress, as the highest of its tangent planes (Kelley 1960).

Each run's slopes are those of whichever part was worst there. Smooth atoms take the change from one part to the next
for curvature, and then forbid the long steps that planes allow. A plane is lowered to any nearer run beneath it.
"""

from dataclasses import dataclass

import numpy as np

from sbo.surrogate.model.warps import InputWarp, OutputWarp


@dataclass(frozen=True, eq=False)
class Facets:
    """Planes `heights` + z·`slopes` in the warped units. `residuals` are y less its leave-one-out predictions.

    `doubt` is their error as a share of that of the smooth model which they replace.
    """

    inputs: InputWarp
    warp: OutputWarp
    heights: np.ndarray
    slopes: np.ndarray
    residuals: np.ndarray
    doubt: float = 1.0

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, slopes: np.ndarray, inputs: InputWarp, warp: OutputWarp) -> "Facets":
        """The rows come nearest first, and have all of their slopes."""
        warp = warp.standardized(y)
        Z, (t, rates) = inputs.forward(X), warp.tangent(y)
        slopes = slopes / inputs.slope(X) / rates[:, None]
        # Under a falling warp, the highest in y is the lowest in t.
        sign, heights = np.sign(rates[0]), t - (Z * slopes).sum(axis=1)
        above = sign * (heights + Z @ slopes.T - t[:, None])
        nearer = np.where(np.triu(np.ones(above.shape, bool)), above, -np.inf)
        second, first = np.sort(np.vstack([nearer, np.zeros(len(y))]), axis=0)[-2:]
        without = above - np.where(nearer == first, second, first)
        np.fill_diagonal(without, -np.inf)
        residuals = y - warp.inverse(t + sign * without.max(axis=1))[0]
        return cls(inputs, warp, heights - sign * first, slopes, residuals)

    def pieces(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(self.heights + self.inputs.forward(X) @ self.slopes.T)[0]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.pieces(X).max(axis=1)
