"""The linear half of a fit: α = (ΨᵀΨ + λI)⁻¹ΨᵀY, equation (6) of Belyaev and Burnaev.

Ψ  the values of the atoms, (n, p)      Y  the outputs, (n, q)      λ  the `penalty`
"""

from dataclasses import dataclass

import numpy as np

MAX_CONDITION = 1e12


@dataclass(frozen=True, eq=False)
class LinearFit:
    """The `weights` α (p, q), the `residuals` Ψα − Y, and the `whitener` W, for which W Wᵀ = (ΨᵀΨ + λI)⁻¹."""

    weights: np.ndarray
    residuals: np.ndarray
    penalty: float
    whitener: np.ndarray
    freedom: float

    @property
    def loss(self) -> float:
        return float(np.vdot(self.residuals, self.residuals) + self.penalty * np.vdot(self.weights, self.weights))


def solve(design: np.ndarray, Y: np.ndarray, penalty: float | None = None) -> LinearFit:
    """Fit the weights with the given λ or, without one, with the λ of least generalized cross-validation error.

    Either way λ is raised as far as needed to keep the condition number of ΨᵀΨ + λI within 1e12.
    """
    spectrum, basis = np.linalg.eigh(design.T @ design)
    spectrum = np.maximum(spectrum, 0)
    projected = basis.T @ (design.T @ Y)
    # The bound leaves out the least eigenvalue, whose rounding would make λ jump between steps and stall them.
    least = max(spectrum[-1] / (MAX_CONDITION - 1), 1e-100)

    def at(penalty: float) -> LinearFit:
        shifted = spectrum + penalty
        weights = basis @ (projected / shifted[:, None])
        freedom = float((spectrum / shifted).sum())
        return LinearFit(weights, design @ weights - Y, penalty, basis / np.sqrt(shifted), freedom)

    if penalty is not None:
        return at(max(penalty, least))
    grid = np.geomspace(least, max(100 * spectrum[-1], least), 120)[:, None]
    # The error is written as its growth from the least λ, since |Y|² less the fitted part would lose its digits.
    growth = (grid - least) / (spectrum + grid) ** 2 * (spectrum * (grid + least) + 2 * grid * least)
    errors = (at(least).residuals ** 2).sum() + growth @ ((projected / (spectrum + least)[:, None]) ** 2).sum(axis=1)
    spare = np.maximum(len(Y) - (spectrum / (spectrum + grid)).sum(axis=1), 1e-12)
    return at(float(grid[np.argmin(errors / spare**2), 0]))
