"""A fitted model of one output, as plain data: y = warp⁻¹(Σ atoms(z) @ weights), with z the warped inputs."""

from dataclasses import dataclass

import numpy as np

from sbo.surrogate.atoms import Atoms, CentredAtoms
from sbo.surrogate.warps import InputWarp, OutputWarp


@dataclass(frozen=True, eq=False)
class Term:
    atoms: Atoms
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class KernelSpread:
    """scale·(k(z, z) − |k(z, centres) W|²) + noise, with k the sum of `kernel` and W Wᵀ its inverse on the centres."""

    kernel: tuple[CentredAtoms, ...]
    whitener: np.ndarray
    scale: float
    noise: float

    def variance(self, Z: np.ndarray) -> np.ndarray:
        explained = sum(atoms.values(Z) for atoms in self.kernel) @ self.whitener
        prior = sum(atoms.diagonal(Z) for atoms in self.kernel)
        return self.scale * np.maximum(prior - (explained * explained).sum(axis=1), 0) + self.noise


@dataclass(frozen=True, eq=False)
class LinearSpread:
    """|ψ(z) W|² + noise, with ψ the values of `atoms` side by side and W Wᵀ the covariance of their weights."""

    atoms: tuple[Atoms, ...]
    whitener: np.ndarray
    noise: float

    def variance(self, Z: np.ndarray) -> np.ndarray:
        spread = np.hstack([atoms.values(Z) for atoms in self.atoms]) @ self.whitener
        return (spread * spread).sum(axis=1) + self.noise


@dataclass(frozen=True, eq=False)
class Expansion:
    inputs: InputWarp
    terms: tuple[Term, ...]
    warp: OutputWarp
    spread: KernelSpread | LinearSpread | None = None

    def _warped(self, Z: np.ndarray) -> np.ndarray:
        return sum((term.atoms.values(Z) @ term.weights for term in self.terms), np.zeros(len(Z)))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(self._warped(self.inputs.forward(X)))[0]

    def std(self, X: np.ndarray) -> np.ndarray:
        """Half the distance between the predictions one standard deviation up and down in warped units."""
        if self.spread is None:
            raise ValueError("This model has no estimate of its own error.")
        Z = self.inputs.forward(X)
        t, deviation = self._warped(Z), np.sqrt(self.spread.variance(Z))
        return np.abs(self.warp.inverse(t + deviation)[0] - self.warp.inverse(t - deviation)[0]) / 2

    def gradient(self, X: np.ndarray) -> np.ndarray:
        Z = self.inputs.forward(X)
        inner = sum((term.atoms.gradient(Z, term.weights) for term in self.terms), np.zeros(Z.shape))
        return self.warp.inverse(self._warped(Z))[1][:, None] * inner * self.inputs.slope(X)
