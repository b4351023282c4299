"""How the runs of an earlier solver guide the search.

They stand in for results during an opening. Whichever of them looks best is run again, which shows by how much the
solver has moved there, and the others are corrected by that. After the opening the search goes by the present solver
alone, since two solvers in one model would look like noise near the optimum.
"""

import numpy as np

from sbo.core.description import Description
from sbo.core.runs import Runs, Status
from sbo.search.best import best_ids
from sbo.search.geometry import coordinates
from sbo.search.proposal import propose
from sbo.search.task import Task

# The opening lasts for the size of an initial design, and so many runs more.
OPENING_SURPLUS = 2
# An old design is run again on every so many turns at most.
RECHECK_PERIOD = 3


def is_guided(task: Task, runs: Runs) -> bool:
    """Whether the opening is under way. A model is of the present solver alone."""
    opening = task.initial_size(runs.description.space) + OPENING_SURPLUS
    return bool(not task.accuracy and runs.guiding.any() and runs.informative.sum() < opening)


def guided_proposal(task: Task, runs: Runs, count: int) -> np.ndarray:
    """As `propose`, and like it a function of the task and the runs alone."""
    runs = runs.canonical
    own = runs[runs.informative]
    size, guides = task.initial_size(runs.description.space), runs.guiding
    if not is_guided(task, runs):
        return propose(task, runs, count)
    # Of several earlier solvers the latest is the nearest, if it has made enough runs to go by.
    latest = guides & (runs.log["version"] == runs.log["version"][guides].max())
    guides = latest if latest.sum() > size else guides
    log = runs.log[guides].copy()
    log["status"] = Status.DONE
    old = Runs(runs.description, runs.X[guides], {n: v[guides] for n, v in runs.numbers.items()}, log)
    both = _together(old[old.succeeded], own)
    leaders = both.X[np.isin(both.ids, best_ids(task, both)) & both.earlier]
    # Spread along a front; of a single objective there is one leader at most.
    due = count if runs.description.n_obj > 1 or len(own) % RECHECK_PERIOD == 0 else 0
    X = np.random.default_rng([task.seed, len(own)]).permutation(leaders)[:due]
    X = np.vstack([X, propose(task, both, count - len(X))]) if len(X) < count else X
    # The old runs may fill a discrete space.
    return X if len(X) else propose(task, runs, count)


def _together(old: Runs, own: Runs) -> Runs:
    """Both as plain outputs. The old ones are corrected, flagged as `earlier`, and left out where they ran again."""
    described = own.description
    plain = Description(described.space, described.outputs, retries=described.retries, failed_values=())
    same = (old.X[:, None] == own.X).all(axis=2)
    anchors, again = np.nonzero(same & own.succeeded)
    outputs = old.outputs
    if len(anchors):
        P = coordinates(described.space, described.space.to_unit(old.X))
        nearest = np.linalg.norm(P[:, None] - P[anchors], axis=2).argmin(axis=1)
        was, now = outputs[anchors[nearest]], own.outputs[again[nearest]]
        # An output of one sign, such as a mass or a stress, is more likely scaled than shifted.
        sizes = (np.vstack([outputs, now]) > 0).all(axis=0)
        outputs = np.where(sizes, outputs * now / np.where(sizes, was, 1), outputs + now - was)
    kept = ~same.any(axis=1)
    values = np.vstack([outputs[kept], np.where(own.succeeded[:, None], own.outputs, np.nan)])
    pending = np.append(np.zeros(kept.sum(), bool), own.pending)
    both = Runs.from_outputs(plain, np.vstack([old.X[kept], own.X]), values, pending)
    both.log["earlier"][: kept.sum()] = True
    return both
