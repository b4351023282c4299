"""The one function behind `minimize`, ask/tell, `sbo run` and `sbo suggest`."""

import numpy as np

from sbo.history import History
from sbo.search.task import Task


def propose(task: Task, history: History, count: int) -> np.ndarray:
    """Return the next `count` designs as rows of X, or fewer once the space is used up."""
    space, random = task.space, np.random.default_rng([task.seed, len(history)])
    U = random.random((200 + 4 * count, len(space.free)))
    X = space.from_unit(task.cheap.repair(space, U) if task.cheap else U)
    seen = set(map(tuple, history.X))
    return np.array([row for row in dict.fromkeys(map(tuple, X)) if row not in seen][:count]).reshape(-1, X.shape[1])
