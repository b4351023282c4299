"""A model of the residuals near the best run, and a misfit that allows for that model's own error.

u  the free continuous variables, in the unit cube
r  simulated less measured values, each divided by its noise

The model gives r(u) with an error of covariance s(u)² S, which vanishes at the runs. Along the eigenvectors of S, with
eigenvalues λ, the deviance is Σ r² / (1 + s² λ). Far from the runs it rules little out, so that an error in the model's
slopes cannot pass for information.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from sbo.core.space import Space
from sbo.search.geometry import features
from sbo.surrogate.selection.modal import fit_modes
from sbo.surrogate.selection.selector import Observations, Scalings

# The model's error is taken as this many times its own estimate. Heuristic: see benchmarks/calibration.py.
CAUTION = 2.0
DIFFERENCE_STEP = 1e-4

Terms = Callable[[np.ndarray], np.ndarray]


class LocalModel:
    """Fitted to the residuals R (n, m) of the runs X, the best first. Discrete variables stay at its values."""

    def __init__(self, space: Space, X: np.ndarray, R: np.ndarray) -> None:
        self._space, self._U = space, space.to_unit(X)
        inputs = features(space, self._U)
        self.modes, model, _ = fit_modes(Observations(inputs, inputs[:, 0], Scalings.of(inputs)), R)
        self.expansion = replace(model, posterior=replace(model.posterior, noise=0.0))
        self.start = self._U[0, ~space.discrete].clip(0, 1)

    def inputs(self, u: np.ndarray) -> np.ndarray:
        U = np.repeat(self._U[:1], len(u), axis=0)
        U[:, ~self._space.discrete] = u
        return features(self._space, U)

    def residuals(self, u: np.ndarray) -> np.ndarray:
        return self.modes.values(self.expansion.predict(self.inputs(u[None])))[0]


class Reduced(NamedTuple):
    """r along the eigenvectors of S, and the variance of the model's error along each."""

    r: np.ndarray
    variance: np.ndarray


class Misfit:
    """The model's residuals times `scales`. Each function takes points (n, p), and returns terms to be squared."""

    def __init__(self, model: LocalModel, scales: np.ndarray) -> None:
        self.model = model
        basis, triangle = np.linalg.qr((model.modes.shapes * scales).T)
        _, deviations, turn = np.linalg.svd(model.expansion.scatter @ triangle.T, full_matrices=False)
        self._shapes, self._centre = triangle.T @ turn.T, model.modes.centre * scales @ basis @ turn.T
        self._variances = np.square(CAUTION * deviations)

    def at(self, u: np.ndarray) -> Reduced:
        inputs, expansion = self.model.inputs(u), self.model.expansion
        r = self._centre + expansion.predict(inputs) @ self._shapes
        return Reduced(r, np.square(expansion.spread(inputs))[:, None] * self._variances)

    def deviance(self, u: np.ndarray) -> np.ndarray:
        r, variance = self.at(u)
        return r / np.sqrt(1 + variance)

    def likelihood(self, u: np.ndarray) -> np.ndarray:
        """−2 log of it: the deviance, with the price of the uncertainty that excuses a misfit."""
        r, variance = self.at(u)
        return np.column_stack([r / np.sqrt(1 + variance), np.sqrt(np.log1p(variance).sum(axis=1))])

    def expected(self, u: np.ndarray) -> np.ndarray:
        """The sum of squares that a run would have, on average. Its least lies where the model can be trusted."""
        r, variance = self.at(u)
        return np.column_stack([r, np.sqrt(variance.sum(axis=1))])


def total(terms: Terms, u: np.ndarray) -> float:
    return float(np.square(terms(u[None])).sum())


def jacobian(terms: Terms, u: np.ndarray) -> np.ndarray:
    steps = DIFFERENCE_STEP * np.eye(len(u))
    up, down = np.split(terms(np.vstack([u + steps, u - steps])), 2)
    return (up - down).T / (2 * DIFFERENCE_STEP)


def least(terms: Terms, start: np.ndarray, held: int | None = None) -> np.ndarray:
    """The nearest minimum of the sum of squares in the unit cube, with one variable `held` if need be."""
    free = np.arange(len(start)) != held

    def placed(values: np.ndarray) -> np.ndarray:
        u = start.copy()
        u[free] = values
        return u

    if not free.any():
        return start
    fit = least_squares(
        lambda values: terms(placed(values)[None])[0],
        start[free].clip(1e-9, 1 - 1e-9),
        lambda values: jacobian(terms, placed(values))[:, free],
        (0, 1),
        ftol=1e-4,
        max_nfev=30,
    )
    return placed(fit.x)
