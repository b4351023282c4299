"""Whether new runs contradict old ones, as they do after a change to the solver that no file shows."""

import numpy as np

from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.laws import find_laws
from sbo.search.models import Models
from sbo.search.task import Task


def surprise(task: Task, old: Runs, new: Runs) -> np.ndarray:
    """By how much one new run misses what the old ones predict, and by how much it might: (2, goals)."""
    landscape, columns = Landscape(old, task), np.arange(old.Y.shape[1])
    rows, U = np.flatnonzero(landscape.usable), landscape.space.to_unit(new.X)
    if len(rows) < landscape.d + settings.DRIFT_SURPLUS or not landscape.d:
        return np.array([np.zeros(len(columns)), np.full(len(columns), np.inf)])
    focus = int(rows[np.linalg.norm(landscape.U[rows] - U, axis=1).argmin()])
    size = min(max(settings.LEAST_ROWS, 4 * landscape.d), settings.MOST_CONSTRAINT_ROWS)
    region = landscape.region(focus, max(float(np.abs(landscape.U[focus] - U).max()), 1e-6), rows, size)
    laws = find_laws(landscape)
    models = Models(landscape, region, laws, columns.tolist())
    mean, near = models.mean(U, columns)[0], landscape.Y[region.rows]
    # A model is too sure of itself at a kink. So it is trusted no further than it moves from the nearest runs.
    doubts = [
        models.std(U, columns)[0],
        np.abs(mean - near[: settings.DRIFT_NEIGHBOURS]).mean(axis=0)
        * settings.DRIFT_STEP_SHARE
        * ~np.isin(columns, list(laws)),
        np.sqrt(models.noise) * near.std(axis=0),
        settings.LEAST_NOISE * landscape.goals.scales,
    ]
    return np.array([new.Y[0] - mean, np.max(doubts, axis=0)])


def shift(surprises: np.ndarray, n_obj: int) -> np.ndarray:
    """The shift in each goal that the surprises, (n, 2, goals), agree on; 0 where they show none."""
    shifts = np.zeros(surprises.shape[2])
    for column, (misses, doubts) in enumerate(surprises.transpose(2, 1, 0)):
        large = misses[np.abs(misses) > settings.DRIFT_DEVIATIONS * doubts]
        if len(large) >= settings.DRIFT_WITNESSES + (n_obj > 1) and abs(np.sign(large).sum()) == len(large):
            least = large[np.abs(large).argmin()]
            # A run that is just as predicted shows that the others met something local.
            shifts[column] = least * (np.abs(misses) + 3 * doubts > abs(least) / 3).all()
    return shifts
