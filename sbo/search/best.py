"""Which runs are the result. Models load only under noise or tolerances, to keep `sbo status` quick."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.task import Task


def best_rows(task: Task, runs: Runs) -> np.ndarray:
    """Return the rows of the best design or the Pareto set; the least violating row if none is feasible."""
    if not runs.succeeded.any():
        return np.zeros(0, int)
    landscape, n_obj = Landscape(runs, task), runs.description.n_obj
    rows = np.flatnonzero(runs.succeeded & landscape.admissible)
    if not runs.feasible[rows].any():
        return rows[np.argsort(runs.violation[rows], kind="stable")[:1]]
    if runs.description.reliability:
        from sbo.search.tolerances.reliable import Reliable

        return np.flatnonzero(~runs.pending)[Reliable.of(landscape).confirmed.leaders()]
    rows, Y = rows[runs.feasible[rows]], runs.Y
    if landscape.noisy.any():
        from sbo.search.smoothing import smoothed

        Y = smoothed(landscape, settings.RESULT_CAUTION)
        violation = landscape.goals.violation(landscape.goals.constraints(Y[rows]))
        rows = rows[violation == violation.min()]
    if n_obj == 1:
        return rows[[Y[rows, 0].argmin()]]
    import moocore

    return rows[moocore.is_nondominated(Y[rows, :n_obj])]


def best_ids(task: Task, runs: Runs, doubted: Sequence[int] = ()) -> list[int]:
    """The same as run numbers, among the runs that still count."""
    runs = runs[runs.informative & ~np.isin(runs.ids, doubted)]
    return sorted(runs.ids[best_rows(task, runs)].tolist()) if runs.description.n_obj else []


def yield_of_result(task: Task, runs: Runs, best: list[int], doubted: Sequence[int] = ()) -> dict[str, Any] | None:
    """As a study keeps it; None without tolerances, or without the runs to tell."""
    if not (best and len(runs.description.space.scattered)):
        return None
    from sbo.search.tolerances.estimate import result_yield

    estimate = result_yield(task, runs[~np.isin(runs.ids, doubted)], best)
    return estimate.stored if estimate else None
