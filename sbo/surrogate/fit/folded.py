"""Fit a limit on a distance, y = |h| − c, as the smooth h. Its corner lies just where the limit holds.

The rows do not say on which side of the corner they are. The signs s and the width c are those that make
h = s·(y + c) smoothest, by hᵀK⁻¹h under the untuned atoms.
"""

from dataclasses import dataclass, replace

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Fit
from sbo.surrogate.model.expansion import KernelPosterior

# The search for signs starts from two planes and so many eigenvectors.
# The width is at least a share of the median distance.
STARTS, LEAST_WIDTH = 4, 1e-3
# The log evidence that free signs cost. Heuristic.
HANDICAP = 4.0


@dataclass(frozen=True, eq=False)
class Folded:
    """`smooth` fits h, under no warp."""

    smooth: Centred

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit:
        untuned = replace(self.smooth, steps=0).fit(X, y)
        assert isinstance(untuned.expansion.posterior, KernelPosterior)
        whitener = untuned.expansion.posterior.whitener
        roughness, least = whitener @ whitener.T, max(-y.min(), 0) + LEAST_WIDTH * np.median(np.abs(y))
        signs = _smoothest_signs(roughness * np.outer(y + least, y + least), _flanks(X, y + least))
        if signs is None:
            return untuned
        width = max(least, -(signs * y) @ roughness @ signs / (signs @ roughness @ signs))
        h = signs * (y + width)
        fit = self.smooth.fit(X, h)
        expansion = replace(fit.expansion, warp=replace(fit.expansion.warp, kind="fold", shift=-width))
        return Fit(expansion, np.abs(h) - np.abs(h - fit.residuals), fit.evidence - HANDICAP)


def _flanks(X: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Planes through the rows, as their values there, whose sizes go best with the distances."""
    planes = np.linalg.svd(np.column_stack([np.ones(len(X)), X - X.mean(axis=0)]), full_matrices=False)[0]
    return (planes @ np.linalg.eigh(planes.T * distances**2 @ planes)[1]).T[-2:]


def _smoothest_signs(M: np.ndarray, guesses: np.ndarray) -> np.ndarray | None:
    """The signs with the least sᵀMs that single flips reach; None unless some rows are on each side."""
    sizes, found = np.sqrt(M.diagonal()), []
    for vector in [*guesses, *np.linalg.eigh(M / np.outer(sizes, sizes))[1].T[:STARTS]]:
        signs = np.where(vector < 0, -1.0, 1.0)
        for _ in signs:
            gains = signs * (M @ signs) - M.diagonal()
            if gains.max() <= 0:
                break
            signs[gains.argmax()] *= -1
        found += [signs] if np.ptp(signs) else []
    return min(found, key=lambda signs: signs @ M @ signs, default=None)
