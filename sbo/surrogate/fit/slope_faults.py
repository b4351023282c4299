"""Find the slopes that contradict the values: a wrong sign, a wrong unit, or numbers that mean nothing.

All of the slopes, those along one input, or those of one row may be at fault. Each such suspicion changes t in a few
places, so its gain follows from K⁻¹ without a new fit. The likeliest is then tried with a tuned fit, since atoms that
are too smooth make true slopes look wrong as well.

A factor is judged by the evidence. Slopes without meaning can be very likely in themselves, as zeros are, so they are
judged by the evidence of the values alone, given the slopes.
"""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Fit
from sbo.surrogate.model.expansion import Expansion, KernelPosterior

# The log evidence that a fault costs: a wrong sign, another factor, and slopes without meaning. Heuristic.
REVERSED_COST, SCALED_COST, MEANINGLESS_COST = 3.0, 8.0, 5.0
# That of blaming one input or row of many is this many times the logarithm of their number, and for a row so much more.
CHOICE_COST, ROW_COST = 2.0, 10.0
# A factor closer to one than this is a matter of accuracy, which the slopes' noise takes up.
LEAST_FACTOR = 1.5
# Slopes are doubted from this strain on, and a factor has to cut it to this share.
LEAST_STRAIN, RELIEF = 0.01, 0.8
# Tuning and the factor depend on each other, so they take turns.
REFINEMENTS = 2
# The search ends after so many faults. Slopes are called noisy if the fit misses them by this share of their size.
MOST_FAULTS, NOISY_SHARE = 8, 0.1


