"""The functions that a dictionary is made of.

Z  inputs scaled to about [−1, 1], shape (n, d)
`values(Z)` is the design matrix (n, p); `gradient(Z, weights)` is the gradient of `values(Z) @ weights`, (n, d).
Atoms that sit at centres c are also covariance functions k(z, c), and `diagonal(Z)` is k(z, z).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from sbo.surrogate.model.shapes import RADIAL_BENDS, RADIAL_SHAPES, RIDGE_SHAPES

_CACHED_NUMBERS = 15_000


@dataclass(frozen=True, eq=False)
class RidgeAtoms:
    """h(θ·z + b), with θ the columns of `directions` (d, p) and b the `offsets` (p,)."""

    directions: np.ndarray
    offsets: np.ndarray
    shape: str

    def values(self, Z: np.ndarray) -> np.ndarray:
        return RIDGE_SHAPES[self.shape](Z @ self.directions + self.offsets)[0]

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (RIDGE_SHAPES[self.shape](Z @ self.directions + self.offsets)[1] * weights) @ self.directions.T


@dataclass(frozen=True, eq=False)
class LayeredAtoms:
    """Ridge atoms of ridge atoms: each of the `layers` takes the values of the one before as its inputs."""

    layers: tuple[RidgeAtoms, ...]

    def values(self, Z: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            Z = layer.values(Z)
        return Z

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        inputs = [Z]
        for layer in self.layers[:-1]:
            inputs.append(layer.values(inputs[-1]))
        for layer in reversed(self.layers):
            weights = layer.gradient(inputs.pop(), weights)
        return weights


@dataclass(frozen=True, eq=False)
class PolynomialAtoms:
    """Monomials. Each row of `factors` (p, degree) lists the inputs to multiply, padded with −1 for "none"."""

    factors: np.ndarray

    def values(self, Z: np.ndarray) -> np.ndarray:
        padded = np.hstack([Z, np.ones((len(Z), 1))])
        product = np.ones((len(Z), len(self.factors)))
        for column in self.factors.T:
            product *= padded[:, column]
        return product

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        parts = np.hstack([Z, np.ones((len(Z), 1))])[:, self.factors]
        others = np.ones_like(parts)
        others[:, :, 1:] = np.cumprod(parts[:, :, :-1], axis=2)
        others[:, :, :-1] *= np.cumprod(parts[:, :, :0:-1], axis=2)[:, :, ::-1]
        owner = self.factors.reshape(-1, 1) == np.arange(Z.shape[1])
        return (others * weights[:, None]).reshape(len(Z), -1) @ owner


@dataclass(frozen=True, eq=False)
class QuadraticAtoms:
    """a₀ + a₁ z·c + a₂ z²·c² + a₃ (z·c)²: every polynomial to degree two, from one atom for each centre."""

    centres: np.ndarray
    amplitudes: np.ndarray

    def values(self, Z: np.ndarray) -> np.ndarray:
        constant, linear, square, cross = self.amplitudes
        inner = Z @ self.centres.T
        return constant + inner * (linear + cross * inner) + square * (Z * Z) @ (self.centres**2).T

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        _, linear, square, cross = self.amplitudes
        along = (linear + 2 * cross * Z @ self.centres.T) * weights
        return along @ self.centres + 2 * square * Z * (weights @ self.centres**2)

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        constant, linear, square, cross = self.amplitudes
        inner = (Z * Z).sum(axis=1)
        return constant + inner * (linear + cross * inner) + square * np.square(Z * Z).sum(axis=1)


@dataclass(frozen=True, eq=False)
class BowlAtoms(QuadraticAtoms):
    """Quadratic atoms plus `curvature`·|z|²|c|², through which all inputs share what each shows of the curvature."""

    curvature: float

    def values(self, Z: np.ndarray) -> np.ndarray:
        return super().values(Z) + np.outer(self.curvature * (Z * Z).sum(axis=1), (self.centres**2).sum(axis=1))

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return super().gradient(Z, weights) + 2 * self.curvature * (weights @ self.centres**2).sum() * Z

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return super().diagonal(Z) + self.curvature * (Z * Z).sum(axis=1) ** 2


@dataclass(frozen=True, eq=False)
class ProfileAtoms(BowlAtoms):
    """Bowl atoms plus z·S c, through which inputs share what each shows of the slope, as their covariance S says."""

    slopes: np.ndarray

    def values(self, Z: np.ndarray) -> np.ndarray:
        return super().values(Z) + Z @ self.slopes @ self.centres.T

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return super().gradient(Z, weights) + weights @ self.centres @ self.slopes

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return super().diagonal(Z) + (Z @ self.slopes * Z).sum(axis=1)


@dataclass(frozen=True, eq=False)
class FormAtom:
    """A single atom, a + z·(b + A z), with A symmetric."""

    constant: float
    linear: np.ndarray
    matrix: np.ndarray

    def values(self, Z: np.ndarray) -> np.ndarray:
        return self.constant + ((Z @ self.matrix + self.linear) * Z).sum(axis=1, keepdims=True)

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (2 * Z @ self.matrix + self.linear) * weights


@dataclass(frozen=True, eq=False)
class RadialAtoms:
    """a·φ(|(z − c) M|²), with M the `metric` (d, k): diagonal for one length per input, full to follow a rotation."""

    centres: np.ndarray
    metric: np.ndarray
    amplitude: float
    shape: str

    @cached_property
    def _scaled_centres(self) -> np.ndarray:
        return self.centres @ self.metric

    def _curve(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return RADIAL_SHAPES[self.shape](cdist(Z @ self.metric, self._scaled_centres, "sqeuclidean"))

    def values(self, Z: np.ndarray) -> np.ndarray:
        return self.amplitude * self._curve(Z)[0]

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        pull = self._curve(Z)[1] * (2 * self.amplitude * weights)
        return (Z * pull.sum(axis=1, keepdims=True) - pull @ self.centres) @ self.metric @ self.metric.T

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return np.full(len(Z), self.amplitude)


@dataclass(frozen=True, eq=False)
class FactorAtoms:
    """a·(Π(1 + sᵢ φ((zᵢ − cᵢ)² / ℓᵢ²)) − 1): additive when the `shares` s are small, a full product when large."""

    centres: np.ndarray
    lengths: np.ndarray
    shares: np.ndarray
    amplitude: float
    shape: str

    @cached_property
    def _scaled_centres(self) -> np.ndarray:
        return np.ascontiguousarray((self.centres / self.lengths).T[:, None, :])

    def _blocks(self, Z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Offsets, sᵢφ and φ′, each (d, rows, centres), and the product less one: a cacheful of rows at a time."""
        rows, scaled = max(1, _CACHED_NUMBERS // self.centres.size), (Z / self.lengths).T[:, :, None]
        for first in range(0, max(len(Z), 1), rows):
            offsets = scaled[:, first : first + rows] - self._scaled_centres
            values, slopes = RADIAL_SHAPES[self.shape](offsets * offsets)
            values *= self.shares[:, None, None]
            # The product less one is accumulated as such, which keeps its digits when the shares are small.
            excess = values[0].copy()
            for value in values[1:]:
                excess += value * (1 + excess)
            yield offsets, values, slopes, excess

    def values(self, Z: np.ndarray) -> np.ndarray:
        return self.amplitude * np.concatenate([excess for *_, excess in self._blocks(Z)])

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        pulls = [
            (offsets * slopes * (1 + excess) / (1 + values)) @ weights
            for offsets, values, slopes, excess in self._blocks(Z)
        ]
        return np.hstack(pulls).T * (2 * self.amplitude * self.shares / self.lengths)

    def rates(self, Z: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """By blocks of rows: the product less one, and each factor's first and second derivative over its value."""
        lengths = self.lengths[:, None, None]
        for offsets, values, slopes, excess in self._blocks(Z):
            squares, gains = offsets * offsets, 2 * self.shares[:, None, None] / lengths / (1 + values)
            bends = RADIAL_BENDS[self.shape](squares)[0]
            yield excess, gains * slopes * offsets, gains / lengths * (slopes + 2 * bends * squares)

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return np.full(len(Z), self.amplitude * np.expm1(np.log1p(self.shares).sum()))


@dataclass(frozen=True, eq=False)
class SlopedAtoms:
    """The `atoms`, then one more for each slope: at the centre in `rows`, along the input in `columns`.

    That is the derivative of the atom by its centre, and so the covariance of a value with that slope (Morris, Mitchell
    and Ylvisaker 1993). A radial atom φ(s) gives −2 φ′(s) (z − c) M Mᵀ.
    """

    atoms: QuadraticAtoms | RadialAtoms | FactorAtoms
    rows: np.ndarray
    columns: np.ndarray

    @property
    def centres(self) -> np.ndarray:
        return self.atoms.centres

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the centres, (p,), and those of their slopes, (p, d)."""
        moments = np.zeros(self.centres.shape)
        moments[self.rows, self.columns] = weights[len(moments) :]
        return weights[: len(moments)], moments

    def values(self, Z: np.ndarray) -> np.ndarray:
        atoms = self.atoms
        if isinstance(atoms, QuadraticAtoms):
            ahead, behind = self._shifted
            return np.hstack([atoms.values(Z), (ahead.values(Z) - behind.values(Z)) / 2])
        if isinstance(atoms, FactorAtoms):
            blocks = (
                np.hstack([excess, -(1 + excess[:, self.rows]) * first[self.columns, :, self.rows].T])
                for excess, first, _ in atoms.rates(Z)
            )
            return atoms.amplitude * np.vstack(list(blocks))
        value, slope = RADIAL_SHAPES[atoms.shape](self._squared(atoms, Z))
        return atoms.amplitude * np.hstack([value, -2 * slope[:, self.rows] * self._offsets(Z)])

    def derivatives(self, Z: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Those of `values`, each row along its own input."""
        atoms, places = self.atoms, np.arange(len(Z))
        if isinstance(atoms, QuadraticAtoms):
            steps = np.eye(Z.shape[1])[along]
            return (self.values(Z + steps) - self.values(Z - steps)) / 2
        if isinstance(atoms, FactorAtoms):
            excess, first, second = (np.concatenate(parts, axis=-2) for parts in zip(*atoms.rates(Z), strict=True))
            own, same = first[along, places], along[:, None] == self.columns
            both = np.where(
                same, second[along, places][:, self.rows], own[:, self.rows] * first[self.columns, :, self.rows].T
            )
            return atoms.amplitude * np.hstack([(1 + excess) * own, -(1 + excess[:, self.rows]) * both])
        squared, stretch = self._squared(atoms, Z), self._stretch[along]
        slope, bend = RADIAL_SHAPES[atoms.shape](squared)[1], RADIAL_BENDS[atoms.shape](squared)[0]
        own = (Z * stretch).sum(axis=1, keepdims=True) - stretch @ self.centres.T
        both = 2 * (bend * own)[:, self.rows] * self._offsets(Z) + slope[:, self.rows] * stretch[:, self.columns]
        return 2 * atoms.amplitude * np.hstack([slope * own, -both])

    def gradient(self, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        atoms, (own, moments) = self.atoms, self.moments(weights)
        if isinstance(atoms, QuadraticAtoms):
            ahead, behind = (shifted.gradient(Z, weights[len(own) :]) for shifted in self._shifted)
            return atoms.gradient(Z, own) + (ahead - behind) / 2
        if isinstance(atoms, FactorAtoms):
            pulls, moments = [], moments.T[:, None]
            for excess, first, second in atoms.rates(Z):
                whole = own - (moments * first).sum(axis=0)
                pulls.append(((1 + excess) * (first * whole - moments * (second - first * first))).sum(axis=2))
            return atoms.amplitude * np.hstack(pulls).T
        squared, moments = self._squared(atoms, Z), moments @ self._stretch
        slope, bend = RADIAL_SHAPES[atoms.shape](squared)[1], RADIAL_BENDS[atoms.shape](squared)[0]
        pull = 2 * slope * own - 4 * bend * (Z @ moments.T - (self.centres * moments).sum(axis=1))
        towards = (Z * pull.sum(axis=1, keepdims=True) - pull @ self.centres) @ self._stretch
        return atoms.amplitude * (towards - 2 * slope @ moments)

    def diagonal(self, Z: np.ndarray) -> np.ndarray:
        return self.atoms.diagonal(Z)

    @cached_property
    def _shifted(self) -> list[QuadraticAtoms | RadialAtoms | FactorAtoms]:
        """Quadratic atoms are quadratic in their centres too, so a central difference of any length is exact."""
        steps = np.eye(self.centres.shape[1])[self.columns]
        return [replace(self.atoms, centres=self.centres[self.rows] + sign * steps) for sign in (1, -1)]

    @cached_property
    def _stretch(self) -> np.ndarray:
        assert isinstance(self.atoms, RadialAtoms)
        return self.atoms.metric @ self.atoms.metric.T

    def _offsets(self, Z: np.ndarray) -> np.ndarray:
        return (Z @ self._stretch)[:, self.columns] - (self.centres @ self._stretch)[self.rows, self.columns]

    def _squared(self, atoms: RadialAtoms, Z: np.ndarray) -> np.ndarray:
        return cdist(Z @ atoms.metric, self.centres @ atoms.metric, "sqeuclidean")


CONSTANT = PolynomialAtoms(np.full((1, 1), -1))

CentredAtoms = QuadraticAtoms | BowlAtoms | RadialAtoms | FactorAtoms
Atoms = RidgeAtoms | LayeredAtoms | PolynomialAtoms | FormAtom | CentredAtoms | SlopedAtoms


def recentred(atoms: CentredAtoms | SlopedAtoms, centres: np.ndarray) -> CentredAtoms | SlopedAtoms:
    """The same atoms at other centres. Slopes stay with their rows."""
    if isinstance(atoms, SlopedAtoms):
        return replace(atoms, atoms=replace(atoms.atoms, centres=centres))
    return replace(atoms, centres=centres)
