"""Which evaluated designs are the result."""

import moocore
import numpy as np

from sbo.history import History
from sbo.search.task import Task


def best_rows(task: Task, history: History) -> np.ndarray:
    """Return the rows of the best design or the Pareto set; the least violating row if none is feasible."""
    rows = np.flatnonzero(history.succeeded & task.space.contains(history.X))
    if task.cheap and len(rows):
        rows = rows[task.cheap.hold(history.X[rows])]
    if not history.feasible[rows].any():
        return rows[np.argsort(history.violation[rows], kind="stable")[:1]]
    rows = rows[history.feasible[rows]]
    if history.F.shape[1] == 1:
        return rows[[history.F[rows].argmin()]]
    return rows[moocore.is_nondominated(history.F[rows])]
