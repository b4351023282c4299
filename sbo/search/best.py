"""Which evaluated designs are the result."""

import moocore
import numpy as np

from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.smoothing import smoothed
from sbo.search.task import Task


def best_rows(task: Task, runs: Runs) -> np.ndarray:
    """Return the rows of the best design or the Pareto set; the least violating row if none is feasible."""
    if not runs.succeeded.any():
        return np.zeros(0, int)
    landscape, n_obj = Landscape(runs, task), runs.description.n_obj
    rows = np.flatnonzero(runs.succeeded & landscape.admissible)
    if not runs.feasible[rows].any():
        return rows[np.argsort(runs.violation[rows], kind="stable")[:1]]
    rows, Y = rows[runs.feasible[rows]], smoothed(landscape, settings.RESULT_CAUTION)
    if landscape.noisy.any():
        violation = landscape.goals.violation(landscape.goals.constraints(Y[rows]))
        rows = rows[violation == violation.min()]
    return rows[[Y[rows, 0].argmin()]] if n_obj == 1 else rows[moocore.is_nondominated(Y[rows, :n_obj])]
