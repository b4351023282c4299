"""The runs as the search sees them: where they lie, which can be modelled, and whether there is noise.

U  the designs in the unit cube      P  their `coordinates`      Y  the goals F, G and H, side by side
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sbo.core.cheap import TYPED_TOLERANCE, admitted
from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.geometry import Region, coordinates, features
from sbo.search.goals import Goals
from sbo.search.task import Task

if TYPE_CHECKING:
    from sbo.search.gradients import Gradients


def cliff(y: np.ndarray) -> np.ndarray:
    """Flag large values that are cut off from the rest by orders of magnitude, as no smooth model could follow."""
    sizes = np.unique(np.abs(y))
    for below in np.flatnonzero((sizes[1:] >= settings.CLIFF_SIZE) & (sizes[1:] > settings.CLIFF_STEP * sizes[:-1])):
        low, high = sizes[below : below + 2]
        beyond = np.abs(y) >= high
        vast = high > max(settings.ROUGH_CLIFF_STEP * low, settings.ROUGH_CLIFF_SIZE)
        alike, rare = sizes[-1] < settings.CLIFF_SPREAD * high, vast and beyond.mean() < settings.ROUGH_CLIFF_SHARE
        if (alike or rare) and (y[beyond] > 0).all():
            return beyond
    return np.zeros(len(y), bool)


class Landscape:
    """Masks over the runs:

    relevant    at the present values of the fixed variables; other runs only guide the models
    usable      to be modelled: successful, and not up a cliff that the search can do without
    admissible  within the bounds and the cheap constraints, and so able to be the result
    """

    def __init__(self, runs: Runs, task: Task) -> None:
        runs = runs.canonical
        self.runs, self.task, self.space, self.Y = runs, task, runs.description.space, runs.Y
        self.U = self.space.to_unit(runs.X)
        self.P, self.d = coordinates(self.space, self.U), len(self.space.free)
        fixed = self.space.lower == self.space.upper
        self.relevant = self.space.at_fixed_values(runs.X)
        self.admissible = admitted(self.space, task.cheap, runs.X, TYPED_TOLERANCE)
        self._varied = fixed & (runs.X[runs.succeeded & ~self.relevant] != self.space.lower).any(axis=0)
        self.usable = runs.succeeded.copy()
        if self.usable.any() and runs.description.n_obj:
            self.usable[self.usable] = ~self._needless_cliffs(self.usable)

    def _needless_cliffs(self, rows: np.ndarray) -> np.ndarray:
        """Runs that break a constraint by a cliff, or are up one in every objective while a feasible run is not."""
        cliffs, n_obj = np.column_stack([cliff(y) for y in self.Y[rows].T]), self.runs.description.n_obj
        costly = cliffs[:, :n_obj].all(axis=1)
        needless = (self.runs.feasible & self.admissible)[rows][~costly].any()
        return cliffs[:, n_obj:].any(axis=1) | (costly & needless)

    @property
    def n_first(self) -> int:
        """How many runs show the whole space, before the search clusters them."""
        return settings.FIRST_RUNS + 2 * self.d

    @property
    def first_goals(self) -> np.ndarray:
        return self.Y[self.usable][: self.n_first]

    @cached_property
    def goals(self) -> Goals:
        if not self.sloped:
            return Goals(self.runs.description, self.first_goals)
        # The first runs already close in on an optimum, so their slopes say better how the goals vary.
        rows = np.flatnonzero(self.usable)[: settings.INITIAL_DIRECTIONS]
        steps = settings.INITIAL_SPREAD * self.steepness(rows)
        return Goals(self.runs.description, np.vstack([self.Y[rows], self.Y[rows] + steps, self.Y[rows] - steps]))

    @cached_property
    def unknown_slopes(self) -> int:
        """Along how many variables the runs alone must show how some goal changes; all, without gradients."""
        if self.runs.dY is None or not self.gradients.slopes.size:
            return self.d
        mostly = self.gradients.given[self.usable][:, :, : self.space.ordered.sum()].mean(axis=0) >= 0.5
        return self.d - int(mostly.all(axis=0).sum())

    def runs_for_slopes(self, least: int) -> int:
        """How many runs it takes to learn the slopes. Gradients cut that from d, but not below `least`."""
        return max(self.unknown_slopes, min(self.d, least))

    @property
    def sloped(self) -> bool:
        """Whether gradients give every slope."""
        return self.d > 0 and not self.unknown_slopes

    @cached_property
    def gradients(self) -> "Gradients":
        """Those by `inputs_of`. A user's surrogate takes none."""
        # Checking them takes SciPy, which `sbo status` does without.
        from sbo.search.gradients import Gradients

        runs, space, dY = self.runs, self.space, self.runs.dY
        if dY is None or not self.usable.any() or self.task.surrogate is not None:
            return Gradients(np.empty((len(runs), 0, 0)))
        X = self.inputs_of(np.arange(len(runs)))
        own = (dY[:, :, space.free] * np.where(space.logged, runs.X[:, space.free], 1)[:, None])[:, :, space.ordered]
        choices = np.full((*own.shape[:2], X.shape[1] - own.shape[2] - self._varied.sum()), np.nan)
        slopes = np.where(self.usable[:, None, None], np.dstack([own, choices, dY[:, :, self._varied]]), np.nan)
        return Gradients(slopes).checked(X, self.Y, self.P, runs.description.n_obj)

    @property
    def initial_size(self) -> int:
        """One run with its gradients shows more than an initial design would."""
        task = self.task
        return 1 if self.sloped and not (task.initial or task.accuracy) else task.initial_size(self.space)

    @cached_property
    def retreat(self) -> settings.Retreat:
        if self.sloped and not self.runs.description.n_eq:
            return settings.SLOPED_RETREAT
        responding = self.task.surrogate is None and any(self.runs.log["arrays"][self.usable])
        return settings.RESPONSE_RETREAT if responding or self.runs.description.n_eq else settings.PLAIN_RETREAT

    def inputs(self, U: np.ndarray) -> np.ndarray:
        """What the models see of new designs: their `features`, and the fixed values that other runs have varied."""
        own = features(self.space, U)
        return np.hstack([own, np.tile(self.space.lower[self._varied], (len(U), 1))]) if self._varied.any() else own

    @property
    def corners(self) -> np.ndarray:
        """The `inputs` at the lower bounds, and at the upper ones."""
        return self.inputs(np.outer([0.0, 1.0], np.ones(self.d)))

    def inputs_of(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([features(self.space, self.U[rows]), self.runs.X[rows][:, self._varied]])

    @property
    def input_names(self) -> dict[int, str]:
        """By column of the inputs, the variables that can have a slope."""
        names, width = np.array(self.space.names), self.inputs(self.U[:0]).shape[1]
        ordered, varied = names[self.space.free[self.space.ordered]].tolist(), names[self._varied].tolist()
        return dict(enumerate(ordered)) | dict(enumerate(varied, width - len(varied)))

    def steepness(self, rows: np.ndarray) -> np.ndarray:
        """(rows, goals): the length of each gradient in the unit cube."""
        widths = np.ptp(self.corners, axis=0)
        return np.linalg.norm(np.nan_to_num(self.gradients.slopes[rows] * widths), axis=2)

    def distances(self, row: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.linalg.norm(self.P[rows] - self.P[row], axis=1)

    def reach(self, row: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The radius of the smallest box about `row` that holds each of `rows`."""
        return np.abs(self.P[rows] - self.P[row]).max(axis=1)

    def region(self, focus: int, radius: float, rows: np.ndarray, size: int) -> Region:
        """The box about `focus`, with the `size` nearest of `rows` for its models."""
        away = np.abs(self.runs.X[rows] - self.space.lower)[:, self._varied]
        away = np.linalg.norm(away / (2 * away.max(axis=0, initial=1e-300)), axis=1)
        nearest = rows[np.argsort(np.hypot(self.distances(focus, rows), away), kind="stable")[:size]]
        return Region.about(self.space, self.U, focus, radius, nearest)

    @cached_property
    def designs(self) -> np.ndarray:
        """For each row, a label that it shares with the other runs of the same design."""
        labels: dict[bytes, int] = {}
        return np.array([labels.setdefault(row.tobytes(), len(labels)) for row in self.runs.X + 0.0], int)

    @cached_property
    def broken(self) -> np.ndarray:
        """Rows whose design has never given a usable result."""
        return self.relevant & ~self.runs.pending & ~np.isin(self.designs, self.designs[self.usable])

    @cached_property
    def _twins(self) -> np.ndarray:
        """Pairs of rows, (k, 2), that have not failed and are the same design for all purposes."""
        rows = np.flatnonzero((self.usable | self.runs.pending) & self.relevant)
        # Twins are neighbours along any line; irrational weights keep the other points of a grid apart.
        rows = rows[np.argsort(self.P[rows] @ np.cos(np.arange(1, self.P.shape[1] + 1)), kind="stable")]
        close = (np.abs(np.diff(self.P[rows], axis=0)) <= settings.TWIN_DISTANCE).all(axis=1)
        return np.column_stack([rows[:-1], rows[1:]])[close]

    @property
    def has_twins(self) -> bool:
        return len(self._twins) > 0

    @property
    def distinct(self) -> np.ndarray:
        """The usable rows that are no `repeats`."""
        return self.usable & ~self.repeats

    @cached_property
    def repeats(self) -> np.ndarray:
        """Rows that add nothing to an earlier twin. A model would take them as proof that a rough mesh is smooth."""
        later = self._twins[self.usable[self._twins].all(axis=1)].max(axis=1)
        return np.isin(np.arange(len(self.Y)), later) & ~self.noisy.any()

    @cached_property
    def noisy(self) -> np.ndarray:
        """For each goal, whether most twins disagree on it."""
        first, second = self._twins[self.usable[self._twins].all(axis=1)].T
        if not len(first) or not self.d:
            return np.zeros(self.Y.shape[1], bool)
        return (np.abs(self.Y[first] - self.Y[second]) > settings.LEAST_NOISE * self.goals.scales).mean(axis=0) > 0.5
