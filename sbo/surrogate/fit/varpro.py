"""Tuning of ridge atoms by variable projection and Levenberg-Marquardt (Belyaev and Burnaev, section 4).

Θ  a row for each atom, its direction and then its offset, (p, d + 1)
Ψ  the values of the atoms, and then a column of ones
R(Θ) = |Ψα − Y|² + λ|α|² + Σ κ Θ², with α from the linear solve and κ a `decay` for each column of Θ
As in the paper, the gradient and the Hessian are those of R/2, at fixed λ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Protocol, Self, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv

from sbo.surrogate.fit.linear import LinearFit, solve
from sbo.surrogate.model.atoms import CONSTANT, RidgeAtoms
from sbo.surrogate.model.expansion import Term
from sbo.surrogate.model.shapes import RIDGE_SHAPES

FIRST_DAMPING = 0.1
_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Ridge atoms to tune, each with its shape, beside a constant."""

    theta: np.ndarray
    shapes: tuple[str, ...]

    def _runs(self) -> list[tuple[str, slice]]:
        runs, first = [], 0
        for shape, run in groupby(self.shapes):
            last = first + len(list(run))
            runs.append((shape, slice(first, last)))
            first = last
        return runs

    def evaluate(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Ψ, and the slope of each ridge atom along its direction."""
        inner = Z @ self.theta[:, :-1].T + self.theta[:, -1]
        values, slopes = zip(*(RIDGE_SHAPES[shape](inner[:, run]) for shape, run in self._runs()), strict=True)
        return np.hstack([*values, np.ones((len(Z), 1))]), np.hstack(slopes)

    def terms(self, weights: np.ndarray) -> tuple[Term, ...]:
        """The expansion of one output, given its weights in the order of Ψ."""
        ridges = [
            Term(RidgeAtoms(self.theta[run, :-1].T.copy(), self.theta[run, -1].copy(), shape), weights[run].copy())
            for shape, run in self._runs()
        ]
        return (*ridges, Term(CONSTANT, weights[len(self.theta) :].copy()))


class LeastSquares(Protocol):
    """A point of a sum of squares, as Levenberg-Marquardt needs it."""

    loss: float

    @property
    def gradient(self) -> np.ndarray: ...
    @property
    def hessian(self) -> np.ndarray: ...
    def moved(self, move: np.ndarray) -> Self: ...
    def retuned(self) -> Self: ...
    def predict(self, Z: np.ndarray) -> np.ndarray: ...


Point = TypeVar("Point", bound=LeastSquares)


class Projection:
    """A dictionary with the best weights for Z (n, d) and Y (n, q): one point of R. Without a `penalty`, GCV sets λ."""

    def __init__(
        self,
        dictionary: Dictionary,
        Z: np.ndarray,
        Y: np.ndarray,
        penalty: float | None = None,
        decay: np.ndarray | float = 0.0,
    ) -> None:
        self.dictionary, self.Z, self.Y, self._by_gcv = dictionary, Z, Y, penalty is None
        self.design, self.slopes = dictionary.evaluate(Z)
        self.linear: LinearFit = solve(self.design, Y, penalty)
        self.decay = np.broadcast_to(decay, dictionary.theta.shape)
        self.loss = self.linear.loss + float((self.decay * dictionary.theta**2).sum())

    def moved(self, move: np.ndarray) -> Self:
        """The point at Θ + `move` and the same λ."""
        theta = self.dictionary.theta + move.reshape(self.decay.shape)
        point = type(self)(replace(self.dictionary, theta=theta), self.Z, self.Y, self.linear.penalty, self.decay)
        point._by_gcv = self._by_gcv
        return point

    def retuned(self) -> Self:
        return type(self)(self.dictionary, self.Z, self.Y, None, self.decay) if self._by_gcv else self

    def predict(self, Z: np.ndarray) -> np.ndarray:
        return self.dictionary.evaluate(Z)[0] @ self.linear.weights

    def tangents(self, rows: slice = slice(None)) -> np.ndarray:
        """∂ψⱼ/∂Θⱼ side by side, (n, p(d + 1)): the Jacobian J of any output, but for the weights of the atoms."""
        padded = np.column_stack([self.Z[rows], np.ones(len(self.Z[rows]))])
        return (self.slopes[rows, :, None] * padded[:, None, :]).reshape(len(padded), -1)

    @cached_property
    def gradient(self) -> np.ndarray:
        """eᵀJ, flattened like Θ."""
        theta = self.dictionary.theta
        pull = self.slopes * (self.linear.residuals @ self.linear.weights[: len(theta)].T)
        return (np.column_stack([pull.T @ self.Z, pull.sum(axis=0)]) + self.decay * theta).ravel()

    @cached_property
    def hessian(self) -> np.ndarray:
        """Equation (11), JᵀJ − JᵀΨ(ΨᵀΨ + λI)⁻¹ΨᵀJ, summed over the outputs at the cost of one."""
        n_atoms, width = self.dictionary.theta.shape
        square, cross = np.zeros((n_atoms * width,) * 2), np.zeros((n_atoms * width, self.design.shape[1]))
        for first in range(0, len(self.Z), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            tangents = self.tangents(rows)
            square += tangents.T @ tangents
            cross += tangents.T @ self.design[rows]
        cross = cross @ self.linear.whitener
        square -= cross @ cross.T
        weights = np.repeat(self.linear.weights[:n_atoms], width, axis=0)
        square *= weights @ weights.T
        square.flat[:: len(square) + 1] += self.decay.ravel()
        return square


def step(point: Point, damping: float) -> tuple[Point, float] | None:
    """One step of equation (2): the lower point and the next damping μ, or None at a minimum."""
    while damping < 1e10:
        damped = point.hessian.copy()
        damped.flat[:: len(damped) + 1] += damping
        _, move, failed = dposv(damped.T, -point.gradient, lower=True, overwrite_a=True)
        if not failed and (trial := point.moved(move)).loss < point.loss:
            gain = (point.loss - trial.loss) / (move @ (damping * move - point.gradient))
            return trial, max(damping * max(0.2, 1 - (2 * min(gain, 1) - 1) ** 3), 1e-14)
        damping *= 5
    return None


def train(
    point: Point, steps: int, validation: tuple[np.ndarray, np.ndarray] | None = None, patience: int = 6
) -> Point:
    """Take up to `steps` steps, tuning the penalties anew after each.

    With `validation` rows (Z, Y), return the point of least error on them, once `patience` steps have not beaten it.
    """

    def error(point: Point) -> float:
        return float(((point.predict(validation[0]) - validation[1]) ** 2).sum()) if validation else 0.0

    best, least, waited, damping = point, error(point), 0, FIRST_DAMPING
    for _ in range(steps):
        if waited >= patience or (taken := step(point, damping)) is None:
            break
        point, damping, waited = taken[0].retuned(), taken[1], waited + 1
        if (latest := error(point)) <= least:
            best, least, waited = point, latest, 0
    return best
