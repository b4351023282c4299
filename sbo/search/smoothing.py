"""Estimate the true goals of noisy runs, so that no decision rests on a lucky draw."""

import moocore
import numpy as np

from sbo.search import settings
from sbo.search.geometry import Region
from sbo.search.landscape import Landscape
from sbo.search.models import Models


def smoothed(landscape: Landscape, caution: float) -> np.ndarray:
    """Y, with each noisy goal replaced by its model's mean plus `caution` standard deviations."""
    columns, rows, Y = np.flatnonzero(landscape.noisy), np.flatnonzero(landscape.usable), landscape.Y.copy()
    if not len(columns):
        return Y
    goals, P, U = landscape.goals, landscape.P, landscape.U
    # The rows to keep are chosen by place. Choosing them by value would keep only the lucky ones.
    ranks = moocore.pareto_rank(Y[rows, : goals.n_obj]) if goals.n_obj > 1 else Y[rows, 0]
    good = rows[np.lexsort((ranks, goals.violation(goals.constraints(Y[rows]))))[: settings.SMOOTHED_LEADERS]]
    distances = np.linalg.norm(P[rows] - np.median(P[good], axis=0), axis=1)
    nearest = rows[np.argsort(distances, kind="stable")[: settings.SMOOTHED_ROWS]]
    models = Models(landscape, Region.about(landscape.space, U, int(nearest[0]), 1e-3, nearest), {}, columns.tolist())
    margins = np.where(np.arange(Y.shape[1]) < goals.n_obj + goals.n_ieq, caution, 0)
    Y[np.ix_(rows, columns)] = (models.mean(U[rows], columns) + margins * models.std(U[rows], columns))[:, columns]
    return Y
