"""Choose the dictionary for one output of one region. Every fit starts afresh from the deterministic start."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import clone

from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import Fit, fit_kernel
from sbo.surrogate.ridge import fit_ridge
from sbo.surrogate.warps import InputWarp, OutputWarp, likely_warps

# The families of atoms that compete, besides radial ones with a length for each input.
FAMILIES = frozenset({"isotropic", "rotated", "factor", "ridge", "warps"})
MOST_ROTATED_INPUTS = 20
MOST_FACTOR_ENTRIES = 120_000
# Leave-one-out errors flatter tuned atoms, so ridge atoms must beat the others' by this factor.
RIDGE_HANDICAP = 2.0
# Likewise axes that were tuned on the same rows, by this much log evidence.
AXES_HANDICAP = 5.0


@dataclass(frozen=True, eq=False)
class Frames:
    """A region's inputs scaled to their own ranges, likewise after logarithms, and all by one length."""

    plain: InputWarp
    logged: InputWarp
    cube: InputWarp


@dataclass(frozen=True, eq=False)
class Borrowed:
    """The user's regressor, fitted to scaled inputs and a standardized output."""

    regressor: Any
    inputs: InputWarp
    warp: OutputWarp

    @classmethod
    def fit(cls, template: Any, X: np.ndarray, y: np.ndarray, inputs: InputWarp, seed: int) -> "Borrowed":
        regressor, warp = clone(template), OutputWarp().standardized(y)
        unseeded = [
            key for key, value in regressor.get_params().items() if key.endswith("random_state") and value is None
        ]
        if unseeded:
            regressor.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        regressor.fit(inputs.forward(X), warp.forward(y))
        return cls(regressor, inputs, warp)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(np.ravel(self.regressor.predict(self.inputs.forward(X))))[0]


class Contest:
    """The dictionaries that compete for one output. An objective, or a `thorough` contest, has more of them."""

    def __init__(self, X: np.ndarray, y: np.ndarray, frames: Frames, objective: bool, noisy: bool) -> None:
        self.X, self.y, self.frames, self.objective, self.noisy = X, y, frames, objective, noisy
        self.warps = likely_warps(y, constraint=not objective) if "warps" in FAMILIES else [OutputWarp()]
        steps, tolerance = (15, 0.2) if objective else (11, 0.5)
        self.fit = partial(
            fit_kernel, X, y, warps=self.warps, steps=steps, tolerance=tolerance, bowl=objective, noisy=noisy
        )

    def winner(self, thorough: bool) -> Expansion:
        best, (n, d) = max(self._centred(thorough), key=attrgetter("evidence")), self.X.shape
        tunable = self.objective and n >= 2 * d + 4 and np.ptp(self.y) and not self.noisy
        return self._with_ridges(best) if tunable and "ridge" in FAMILIES else best.expansion

    def _centred(self, thorough: bool) -> list[Fit]:
        fit, frames, (n, d) = self.fit, self.frames, self.X.shape
        # A warp that leads at the start tends to keep its lead, so the plain output gets a fit of its own.
        fits = [fit(frames.plain, shape="gaussian", warps=self.warps[:1])]
        # Over a narrow range a logarithm is a straight line.
        if "warps" in FAMILIES and (frames.logged.radius[frames.logged.floor > 0] > 0.05).any():
            fits.append(fit(frames.logged, shape="gaussian"))
        inputs = max(fits, key=attrgetter("evidence")).expansion.inputs
        if self.objective or thorough or len(fits) == 1:
            fits.append(fit(inputs))
        if not self.objective or d == 1:
            return fits
        if "isotropic" in FAMILIES:
            fits.append(fit(frames.cube, family="isotropic"))
        if "rotated" in FAMILIES and d <= MOST_ROTATED_INPUTS and n > 2 * d:
            fits.append(fit(inputs, family="rotated", shape="gaussian", steps=20))
        if "factor" in FAMILIES and n > 1.5 * d and n * n * d < MOST_FACTOR_ENTRIES:
            fits += [fit(inputs, family="factor", length=0.4), fit(inputs, family="factor", shape="gaussian")]
        return fits

    def _with_ridges(self, rival: Fit) -> Expansion:
        """Tune ridge atoms, which can win by themselves, or by lending radial atoms the axes that they have found."""
        warp, inputs = rival.expansion.warp, self.frames.cube
        Z, t = inputs.forward(self.X), warp.forward(self.y)
        ridges = fit_ridge(Z, t, steps=25)
        slopes = sum((term.atoms.gradient(Z, term.weights) for term in ridges.terms), np.zeros(Z.shape))
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
        turned = self.fit(inputs, warps=[warp], axes=np.linalg.eigh(slopes.T @ slopes)[1])
        best = turned if turned.evidence - AXES_HANDICAP > rival.evidence else rival
        better = np.argsort(self.y, kind="stable")[: len(t) // 2]
        errors = np.abs([self.y - warp.inverse(t - ridges.residuals)[0], best.residuals])[:, better]
        own, other = np.log(errors + 1e-12 * np.ptp(self.y)).mean(axis=1)
        return replace(turned.expansion, terms=ridges.terms) if own + np.log(RIDGE_HANDICAP) < other else best.expansion
