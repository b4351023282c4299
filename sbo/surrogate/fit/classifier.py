"""Which side of a boundary a point lies on: centred atoms under a probit likelihood, by expectation propagation.

A regression on the labels would put a step of its own between each pair of neighbours. Here a label only bounds the
sign of a smooth function, so rows on both sides close in on the boundary. See Rasmussen and Williams, section 3.6.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import log_ndtr

from sbo.surrogate.model.atoms import QuadraticAtoms, RadialAtoms
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Term
from sbo.surrogate.model.warps import InputWarp, OutputWarp

# The radial atoms' amplitude and length, and the variance of the labels: a plane, a curved rim, patches, and chance.
BOUNDARIES = ((1e-3, 1.5, 1e-5), (1.0, 1.5, 1e-4), (4.0, 0.5, 1e-3), (0.1, 1.5, 2.0))
TREND = np.array([1.0, 4.0, 0.0, 0.0])
SWEEPS, DAMPING, LEAST_PRECISION = 14, 0.6, 1e-4


class _Sites(NamedTuple):
    """Gaussian rows that stand in for the labels, and the log probability of each label given the others."""

    whitener: np.ndarray
    means: np.ndarray
    left_out: float


def classify(X: np.ndarray, labels: np.ndarray, inputs: InputWarp) -> Expansion:
    """A model whose chance of being positive is that of the label +1. The others are −1."""
    Z, d = inputs.forward(X), X.shape[1]
    trend, models = QuadraticAtoms(Z, TREND / [1, d, 1, 1]), []
    for amplitude, length, noise in BOUNDARIES:
        kernel = RadialAtoms(Z, np.eye(d) / (length * np.sqrt(d / 2)), amplitude, "matern52"), trend
        sites = _propagate(kernel[0].values(Z) + trend.values(Z), labels, noise)
        weights = sites.whitener @ (sites.means @ sites.whitener)
        terms, posterior = (
            tuple(Term(atoms, weights) for atoms in kernel),
            KernelPosterior(kernel, sites.whitener, 1, noise),
        )
        models.append((sites.left_out, Expansion(inputs, terms, OutputWarp(), posterior)))
    return max(models, key=lambda pair: pair[0])[1]


def _propagate(K: np.ndarray, labels: np.ndarray, noise: float) -> _Sites:
    precisions, pulls = np.full(len(K), 1.0), labels.astype(float)
    for _ in range(SWEEPS):
        means, factor = pulls / precisions, cholesky(K + np.diag(1 / precisions), lower=True, check_finite=False)
        whitener = solve_triangular(factor, np.eye(len(K)), lower=True, check_finite=False).T
        own = np.square(whitener).sum(axis=1)
        mean, variance = means - whitener @ (means @ whitener) / own, np.maximum(1 / own - 1 / precisions, 0)
        deviation = np.sqrt(variance + noise)
        z = np.clip(labels * mean / deviation, -20, 20)
        hazard = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        shrinkage = hazard * (z + hazard)
        wanted = np.maximum(shrinkage / (noise + variance * (1 - shrinkage)), LEAST_PRECISION)
        precisions += DAMPING * (wanted - precisions)
        pulls += DAMPING * (wanted * (mean + labels * deviation / (z + hazard)) - pulls)
    return _Sites(whitener, means, float(log_ndtr(z).sum()))
