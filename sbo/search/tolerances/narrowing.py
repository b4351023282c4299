"""The runs that narrow the interval of one design's yield."""

import numpy as np

from sbo.core.cheap import admitted
from sbo.core.runs import Runs
from sbo.core.scatter import SCORES
from sbo.core.space import Space
from sbo.core.threads import one_thread
from sbo.search import settings
from sbo.search.designs import unseen
from sbo.search.task import Task
from sbo.search.tolerances.as_built import built
from sbo.search.tolerances.estimate import Copies, as_built_of
from sbo.search.tolerances.probing import first_copy, most_telling, runnable

# Plain copies are drawn this much wider than they scatter.
PLAIN_WIDTH = 1.5


def is_copy(space: Space, x: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Whether each row of X lies within the scatter of x, or its mirror image."""
    ends = built(space, x[None], np.outer(SCORES[[0, -1]], np.ones(len(space.scattered))))
    return np.asarray((np.abs(X - x) <= np.abs(ends - x).max(axis=0)).all(axis=1))


def next_copies(task: Task, runs: Runs, x: np.ndarray, count: int) -> np.ndarray:
    """Rows of X: the design itself if it has not been run, then the copies whose verdict is most in doubt."""
    runs = runs[runs.informative].canonical
    space, random = runs.description.space, np.random.default_rng([task.seed, len(runs)])
    batch = unseen(x[None][admitted(space, task.cheap, x[None])], runs.X)
    with one_thread():
        as_built = as_built_of(task, runs)
        copies = Copies(as_built.about(x), settings.SEARCH_DRAWS) if as_built.has_models else None
        while len(batch) < count:
            taken, pending = np.vstack([runs.X, batch]), np.vstack([runs.X[runs.pending], batch])
            new = first_copy(task, space, x, taken, random)
            if not len(new) and copies and (probes := _undecided(copies, random)):
                new = most_telling(task, copies.limits, probes, copies.rises, pending, taken)[0]
            if not len(new):
                Z = PLAIN_WIDTH * random.standard_normal((settings.PROBES, len(space.scattered)))
                new = unseen(runnable(task, space, x, Z)[0], taken)[:1]
            if not len(new):
                break
            batch = np.vstack([batch, new])
    return batch


def _undecided(copies: Copies, random: np.random.Generator) -> dict[int, np.ndarray]:
    """For each limit that leaves much of the interval open, draws that may fall on either side of it."""
    reach = settings.YIELD_DOUBT * copies.doubt
    open_ = (np.abs(copies.G) < reach) & ~(reach < copies.G).any(axis=1, keepdims=True)
    masses = copies.weights[:, None] * open_
    totals = masses.sum(axis=0)
    return {
        limit: copies.draws.Z[random.choice(len(masses), settings.PROBES, p=masses[:, limit] / totals[limit])]
        for limit in np.flatnonzero(totals > totals.max(initial=0) / 2).tolist()
    }
