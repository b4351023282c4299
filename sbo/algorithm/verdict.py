"""Which runs are the result: for the loop, and for commands that must not wait for the models to load."""

from collections.abc import Sequence

import numpy as np

from sbo.core.runs import Runs
from sbo.search.landscape import Landscape
from sbo.search.task import Task


def best_ids(task: Task, runs: Runs, doubted: Sequence[int] = ()) -> list[int]:
    runs = runs[runs.informative & ~np.isin(runs.ids, doubted)]
    if not (runs.description.n_obj and runs.succeeded.any()):
        return []
    if (landscape := Landscape(runs, task)).noisy.any():
        from sbo.search.best import best_rows

        return sorted(runs.ids[best_rows(task, runs)].tolist())
    runs = runs[runs.succeeded & landscape.admissible]
    if not runs.feasible.any():
        return runs.ids[np.argsort(runs.violation, kind="stable")[:1]].tolist()
    ids, F = runs.ids[runs.feasible], runs.F[runs.feasible]
    if runs.description.n_obj == 1:
        return [int(ids[F.argmin()])]
    import moocore

    return ids[moocore.is_nondominated(F)].tolist()
