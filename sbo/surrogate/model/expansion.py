"""A fitted model of one output, as plain data: y = warp⁻¹(Σ atoms(z) @ weights), with z the warped inputs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sbo.surrogate.model.atoms import Atoms, CentredAtoms, FormAtom, QuadraticAtoms, SlopedAtoms
from sbo.surrogate.model.warps import InputWarp, OutputWarp

Kernel = tuple[CentredAtoms | SlopedAtoms, ...]
# What has been computed at one set of points: the values of atoms, and the doubt that a kernel leaves.
Known = dict[Atoms | Kernel, np.ndarray]


def _values(atoms: Atoms, Z: np.ndarray, known: Known) -> np.ndarray:
    if atoms not in known:
        known[atoms] = atoms.values(Z)
    return known[atoms]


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
        plain = self.atoms.atoms if isinstance(self.atoms, SlopedAtoms) else self.atoms
        if not isinstance(plain, QuadraticAtoms):
            return None
        d = plain.centres.shape[1]
        slopes = self.atoms.gradient(np.eye(d + 1, d, -1), self.weights)
        constant, half = self.atoms.values(np.zeros((1, d)))[0] @ self.weights, (slopes[1:] - slopes[0]) / 4
        return Term(FormAtom(float(constant), slopes[0], half + half.T), np.ones(1))


@dataclass(frozen=True, eq=False)
class KernelPosterior:
    """scale·(k(z, z) − |k(z, centres) W|²) + noise, with k the sum of `kernel` and W Wᵀ its inverse on the centres.

    slope_noise  the variance of the slopes' noise, over `scale`
    """

    kernel: Kernel
    whitener: np.ndarray
    scale: float
    noise: float
    slope_noise: float = 0.0

    def variance(self, Z: np.ndarray, known: Known | None = None) -> np.ndarray:
        known = {} if known is None else known
        if self.kernel not in known:
            explained = sum(_values(atoms, Z, known) for atoms in self.kernel) @ self.whitener
            prior = sum(atoms.diagonal(Z) for atoms in self.kernel)
            known[self.kernel] = np.maximum(prior - (explained * explained).sum(axis=1), 0)
        return self.scale * known[self.kernel] + self.noise

    def scaled(self, factor: float) -> "KernelPosterior":
        """That of a multiple of the mean, without the noise."""
        return replace(self, scale=factor**2 * self.scale, noise=0.0)


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    """|ψ(z) W|² + noise, with ψ the values of `atoms` side by side and W Wᵀ the covariance of their weights."""

    atoms: tuple[Atoms, ...]
    whitener: np.ndarray
    noise: float

    def variance(self, Z: np.ndarray, known: Known | None = None) -> np.ndarray:
        values = [_values(atoms, Z, {} if known is None else known) for atoms in self.atoms]
        whitened = np.hstack(values) @ self.whitener
        return (whitened * whitened).sum(axis=1) + self.noise

    def scaled(self, factor: float) -> "LinearPosterior":
        return replace(self, whitener=factor * self.whitener, noise=0.0)


@dataclass(frozen=True, eq=False)
class SummedPosterior:
    """The variances of independent `parts`, plus noise."""

    parts: tuple["Posterior", ...]
    noise: float

    def variance(self, Z: np.ndarray, known: Known | None = None) -> np.ndarray:
        known = {} if known is None else known
        return sum((part.variance(Z, known) for part in self.parts), np.full(len(Z), self.noise))

    def scaled(self, factor: float) -> "SummedPosterior":
        return SummedPosterior(tuple(part.scaled(factor) for part in self.parts), 0.0)


Posterior = KernelPosterior | LinearPosterior | SummedPosterior


@dataclass(frozen=True, eq=False)
class Expansion:
    inputs: InputWarp
    terms: tuple[Term, ...]
    warp: OutputWarp
    posterior: Posterior | None = None

    @property
    def n_slopes(self) -> int:
        """How many it was fitted to."""
        atoms = self.terms[0].atoms
        return len(atoms.rows) if isinstance(atoms, SlopedAtoms) else 0

    def warped(self, Z: np.ndarray, known: Known | None = None) -> np.ndarray:
        terms = (term.summed for term in self.terms)
        parts = (_values(term.atoms, Z, {} if known is None else known) @ term.weights for term in terms)
        return sum(parts, np.zeros(len(Z)))

    def unwarped(self, t: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y, and half the distance between the values one standard deviation up and down in warped units."""
        deviation = np.sqrt(variance)
        up, down = self.warp.inverse(t + deviation)[0], self.warp.inverse(t - deviation)[0]
        return self.warp.inverse(t)[0], np.abs(up - down) / 2

    def predict(self, X: np.ndarray, known: Known | None = None) -> np.ndarray:
        return self.warp.inverse(self.warped(self.inputs.forward(X), known))[0]

    def moments(self, X: np.ndarray, known: Known | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance in warped units. Models that have atoms in common can share what is `known`."""
        Z, known = self.inputs.forward(X), {} if known is None else known
        return self.warped(Z, known), self.posterior.variance(Z, known) if self.posterior else np.zeros(len(Z))

    def predict_with_std(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.unwarped(*self.moments(X))

    def std(self, X: np.ndarray) -> np.ndarray:
        return self.predict_with_std(X)[1]

    def gradient(self, X: np.ndarray) -> np.ndarray:
        Z = self.inputs.forward(X)
        inner = sum((term.summed.atoms.gradient(Z, term.summed.weights) for term in self.terms), np.zeros(Z.shape))
        return self.warp.inverse(self.warped(Z))[1][:, None] * inner * self.inputs.slope(X)
