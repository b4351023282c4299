"""A response that its weakest part decides, such as the largest stress in a beam with a depth for each section.

m(z) = c·z ± log Σₖ exp(p (wₖ zₖ + bₖ)) / p: a plane, plus a soft maximum or minimum of one line for each input. In
logarithms it is a sum of power laws at p = 1, and the largest of them as p grows. Centred atoms fit what is left.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.special import logsumexp, softmax

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Fit, View
from sbo.surrogate.model.atoms import LayeredAtoms, PolynomialAtoms, RidgeAtoms
from sbo.surrogate.model.expansion import Term

# The penalty on every parameter, and those that are tried on the plane, whose slopes can hide the corners.
PENALTY, PLANE_PENALTIES = 0.03, (0.03, 1.0)
# The range of log p, the steps of tuning, and the log evidence that each parameter costs. Heuristic.
SHARPNESS, STEPS, PARAMETER_COST = (-3.0, 3.5), 40, 2.0


@dataclass(frozen=True, eq=False)
class Envelope:
    """Under the first warp of the view of `rest`."""

    rest: Centred

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit:
        inputs, warp = self.rest.view.inputs, self.rest.view.warps[0].standardized(y)
        Z, t = inputs.forward(X), warp.forward(y)
        terms = min((_tuned(Z, t, *pair) for pair in product((1, -1), PLANE_PENALTIES)), key=lambda pair: pair[0])[1]
        fit = replace(self.rest, view=View(inputs)).fit(
            X, t - sum(term.atoms.values(Z) @ term.weights for term in terms)
        )
        own = fit.expansion.warp
        terms = (*fit.expansion.terms, *(Term(term.atoms, term.weights / own.spread) for term in terms))
        joint = replace(warp, centre=warp.centre + warp.spread * own.centre, spread=warp.spread * own.spread)
        evidence = fit.evidence - np.log(np.abs(warp.inverse(t)[1])).sum() - PARAMETER_COST * (3 * Z.shape[1] + 1)
        return Fit(replace(fit.expansion, terms=terms, warp=joint), y - warp.inverse(t - fit.residuals)[0], evidence)


def _tuned(Z: np.ndarray, t: np.ndarray, sign: int, plane_penalty: float) -> tuple[float, tuple[Term, ...]]:
    """The penalized error, and the terms. The parameters are w, b, c and log p."""
    d = Z.shape[1]
    penalties = np.append(np.repeat([PENALTY, PENALTY, plane_penalty], d), PENALTY)

    def parts(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        return Z * theta[:d] + theta[d : 2 * d], theta[2 * d : -1], np.exp(np.clip(theta[-1], *SHARPNESS))

    def errors(theta: np.ndarray) -> np.ndarray:
        lines, plane, p = parts(theta)
        misses = Z @ plane + sign * logsumexp(p * lines, axis=1) / p - t
        return np.append(misses - misses.mean(), penalties * theta)

    def slopes(theta: np.ndarray) -> np.ndarray:
        lines, _, p = parts(theta)
        shares = softmax(p * lines, axis=1)
        by_sharpness = (shares * lines).sum(axis=1) - logsumexp(p * lines, axis=1) / p
        columns = np.column_stack([sign * shares * Z, sign * shares, Z, sign * by_sharpness])
        return np.vstack([columns - columns.mean(axis=0), np.diag(penalties)])

    first = np.r_[np.where(sign * t @ (Z - Z.mean(axis=0)) > 0, 1.0, -1.0), np.zeros(2 * d), 0.7]
    found = least_squares(errors, first, slopes, method="lm", max_nfev=STEPS, ftol=1e-3)
    theta, (_, plane, p) = found.x, parts(found.x)
    layers = (
        RidgeAtoms(np.diag(p * theta[:d]), p * theta[d : 2 * d], "exp"),
        RidgeAtoms(np.ones((d, 1)), np.zeros(1), "log"),
    )
    return found.cost, (
        Term(LayeredAtoms(layers), np.array([sign / p])),
        Term(PolynomialAtoms(np.arange(d)[:, None]), plane),
    )
