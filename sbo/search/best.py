"""Which evaluated designs are the result."""

import moocore
import numpy as np

from sbo.history import History
from sbo.search.records import Records
from sbo.search.smoothing import smoothed
from sbo.search.task import Task

# Under noise a design is judged by its estimate plus this many standard deviations.
CAUTION = 1.0


def best_rows(task: Task, history: History) -> np.ndarray:
    """Return the rows of the best design or the Pareto set; the least violating row if none is feasible."""
    records = Records(task, history)
    rows = np.flatnonzero(history.succeeded & records.admissible)
    if records.usable[rows].any():
        rows = rows[records.usable[rows]]
    if not history.feasible[rows].any():
        return rows[np.argsort(history.violation[rows], kind="stable")[:1]]
    rows = rows[history.feasible[rows]]
    Y = smoothed(records, CAUTION)
    violation = records.violation(records.constraints(Y[rows])) if records.noisy.any() else np.zeros(len(rows))
    rows = rows[violation == violation.min()]
    if records.n_obj == 1:
        return rows[[Y[rows, 0].argmin()]]
    return rows[moocore.is_nondominated(Y[rows, : records.n_obj])]
