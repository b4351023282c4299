"""A fitted model of one output, as plain data: y = warp⁻¹(Σ atoms(z) @ weights), with z the warped inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sbo.surrogate.model.atoms import Atoms, CentredAtoms, FormAtom, QuadraticAtoms
from sbo.surrogate.model.warps import InputWarp, OutputWarp


@dataclass(frozen=True, eq=False)
class Term:
    atoms: Atoms
    weights: np.ndarray

    @property
    def summed(self) -> "Term":
        """The same function, with quadratic atoms added up once: their huge weights would round anew at each row."""
        return self._form or self

    @cached_property
    def _form(self) -> "Term | None":
        if not isinstance(self.atoms, QuadraticAtoms):
            return None
        d = self.atoms.centres.shape[1]
        slopes = self.atoms.gradient(np.eye(d + 1, d, -1), self.weights)
        constant, half = self.atoms.values(np.zeros((1, d)))[0] @ self.weights, (slopes[1:] - slopes[0]) / 4
        return Term(FormAtom(float(constant), slopes[0], half + half.T), np.ones(1))


@dataclass(frozen=True, eq=False)
class KernelPosterior:
    """scale·(k(z, z) − |k(z, centres) W|²) + noise, with k the sum of `kernel` and W Wᵀ its inverse on the centres."""

    kernel: tuple[CentredAtoms, ...]
    whitener: np.ndarray
    scale: float
    noise: float

    def variance(self, Z: np.ndarray, known: Mapping[Atoms, np.ndarray] = {}) -> np.ndarray:
        explained = sum(known[atoms] if atoms in known else atoms.values(Z) for atoms in self.kernel) @ self.whitener
        prior = sum(atoms.diagonal(Z) for atoms in self.kernel)
        return self.scale * np.maximum(prior - (explained * explained).sum(axis=1), 0) + self.noise


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    """|ψ(z) W|² + noise, with ψ the values of `atoms` side by side and W Wᵀ the covariance of their weights."""

    atoms: tuple[Atoms, ...]
    whitener: np.ndarray
    noise: float

    def variance(self, Z: np.ndarray, known: Mapping[Atoms, np.ndarray] = {}) -> np.ndarray:
        values = [known[atoms] if atoms in known else atoms.values(Z) for atoms in self.atoms]
        whitened = np.hstack(values) @ self.whitener
        return (whitened * whitened).sum(axis=1) + self.noise


@dataclass(frozen=True, eq=False)
class Expansion:
    inputs: InputWarp
    terms: tuple[Term, ...]
    warp: OutputWarp
    posterior: KernelPosterior | LinearPosterior | None = None

    def warped(self, Z: np.ndarray) -> np.ndarray:
        return sum((term.summed.atoms.values(Z) @ term.summed.weights for term in self.terms), np.zeros(len(Z)))

    def unwarped(self, t: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y, and half the distance between the values one standard deviation up and down in warped units."""
        deviation = np.sqrt(variance)
        up, down = self.warp.inverse(t + deviation)[0], self.warp.inverse(t - deviation)[0]
        return self.warp.inverse(t)[0], np.abs(up - down) / 2

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(self.warped(self.inputs.forward(X)))[0]

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance in warped units. Without a posterior, the model is taken as exact."""
        Z, terms = self.inputs.forward(X), [term.summed for term in self.terms]
        known = {term.atoms: term.atoms.values(Z) for term in terms}
        mean = sum((known[term.atoms] @ term.weights for term in terms), np.zeros(len(Z)))
        return mean, self.posterior.variance(Z, known) if self.posterior else np.zeros(len(Z))

    def predict_with_std(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.unwarped(*self.moments(X))

    def std(self, X: np.ndarray) -> np.ndarray:
        return self.predict_with_std(X)[1]

    def gradient(self, X: np.ndarray) -> np.ndarray:
        Z = self.inputs.forward(X)
        inner = sum((term.summed.atoms.gradient(Z, term.summed.weights) for term in self.terms), np.zeros(Z.shape))
        return self.warp.inverse(self.warped(Z))[1][:, None] * inner * self.inputs.slope(X)
