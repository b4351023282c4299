"""The wrong rows of a table, which are found before its model is chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.outliers import MOST_WRONG, stand_alone, wrong_rows
from sbo.surrogate.fit.recipe import Fit, View, rms
from sbo.surrogate.fit.slope_faults import SlopeFault
from sbo.surrogate.model.warps import likely_warps
from sbo.surrogate.selection import selector, settings
from sbo.surrogate.selection.corrective import Coarse, Corrective
from sbo.surrogate.selection.selector import Observations
from sbo.surrogate.selection.slope_checks import checked_slopes, is_total, slope_noise, sloped_share
from sbo.surrogate.selection.stacking import Stacked
from sbo.surrogate.selection.thorough import Thorough


class Screened(NamedTuple):
    """The model of what is right, flags on the wrong rows, the slopes' faults, and the share of them that is noise."""

    fit: Stacked
    wrong: np.ndarray
    faults: list[SlopeFault]
    misfit: float


def fit_levels(levels: Sequence[Observations], policy: Corrective, screen: bool) -> list[Screened]:
    """The models of one output at each fidelity, the true one last. Each is helped by all of those before it."""
    found = []
    for level in levels:
        wrong, faults = _screened(level) if screen else np.zeros(len(level.y), bool), list[SlopeFault]()
        if screen and level.slopes is not None:
            level, faults = checked_slopes(level, np.flatnonzero(~wrong))
        fit, wrong = _robust_fit(level, policy, wrong)
        if faults and is_total(faults[-1]) and level.slopes is not None:
            if sloped_share(fit.model) > settings.VINDICATED:
                faults.pop()
            else:
                level, faults = replace(level, slopes=None), faults[-1:]
                fit, wrong = _robust_fit(level, policy, wrong)
        policy = replace(policy, coarse=(*policy.coarse, Coarse(level.only(~wrong), fit)))
        found.append(Screened(fit, wrong, faults, slope_noise(level.only(~wrong), fit) if screen else 0.0))
    return found


def _robust_fit(observations: Observations, policy: Thorough, wrong: np.ndarray) -> tuple[Stacked, np.ndarray]:
    """A row that the better model explains is taken back."""
    fit = selector.fit(observations.only(~wrong), policy)
    if wrong.any():
        mean, deviation = fit.model.predict_with_std(observations.X[wrong])
        usual = rms(fit.predicted - observations.y[~wrong][: len(fit.predicted)])
        wrong[wrong] = still = np.abs(observations.y[wrong] - mean) > settings.STILL_WRONG * np.maximum(
            deviation, usual
        )
        fit = fit if still.all() else selector.fit(observations.only(~wrong), policy)
    return fit, wrong


def _screened(observations: Observations) -> np.ndarray:
    """A long table's later rows are judged by the atoms of its first."""
    X, y, first = observations.X, observations.y, observations.head(settings.SCREENING_ROWS)
    views = observations.scalings.distinct

    def fit(X: np.ndarray, y: np.ndarray) -> Fit:
        fits = (Centred(View(inputs, likely_warps(y)), tolerance=settings.VIEW_TOLERANCE).fit(X, y) for inputs in views)
        return max(fits, key=lambda fit: fit.evidence)

    if not (np.ptp(first.y) and np.ptp(first.X, axis=0).any()):
        return np.zeros(len(y), bool)
    # A few values of the other sign bar the logarithm under which they would stand out.
    odd = np.sign(first.y) != np.sign(np.median(first.y))
    wrong = wrong_rows(fit, first.X, first.y, suspected=odd if odd.mean() <= MOST_WRONG else None)
    if len(y) > len(wrong):
        fitted = np.isin(np.arange(len(y)), np.flatnonzero(~wrong))
        wrong = stand_alone(fit(X[fitted], y[fitted]).expansion, X, y, fitted)
    if observations.groups.are_single:
        return wrong
    # Many rows of other designs make the atoms too sure of a design that has few. So that must be beyond all belief.
    sizes, span = np.bincount(observations.groups.own)[observations.groups.own], np.ptp(y[~wrong])
    beyond = np.abs(y - y.clip(y[~wrong].min(), y[~wrong].max())) > span
    return wrong & ((sizes >= np.mean(sizes) / 2) | beyond)
