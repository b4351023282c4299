"""Choose the dictionary for one output of one region. Every fit starts afresh from the deterministic start."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import Fit, fit_kernel
from sbo.surrogate.ridge import fit_ridge
from sbo.surrogate.warps import InputWarp, OutputWarp, likely_warps

# The families of atoms that compete, besides radial ones with a length for each input.
FAMILIES = frozenset({"isotropic", "rotated", "factor", "ridge", "warps"})
MOST_ROTATED_INPUTS = 12
MOST_FACTOR_ENTRIES = 120_000
# Leave-one-out errors flatter tuned atoms, so ridge atoms must beat the others' by this factor.
RIDGE_HANDICAP = 1.5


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


def best_kernel(X: np.ndarray, y: np.ndarray, frames: Frames, objective: bool, thorough: bool, noisy: bool) -> Fit:
    """The centred atoms with the highest evidence. An objective, or a `thorough` search, tries more families."""
    n, d = X.shape
    warps = likely_warps(y, constraint=not objective) if "warps" in FAMILIES else [OutputWarp()]
    fit = partial(fit_kernel, X, y, warps=warps, steps=15, tolerance=0.2, bowl=objective, noisy=noisy)
    # A warp that leads at the start tends to keep its lead, so the plain output gets a fit of its own.
    fits = [fit(frames.plain, shape="gaussian", warps=warps[:1])]
    # Over a narrow range a logarithm is a straight line.
    if "warps" in FAMILIES and (frames.logged.radius[frames.logged.floor > 0] > 0.05).any():
        fits.append(fit(frames.logged, shape="gaussian"))
    inputs = max(fits, key=lambda fit: fit.evidence).expansion.inputs
    if objective or thorough or len(fits) == 1:
        fits.append(fit(inputs))
    if objective and d > 1 and "isotropic" in FAMILIES:
        fits.append(fit(frames.cube, family="isotropic"))
    if objective and 1 < d <= MOST_ROTATED_INPUTS and n > 2 * d and "rotated" in FAMILIES:
        fits.append(fit(inputs, family="rotated", shape="gaussian", steps=20))
    if objective and d > 1 and n > 1.5 * d and n * n * d < MOST_FACTOR_ENTRIES and "factor" in FAMILIES:
        fits.append(fit(inputs, family="factor", length=0.4))
        fits.append(fit(inputs, family="factor", shape="gaussian"))
    return max(fits, key=lambda fit: fit.evidence)


def with_ridges(X: np.ndarray, y: np.ndarray, rival: Fit) -> Expansion:
    """Tuned ridge atoms under the rival's warps if they predict the better half of the rows best; else the rival."""
    inputs, warp, (n, d) = rival.expansion.inputs, rival.expansion.warp, X.shape
    if "ridge" not in FAMILIES or n < 2 * d + 4 or not np.ptp(y):
        return rival.expansion
    t = warp.forward(y)
    ridges = fit_ridge(inputs.forward(X), t, steps=25)
    better = np.argsort(y, kind="stable")[: n // 2]
    errors = np.abs([y - warp.inverse(t - ridges.residuals)[0], rival.residuals])[:, better]
    own, other = np.log(errors + 1e-12 * np.ptp(y)).mean(axis=1)
    if own + np.log(RIDGE_HANDICAP) < other:
        return replace(rival.expansion, terms=ridges.terms)
    return rival.expansion
