"""Families of centred atoms as covariance matrices K(θ), with what the evidence needs of their derivatives.

For each parameter θᵢ, `derivatives(α, K⁻¹)` gives the vector (∂K/∂θᵢ) α and the trace of K⁻¹ ∂K/∂θᵢ, at the θ last
passed to `covariance`. `start` is both the deterministic start and the mean of a Gaussian prior; `precision` is that
prior's inverse covariance. The priors are heuristic.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from sbo.surrogate.model.atoms import FactorAtoms, RadialAtoms
from sbo.surrogate.model.shapes import RADIAL_SHAPES


def _pooled(size: int, common: float, own: float) -> np.ndarray:
    """The precision of parameters that share a deviation `common` and differ from each other by `own`."""
    return (np.eye(size) - common**2 / (own**2 + size * common**2)) / own**2


class RadialFamily:
    """θ: the logarithm of an inverse length along each of `axes`, then the shears that turn them.

    All axes turn if rotated. With a `rank`, only so many leading ones do, and the rest are expected to matter little.
    """

    def __init__(self, Z: np.ndarray, shape: str, kind: str, axes: np.ndarray | None = None, rank: int = 0) -> None:
        self.Z, self.shape, d = Z, shape, Z.shape[1]
        self.axes = np.eye(d) if axes is None else axes
        self.rows, self.columns = np.tril_indices(d, -1, d if kind == "rotated" else rank)
        lengths = np.full(d, -0.5 * np.log(d / 2))
        pooled = _pooled(d, 1.2, 0.9)
        if rank:
            lengths = np.where(np.arange(d) < rank, -0.5 * np.log(rank / 2), lengths - 2)
            pooled = block_diag(_pooled(rank, 1.2, 0.9), _pooled(d - rank, 2.0, 0.3))
        self.start = np.concatenate([lengths, np.zeros(len(self.rows))])
        self.precision = block_diag(pooled, np.eye(len(self.rows)) / (0.2 if rank else 0.5) ** 2)

    def _metric(self, theta: np.ndarray) -> np.ndarray:
        d = self.Z.shape[1]
        shear = np.eye(d)
        shear[self.rows, self.columns] = theta[d:]
        return self.axes @ shear * np.exp(theta[:d])

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        self.theta, scaled = theta, self.Z @ self._metric(theta)
        value, self.slope = RADIAL_SHAPES[self.shape](cdist(scaled, scaled, "sqeuclidean"))
        return value

    def _generators(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each parameter, the two coordinates of these vectors that it couples."""
        scaled = Z @ self._metric(self.theta)
        sheared = Z @ self.axes[:, self.rows] * np.exp(self.theta[self.columns])
        return np.hstack([scaled, sheared]), np.hstack([scaled, scaled[:, self.columns]])

    def derivatives(self, alpha: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Each derivative of a squared distance is 2 (aₖ − aⱼ)(bₖ − bⱼ), which expands into matrix products.
        A, B = self._generators(self.Z)
        pull, weighted, AB = self.slope * alpha, self.slope * inverse, A * B
        moves = AB * pull.sum(axis=1, keepdims=True) - A * (pull @ B) - B * (pull @ A) + pull @ AB
        return 2 * moves, 4 * (weighted.sum(axis=1) @ AB - (A * (weighted @ B)).sum(axis=0))

    def atoms(self, theta: np.ndarray) -> RadialAtoms:
        return RadialAtoms(self.Z, self._metric(theta), 1.0, self.shape)


class FactorFamily:
    """θ: the logarithm of an inverse length for each input, then of its share. Needs d·n² numbers."""

    def __init__(self, Z: np.ndarray, shape: str) -> None:
        self.Z, self.shape, d = Z, shape, Z.shape[1]
        self.squares = np.square(Z.T[:, :, None] - Z.T[:, None, :], order="C")
        self.start = np.concatenate([np.full(d, 0.5), np.full(d, -1 - np.log(d))])
        self.precision = block_diag(_pooled(d, 1.2, 0.7), _pooled(d, 4.0, 1.5))

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        self.rates, self.shares = np.exp(theta.reshape(2, -1, 1, 1))
        self.values, self.slopes = RADIAL_SHAPES[self.shape](self.squares * self.rates**2)
        self.values *= self.shares
        excess = np.zeros(self.squares.shape[1:])
        for value in self.values:
            excess += value * (1 + excess)
        self.total = np.expm1(np.log1p(self.shares).sum())
        self.matrix = excess / self.total
        return self.matrix.copy()

    def derivatives(self, alpha: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        others = (self.matrix + 1 / self.total) / (1 + self.values)
        by_share, by_rate = others * self.values, others * self.slopes * self.squares
        gain = (2 * self.shares * self.rates**2).ravel()
        # The matrix is scaled to a unit diagonal, which a larger share takes back from every entry.
        loss = (self.shares / (1 + self.shares)).ravel() * (1 + 1 / self.total)
        moves = [(by_rate @ alpha).T * gain, (by_share @ alpha).T - np.outer(self.matrix @ alpha, loss)]
        rate_traces, share_traces = (part.reshape(len(gain), -1) @ inverse.ravel() for part in (by_rate, by_share))
        return np.hstack(moves), np.concatenate(
            [rate_traces * gain, share_traces - loss * np.vdot(self.matrix, inverse)]
        )

    def atoms(self, theta: np.ndarray) -> FactorAtoms:
        rates, shares = np.exp(theta.reshape(2, -1))
        return FactorAtoms(self.Z, 1 / rates, shares, float(1 / np.expm1(np.log1p(shares).sum())), self.shape)
