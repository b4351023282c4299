"""A curve or a field of m values as a few modes, and a model of all their coefficients at once."""

from dataclasses import dataclass

import numpy as np

from sbo.surrogate.model.expansion import KernelPosterior
from sbo.surrogate.model.warps import InputWarp

# Modes with less than this share of the first one's deviation are rounding error.
LEAST_SHARE = 1e-7
LARGEST_EXPONENT = 200.0


@dataclass(frozen=True, eq=False)
class Modes:
    """y = centre + c @ shapes, for coefficients c; or, with `log`, the exponential of that. `shapes` is (k, m)."""

    centre: np.ndarray
    shapes: np.ndarray
    log: bool = False

    @classmethod
    def of(cls, Y: np.ndarray, log: bool = False, most: int | None = None) -> tuple["Modes", np.ndarray]:
        """The principal components of the rows Y (n, m), largest first, and each row's coefficients."""
        T = np.log(Y) if log else Y
        centre = T.mean(axis=0)
        T, wide = T - centre, len(T) < T.shape[1]
        squares, vectors = np.linalg.eigh(T @ T.T if wide else T.T @ T)
        count = max(int((squares > LEAST_SHARE**2 * squares[-1]).sum()), 1)
        vectors = vectors[:, ::-1][:, :count][:, :most]
        shapes = vectors.T @ T if wide else vectors.T
        sizes = np.linalg.norm(shapes, axis=1) + 1e-300
        return cls(centre, shapes / sizes[:, None], log), vectors * sizes if wide else T @ vectors

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        T = coefficients @ self.shapes
        T += self.centre
        return np.exp(np.minimum(T, LARGEST_EXPONENT, out=T), out=T) if self.log else T


@dataclass(frozen=True, eq=False)
class SharedExpansion:
    """k outputs in one set of centred atoms, the `posterior`'s kernel, with a column of `weights` (n, k) for each.

    Their errors at a point have the covariance `spread`(x)² · scatterᵀ scatter, where `scatter` is (n, k).
    """

    inputs: InputWarp
    weights: np.ndarray
    posterior: KernelPosterior
    scatter: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        Z = self.inputs.forward(X)
        return np.sum([atoms.values(Z) for atoms in self.posterior.kernel], axis=0) @ self.weights

    def spread(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(self.posterior.variance(self.inputs.forward(X)))
