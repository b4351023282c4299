"""The wrong rows of a table, which are found before its model is chosen."""

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.outliers import stand_alone, wrong_rows
from sbo.surrogate.fit.recipe import Fit, View
from sbo.surrogate.model.warps import likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations


def screened(observations: Observations) -> np.ndarray:
    """Flag them. A long table's later rows are judged by the atoms of its first."""
    X, y, first = observations.X, observations.y, observations.head(settings.SCREENING_ROWS)

    def fit(X: np.ndarray, y: np.ndarray) -> Fit:
        return Centred(View(observations.scalings.plain, likely_warps(y)), tolerance=settings.VIEW_TOLERANCE).fit(X, y)

    if not (np.ptp(first.y) and np.ptp(first.X, axis=0).any()):
        return np.zeros(len(y), bool)
    wrong = wrong_rows(fit, first.X, first.y)
    if len(y) == len(wrong):
        return wrong
    fitted = np.isin(np.arange(len(y)), np.flatnonzero(~wrong))
    return stand_alone(fit(X[fitted], y[fitted]).expansion, X, y, fitted)
