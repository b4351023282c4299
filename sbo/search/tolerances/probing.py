"""Runs of copies as built, placed where the models' doubt matters most to a design's yield.

Such a run keeps to the bounds, the cheap constraints and the repair, like any other. Only a fixed parameter that
scatters leaves its value, and a variable that scatters its steps. Beyond a bound the models go by the runs inside it.
"""

import numpy as np

from sbo.core.space import Space
from sbo.search import settings
from sbo.search.designs import unseen
from sbo.search.repair import admissible
from sbo.search.task import Task
from sbo.search.tolerances.as_built import Limits, built


def runnable(task: Task, space: Space, x: np.ndarray, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of x with these scores, and the row of Z behind each. One that passes a bound is mirrored, or cut off."""
    X, free = built(space, x[None], Z), space.lower < space.upper
    outside = free & ((space.lower > X) | (space.upper < X))
    origins = np.append(np.arange(len(Z)), np.flatnonzero(outside.any(axis=1)))
    X = np.vstack([np.where(outside, 2 * x - X, X), X[outside.any(axis=1)]])
    X = np.where(free, X.clip(space.lower, space.upper), X)
    designs = space.repaired(space.rounded(space.nearest(X)).clip(space.lower, space.upper))
    if task.cheap:
        mended = [admissible(task.cheap, space, row[None]) for row in designs]
        kept = np.array(list(map(len, mended)), bool)
        designs, X, origins = np.vstack(mended), X[kept], origins[kept]
    for column in space.between:
        designs[:, column] = space.variables[column].printed(X[:, column])
    designs = space.canonical(np.where(free, designs.clip(space.lower, space.upper), designs))
    kept = task.cheap.hold(designs) if task.cheap and len(designs) else np.ones(len(designs), bool)
    return designs[kept], origins[kept]


def first_copy(task: Task, space: Space, x: np.ndarray, taken: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A copy that varies the fixed parameters which have had fewer than three values; no row if there are none."""
    columns = space.scattered
    fixed = (space.lower == space.upper)[columns] & space.active(x[None])[0, columns]
    values = np.array([len(np.unique(taken[:, column])) for column in columns])
    # Away from the side that a run has seen.
    sides = np.where(values > 1, -np.sign((taken - x).sum(axis=0))[columns], random.choice([-1, 1], len(columns)))
    z = sides * random.uniform(*settings.FIRST_SCORES, len(columns)) * (fixed & (values < 3))
    return unseen(runnable(task, space, x, z[None])[0], taken)[:1] if z.any() else taken[:0]


def most_telling(
    task: Task, limits: Limits, probes: dict[int, np.ndarray], sizes: np.ndarray, pending: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, float]:
    """The copy among the `probes` whose limits are most in doubt, against their `sizes`, and that doubt.

    `pending` and `taken` are the rows of X that are under way, and those that are not to be run again.
    """
    as_built, owners = limits.as_built, np.repeat(list(probes), list(map(len, probes.values())))
    X, origins = runnable(task, as_built.space, limits.x, np.vstack(list(probes.values())))
    new = np.array([len(unseen(row[None], taken)) for row in X], bool)
    if not new.any():
        return X[:0], 0.0
    X, origins, own = X[new], origins[new], np.array(list(probes))
    later = limits.models.awaiting(as_built.units(pending), as_built.columns.tolist())
    doubts = (limits.doubt(X, own, later) / sizes[own])[np.arange(len(X)), np.searchsorted(own, owners[origins])]
    # A limit's worst point tells of all the draws round it.
    doubts *= np.where(np.diff(owners, prepend=-1)[origins] != 0, settings.WORST_POINT_WEIGHT, 1)
    return X[[doubts.argmax()]], float(doubts.max())