class SlopeFault(NamedTuple):
    """The slopes along one input, those of one row, or all. The `factor` mends them; NaN leaves them out."""

    factor: float
    column: int | None = None
    row: int | None = None

    @property
    def kind(self) -> str:
        return "dropped" if np.isnan(self.factor) else "reversed" if self.factor == -1 else "scaled"

    def covers(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return ((self.row is None) | (rows == self.row)) & ((self.column is None) | (columns == self.column))

    @property
    def verdict(self) -> str:
        """To follow "the slopes"."""
        return {
            "dropped": "contradict the values, and were left out",
            "reversed": "have the wrong sign, and were reversed",
            "scaled": f"contradict the values, and were multiplied by {self.factor:.3g}",
        }[self.kind]


def mended(slopes: np.ndarray, *faults: SlopeFault) -> np.ndarray:
    slopes = slopes.copy()
    for fault in faults:
        slopes[tuple(slice(None) if place is None else place for place in (fault.row, fault.column))] *= fault.factor
    return slopes


def slope_faults(
    recipe: Centred, X: np.ndarray, y: np.ndarray, slopes: np.ndarray, rows: bool = True
) -> tuple[np.ndarray, list[SlopeFault]]:
    """The mended slopes, and what was wrong with them. With `rows`, a single row may be blamed."""

    def fitted(slopes: np.ndarray, steps: int = recipe.steps) -> _Fitted:
        return _Fitted(replace(recipe, steps=steps).fit(X, y, slopes), X, y, slopes)

    def tried(suspicion: _Suspicion, best: _Fitted) -> tuple[float, SlopeFault, _Fitted]:
        _, credit, fault = suspicion
        trial = fitted(mended(slopes, fault))
        for _ in range(REFINEMENTS * (fault.kind == "scaled")):
            change, gain = trial.likeliest_factor(fault)
            fault, credit = fault._replace(factor=fault.factor * change), credit + gain
            trial = fitted(mended(slopes, fault))
        return trial.evidence(fault) + credit - best.evidence(fault), fault, trial

    faults, best = list[SlopeFault](), None
    Z = recipe.view.inputs.forward(X)

    def relieves(fault: SlopeFault) -> bool:
        """One row adds too little to the strain to be judged by it."""
        mends = fault.kind == "dropped" or _strain(X, Z, y, mended(slopes, fault)) < RELIEF * strain
        return fault.row is not None or (strain > LEAST_STRAIN and mends)

    while len(faults) < MOST_FAULTS and len(y) > 1 and np.isfinite(slopes).any():
        if (strain := _strain(X, Z, y, slopes)) <= LEAST_STRAIN and not rows:
            break
        suspicions = sorted(fitted(slopes, 0).suspicions(rows), key=itemgetter(0))
        if not (likeliest := {one.fault.kind: one for one in suspicions if one.gain > 0 and relieves(one.fault)}):
            break
        best = best or fitted(slopes)
        passed = [trial for one in likeliest.values() if (trial := tried(one, best))[0] > 0]
        if not passed:
            break
        # Slopes that a factor mends are worth more than none.
        _, fault, best = max(passed, key=lambda trial: (trial[1].kind != "dropped", trial[0]))
        slopes, faults = mended(slopes, fault), [*faults, fault]
    return slopes, faults


def _strain(X: np.ndarray, Z: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> float:
    """By what share, on average, the rise from a row to its nearest lies outside those that their slopes promise.

    This needs no model, and is zero at the corners of a convex response, which no smooth model can follow.
    """
    rows = np.flatnonzero(np.isfinite(slopes).any(axis=1))
    if len(rows) < 2:
        return 0.0
    distances = cdist(Z[rows], Z[rows])
    nearest = rows[np.argsort(np.where(distances > 0, distances, np.inf), axis=1)[:, : min(2, len(rows) - 1)].T]
    rise, step = y[nearest] - y[rows], X[nearest] - X[rows]
    low, high = np.sort([np.nansum(slopes[ends] * step, axis=2) for ends in (rows, nearest)], axis=0)
    outside = np.maximum(np.maximum(low - rise, rise - high), 0)
    return float(np.mean(outside / (np.abs([low, high, rise]).max(axis=0) + 1e-300)))


def slope_misfit(model: Expansion, X: np.ndarray, slopes: np.ndarray) -> float:
    """By what share of their size the model misses the slopes that it was fitted to: their noise, in the median row."""
    # Any miss is a large share of a slope of zero.
    rows = np.nan_to_num(slopes).any(axis=1)
    sizes, misses = (
        np.linalg.norm(np.nan_to_num(part / model.inputs.slope(X[rows])), axis=1)
        for part in (slopes[rows], slopes[rows] - model.gradient(X[rows]))
    )
    return float(np.median(misses / (sizes + 1e-300))) if rows.any() else 0.0


def noise_verdict(misfit: float) -> str:
    """To follow "the slopes"; empty if the misfit is too small to mention."""
    verdict = f"differ from what the values allow by some {min(misfit, 1):.0%}, and count as noisy"
    return verdict if misfit > NOISY_SHARE else ""


class _Suspicion(NamedTuple):
    """`credit` is the part of the gain that a fit with the mended slopes does not show."""

    gain: float
    credit: float
    fault: SlopeFault


class _Fitted:
    """t holds the n warped values and the slopes, P = K⁻¹, α = P t and q = tᵀα. The log evidence is −N/2·log q."""

    def __init__(self, fit: Fit, X: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> None:
        model, self.fit, self.n, self.alpha = fit.expansion, fit, len(y), fit.expansion.terms[0].weights
        assert isinstance(model.posterior, KernelPosterior)
        (self.rows, self.columns), (values, rates) = np.nonzero(np.isfinite(slopes)), model.warp.tangent(y)
        self.units = (model.inputs.slope(X) * rates[:, None])[self.rows, self.columns]
        self.t = np.append(values, slopes[self.rows, self.columns] / self.units)
        self.P, self.log_jacobian = model.posterior.whitener @ model.posterior.whitener.T, -np.log(np.abs(rates)).sum()
        self.q = max(float(self.t @ self.alpha), 1e-300)

    def evidence(self, fault: SlopeFault) -> float:
        """That by which such a fault is judged."""
        if fault.kind == "dropped" and fault.row is None:
            return self._of_values(self.P[: self.n, : self.n], self.alpha[: self.n], self.q / len(self.t))
        return self.fit.evidence

    def _of_values(self, P: np.ndarray, alpha: np.ndarray, variance: float) -> float:
        misfit = alpha @ np.linalg.solve(P, alpha) / variance
        return float(self.log_jacobian + (np.linalg.slogdet(P)[1] - self.n * np.log(variance) - misfit) / 2)

    def suspicions(self, rows: bool) -> Iterator[_Suspicion]:
        columns, blamed = np.unique(self.columns).tolist(), np.unique(self.rows).tolist() * rows
        costs = {SlopeFault(1.0): 0.0}
        costs |= {SlopeFault(1.0, column): CHOICE_COST * np.log(len(columns)) for column in columns if len(columns) > 1}
        costs |= {
            SlopeFault(1.0, row=row): CHOICE_COST * np.log(self.n) + ROW_COST for row in blamed if len(blamed) > 1
        }
        for fault, cost in costs.items():
            own, (a, b, e) = self._places(fault), self._parabola(fault)
            factors = {-1.0: REVERSED_COST}
            if fault.row is None and abs(np.log(abs(c := self.likeliest_factor(fault)[0]))) > np.log(LEAST_FACTOR):
                factors[c] = SCALED_COST
            for c, charge in factors.items():
                credit, q = len(own) * np.log(abs(c)) - charge - cost, max(a * c * c + 2 * b * c + e, 1e-14 * self.q)
                yield _Suspicion(credit - len(self.t) / 2 * np.log(q / self.q), credit, fault._replace(factor=c))
            yield self._dropped(own, fault._replace(factor=np.nan), cost + MEANINGLESS_COST)

    def likeliest_factor(self, fault: SlopeFault) -> tuple[float, float]:
        """The factor c on those m slopes, and the logarithm of |c|ᵐ, by which it raises their density."""
        N, m, (a, b, e) = len(self.t), len(self._places(fault)), self._parabola(fault)
        roots = np.roots([(m - N) * a, (2 * m - N) * b, m * e]).real
        # One root has each sign.
        c = float(
            min(
                roots[roots != 0],
                key=lambda c: N * np.log(abs(a * c * c + 2 * b * c + e) + 1e-300) - 2 * m * np.log(abs(c)),
                default=1.0,
            )
        )
        return c, m * np.log(abs(c))

    def _places(self, fault: SlopeFault) -> np.ndarray:
        return self.n + np.flatnonzero(fault.covers(self.rows, self.columns))

    def _parabola(self, fault: SlopeFault) -> tuple[float, float, float]:
        """With those slopes multiplied by c, q = a·c² + 2b·c + e."""
        own = self._places(fault)
        a, pull = self.t[own] @ self.P[np.ix_(own, own)] @ self.t[own], self.t[own] @ self.alpha[own]
        return a, pull - a, self.q - 2 * pull + a

    def _dropped(self, own: np.ndarray, fault: SlopeFault, cost: float) -> _Suspicion:
        N, m, n, P = len(self.t), len(own), self.n, self.P[np.ix_(own, own)]
        solved = np.linalg.solve(P, np.column_stack([self.P[own, :n], self.alpha[own]]))
        variance = max(self.q - self.alpha[own] @ solved[:, n], 1e-14 * self.q) / (N - m)
        if fault.row is None:
            change = self.P[:n, own] @ solved
            rest = self._of_values(self.P[:n, :n] - change[:, :n], self.alpha[:n] - change[:, n], variance)
            return _Suspicion(rest - self.evidence(fault) - cost, -cost, fault)
        # One row says little of the values, so its slopes are taken to scatter freely, and no less than the others.
        t = self.t[own]
        scatter = max(np.mean(t**2), np.mean(self.t[n:] ** 2)) + 1e-300
        credit = (m - t @ t / scatter - m * np.log(scatter)) / 2 - cost
        gain = (N * np.log(self.q / N) - (N - m) * np.log(variance) - np.linalg.slogdet(P)[1]) / 2
        return _Suspicion(gain + credit, credit - np.log(np.abs(self.units[own - n])).sum(), fault)
