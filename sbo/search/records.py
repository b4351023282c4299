"""The history as the search reads it: what can be modelled, what is broken, and whether there is noise."""

from functools import cached_property

import numpy as np

from sbo.history import EQUALITY_TOLERANCE, History
from sbo.search.cheap import TYPED_TOLERANCE
from sbo.search.geometry import places
from sbo.search.task import Task

# Designs this close in the unit cube are twins: any real difference between their outputs is noise.
TWIN_DISTANCE = 4e-10
LEAST_NOISE = 1e-4
LEAST_PENALTY = 1e5


def penalties(y: np.ndarray) -> np.ndarray:
    """Flag the values that stand for "failed": huge, and cut off from the rest by orders of magnitude."""
    sizes = np.unique(np.abs(y))
    for below in np.flatnonzero((sizes[1:] >= LEAST_PENALTY) & (sizes[1:] > 1e3 * sizes[:-1])):
        low, high = sizes[below : below + 2]
        beyond = np.abs(y) >= high
        # Unlike values may be an output in large units that has touched zero, so they must be few and far larger still.
        alike, rare = sizes[-1] < 1.01 * high, beyond.mean() < 0.4 and high > max(1e6 * low, 1e9)
        if (alike or rare) and (y[beyond] > 0).all():
            return beyond
    return np.zeros(len(y), bool)


class Records:
    """U and P are the designs in the unit cube and as `places`; Y the outputs."""

    def __init__(self, task: Task, history: History) -> None:
        self.task, self.history, self.space = task, history, task.space
        self.U = self.space.to_unit(history.X)
        self.P = places(self.space, self.U)
        self.Y, self.n_obj, self.n_ieq = history.Y, history.F.shape[1], history.G.shape[1]
        self.is_inequality = np.isin(np.arange(self.Y.shape[1]), self.n_obj + np.arange(self.n_ieq))
        # A run at another value of a fixed variable belongs to another problem.
        fixed = self.space.lower == self.space.upper
        self.relevant = np.isclose(history.X[:, fixed], self.space.lower[fixed], rtol=1e-9, atol=0).all(axis=1)
        self.usable = history.succeeded & self.relevant
        if self.usable.any():
            self.usable[self.usable] = ~np.any([penalties(y) for y in self.Y[self.usable].T], axis=0)
        self.admissible = self.space.contains(history.X)
        if task.cheap and self.admissible.any():
            self.admissible[self.admissible] = task.cheap.hold(history.X[self.admissible], TYPED_TOLERANCE)

    def constraints(self, Y: np.ndarray) -> np.ndarray:
        """The inequalities, then both sides of the band round each equality, all as C ≤ 0."""
        G, H = Y[:, self.n_obj : self.n_obj + self.n_ieq], Y[:, self.n_obj + self.n_ieq :]
        return np.hstack([G, H - EQUALITY_TOLERANCE, -H - EQUALITY_TOLERANCE])

    @property
    def early(self) -> np.ndarray:
        """The first outputs, which show the whole space before the search clusters them."""
        return self.Y[self.usable][: 10 + 2 * self.U.shape[1]]

    @cached_property
    def scales(self) -> np.ndarray:
        """A typical deviation of each output."""
        Y = self.early
        typical = np.median(np.abs(Y - np.median(Y, axis=0)), axis=0)
        return np.where(typical > 0, typical, np.where(np.ptp(Y, axis=0) > 0, np.ptp(Y, axis=0), 1))

    @cached_property
    def constraint_scales(self) -> np.ndarray:
        return np.concatenate([self.scales[self.n_obj :], self.scales[self.n_obj + self.n_ieq :]])

    def violation(self, C: np.ndarray) -> np.ndarray:
        return (np.maximum(C, 0) / self.constraint_scales).sum(axis=1)

    @cached_property
    def designs(self) -> np.ndarray:
        """For each row, a label that it shares with the other runs of the same design."""
        labels: dict[bytes, int] = {}
        return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in self.history.X + 0.0], int)

    @cached_property
    def broken(self) -> np.ndarray:
        """Rows whose design has never given a usable result."""
        return self.relevant & ~self.history.pending & ~np.isin(self.designs, self.designs[self.usable])

    @cached_property
    def _twins(self) -> np.ndarray:
        """Pairs of rows, (k, 2), that have not failed and are the same design for all purposes."""
        rows = np.flatnonzero(self.usable | self.history.pending)
        # Twins are neighbours along any line; irrational weights keep the other points of a grid apart.
        rows = rows[np.argsort(self.P[rows] @ np.cos(np.arange(1, self.P.shape[1] + 1)), kind="stable")]
        close = (np.abs(np.diff(self.P[rows], axis=0)) <= TWIN_DISTANCE).all(axis=1)
        return np.column_stack([rows[:-1], rows[1:]])[close]

    @property
    def has_twins(self) -> bool:
        return len(self._twins) > 0

    @cached_property
    def noisy(self) -> np.ndarray:
        """For each output, whether most twins disagree on it."""
        first, second = self._twins[self.usable[self._twins].all(axis=1)].T
        if not len(first) or not self.U.shape[1]:
            return np.zeros(self.Y.shape[1], bool)
        return (np.abs(self.Y[first] - self.Y[second]) > LEAST_NOISE * self.scales).mean(axis=0) > 0.5
