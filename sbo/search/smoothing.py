"""Estimate the true outputs of noisy runs, so that no decision rests on a lucky draw."""

import moocore
import numpy as np

from sbo.search.geometry import Region
from sbo.search.models import Models
from sbo.search.records import Records

MOST_ROWS = 200


def smoothed(records: Records, caution: float) -> np.ndarray:
    """The outputs, with each noisy one replaced by its model's mean plus `caution` standard deviations."""
    columns, rows, Y = np.flatnonzero(records.noisy), np.flatnonzero(records.usable), records.Y.copy()
    if not len(columns):
        return Y
    # The rows to keep are chosen by place. Choosing them by value would keep only the lucky ones.
    ranks = moocore.pareto_rank(Y[rows, : records.n_obj]) if records.n_obj > 1 else Y[rows, 0]
    good = rows[np.lexsort((ranks, records.violation(records.constraints(Y[rows]))))[:20]]
    distances = np.linalg.norm(records.P[rows] - np.median(records.P[good], axis=0), axis=1)
    nearest = rows[np.argsort(distances, kind="stable")[:MOST_ROWS]]
    region = Region.about(records.space, records.U, int(nearest[0]), 1e-3, nearest)
    models = Models(records, [None] * Y.shape[1], region, columns)
    margins = np.where(np.arange(Y.shape[1]) < records.n_obj + records.n_ieq, caution, 0)
    estimates = models.mean(records.U[rows], columns) + margins * models.std(records.U[rows], columns)
    Y[np.ix_(rows, columns)] = estimates[:, columns]
    return Y
