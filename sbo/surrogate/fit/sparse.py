"""Sparse polynomials: a few monomials, some of high degree, chosen from many more than there are rows.

Φ  the monomials at the rows; γ the prior variance of each one's weight w
Sparse Bayesian learning, with K = Φ diag(γ) Φᵀ + ν I, scales each γ by a power of (φᵀK⁻¹t)² / φᵀK⁻¹φ, which drives the
variances of needless monomials to zero. The first steps pool that ratio over monomials of one kind, and over those in
the same inputs; on test polynomials that took a quarter fewer rows to find the truth. The survivors are ranked, and the
evidence chooses how many to keep.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from sbo.surrogate.fit.recipe import Fit, View
from sbo.surrogate.model.atoms import PolynomialAtoms
from sbo.surrogate.model.expansion import Expansion, LinearPosterior, Term
from sbo.surrogate.model.warps import WarpedOutputs

MOST_MONOMIALS = 420
HIGHEST_DEGREE = 6
# The residual, relative to the output's deviation, below which a fit is exact but for rounding.
EXACT = 1e-10
SPARE_ROWS = 2
POOLED_STEPS, OWN_STEPS = 11, 7


@dataclass(frozen=True, eq=False)
class _Monomials:
    """Candidates with their prior variances, labelled by kind (x²y, say) and by the inputs that they hold."""

    factors: np.ndarray
    prior: np.ndarray
    kinds: np.ndarray
    supports: np.ndarray


@cache
def _monomials(d: int) -> _Monomials:
    """As many kinds of monomial as fit in MOST_MONOMIALS, simplest first."""
    pairs = list(combinations(range(d), 2)) if d * d < 2 * MOST_MONOMIALS else []
    kinds: list[list[tuple[int, ...]]] = [
        [(i, i) for i in range(d)],
        [*pairs],
        [(i,) * power for power in (3, 4) for i in range(d)],
        [term for i, j in pairs for term in ((i, i, j), (i, j, j))],
        [(i,) * power for power in (5, 6) for i in range(d)],
    ]
    if pairs:
        kinds.append([*combinations(range(d), 3)])
    if d <= 8:
        kinds.append([term for term in combinations_with_replacement(range(d), 4) if len(set(term)) > 1])
    terms: list[tuple[int, ...]] = [(), *((i,) for i in range(d))]
    for kind in kinds:
        if len(terms) + len(kind) <= MOST_MONOMIALS:
            terms += kind
    factors = np.array([term + (-1,) * (HIGHEST_DEGREE - len(term)) for term in terms])
    prior = np.array([0.3 ** len(term) * (2 / (d + 2)) ** max(len(set(term)) - 1, 0) for term in terms])
    powers = (factors[:, :, None] == np.arange(d)).sum(axis=1)
    labels = (np.unique(key, axis=0, return_inverse=True)[1].ravel() for key in (np.sort(powers), powers > 0))
    return _Monomials(factors, prior, *labels)


@cache
def _complete(d: int, degree: int) -> np.ndarray:
    """Every monomial up to `degree`, lowest first."""
    terms = (term for power in range(degree + 1) for term in combinations_with_replacement(range(d), power))
    return np.array([term + (-1,) * (degree - len(term)) for term in terms])


def _ranked(Phi: np.ndarray, monomials: _Monomials, t: np.ndarray) -> np.ndarray:
    """The columns of Φ, most needed first."""
    n, alive, variances, noise = len(t), np.arange(Phi.shape[1]), monomials.prior / monomials.prior.sum(), 1e-5
    for step in range(POOLED_STEPS + OWN_STEPS):
        K = (Phi * variances) @ Phi.T
        K.flat[:: n + 1] += noise + 1e-13 * K.trace()
        whitener = lapack.dtrtri(lapack.dpotrf(K.T, lower=True, overwrite_a=True)[0], lower=True)[0]
        whitened = whitener @ Phi
        seen = np.square(whitener @ t @ whitened) * variances
        expected = np.einsum("ij,ij->j", whitened, whitened) * variances + 1e-300
        variances = variances * (seen / expected) ** (0.3 if step < POOLED_STEPS else 0.75)
        if step < POOLED_STEPS:
            for label in (monomials.kinds[alive], monomials.supports[alive]):
                variances *= (np.bincount(label, seen)[label] / np.bincount(label, expected)[label]) ** 0.33
        keep = variances >= 1e-14 * variances.max()
        alive, variances, Phi, noise = alive[keep], variances[keep], Phi[:, keep], noise / 4
        if len(alive) < n - SPARE_ROWS:
            break
    return alive[np.argsort(-variances * np.square(Phi).sum(axis=0), kind="stable")]


def _least_squares(Phi: np.ndarray, t: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """The leading independent columns that maximize the evidence for `t`, and that evidence."""
    n = len(t)
    columns = np.arange(min(Phi.shape[1], max(n - SPARE_ROWS, 1)))
    Q, R = qr(Phi[:, columns], mode="economic", check_finite=False)
    independent = np.abs(R.diagonal()) > 1e-9 * np.abs(R[0, 0])
    if not independent.all():
        columns = columns[independent]
        Q, R = qr(Phi[:, columns], mode="economic", check_finite=False)
    parts = t @ Q
    squares = np.square(t - Q @ parts).sum() + np.append(np.cumsum(parts[:0:-1] ** 2)[::-1], 0)
    spare = np.maximum(n - 1 - np.arange(len(columns)), 1)
    variances = np.maximum(squares / spare, EXACT**2)
    evidence = -spare / 2 * np.log(variances) - np.cumsum(np.log(np.abs(R.diagonal())) + costs[columns])
    size = int(evidence.argmax()) + 1
    return columns[:size], float(evidence[size - 1])


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A sparse polynomial or, with a `degree`, a complete one.

    Its evidence can be compared with that of centred atoms. Its residuals do not count the choice of monomials, so they
    are optimistic unless the fit is exact.
    """

    view: View
    degree: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit:
        Z, outputs, degree = self.view.inputs.forward(X), WarpedOutputs.of(y, self.view.warps), self.degree
        monomials = _monomials(Z.shape[1])
        factors = _complete(Z.shape[1], degree) if degree else monomials.factors
        costs = np.full(len(factors), 0.6) if degree else np.log(1 / monomials.prior) / 2
        Phi = PolynomialAtoms(factors).values(Z)
        choices = []
        for warp, t, log_jacobian in zip(outputs.warps, outputs.T, outputs.log_jacobians, strict=True):
            order = np.arange(len(factors)) if degree or not t.any() else _ranked(Phi, monomials, t)
            order = np.append(0, order[order > 0])
            kept, evidence = _least_squares(Phi[:, order], t, costs[order])
            choices.append((evidence + log_jacobian, warp, t, order[kept]))
        evidence, warp, t, columns = max(choices, key=lambda choice: choice[0])

        Q, R = qr(Phi[:, columns], mode="economic", check_finite=False)
        errors = t - Q @ (t @ Q)
        noise = float(errors @ errors / max(len(t) - len(columns), 1))
        highest = max(1, int((factors[columns] >= 0).sum(axis=1).max()))
        atoms = PolynomialAtoms(factors[columns, :highest])
        inverse = solve_triangular(R, np.eye(len(R)), check_finite=False)
        posterior = LinearPosterior((atoms,), inverse * np.sqrt(noise), noise)
        left_out = t - errors / np.maximum(1 - np.square(Q).sum(axis=1), 1e-9)
        expansion = Expansion(self.view.inputs, (Term(atoms, inverse @ (t @ Q)),), warp, posterior)
        return Fit(expansion, y - warp.inverse(left_out)[0], float(evidence))
