"""Where to search: the ranking of the runs, and regions round the good ones.

No trust radius is carried from step to step. It is read off the history, as the distance from the focus to its
(d + 1)-th neighbour, cut back for each later run nearby that did no better. The constants are heuristic.
"""

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from sbo.search.geometry import Region, thinned
from sbo.search.records import Records
from sbo.search.smoothing import smoothed

GROWTH, SHRINKAGE, LEAST_SHARE = 1.5, 0.75, 0.2
# Designs within this root-mean-square distance in the unit cube count as one basin.
BASIN_WIDTH = 0.2
LEAST_ROWS, MOST_ROWS, FRONT_ROWS = 25, 250, 100
NOISY_RADIUS, NOISY_ROWS = 0.15, 150


class Basins:
    """`order` lists the usable rows, best first; `start` is the first row after the initial design.

    `width` is the number of runs under way at once. Such runs cannot learn from each other, so they count for less.
    """

    def __init__(self, records: Records, start: int, width: int) -> None:
        self.width = width
        self.records, self.start, self.d = records, start, records.U.shape[1]
        self.rows = rows = np.flatnonzero(records.usable)
        self.Y = smoothed(records, 0.0)
        self.violation = records.violation(records.constraints(self.Y))
        # While most runs miss the constraints, as they do on the way to an equality, a near miss may be the focus.
        forgiven = np.sort(self.violation[rows[-(4 + width) :]])[1]
        excess = np.where(self.violation[rows] <= forgiven, 0, self.violation[rows])
        self.order = rows[np.lexsort((self.Y[rows, 0], excess, ~records.admissible[rows]))]
        self.best = int(self.order[0])
        # Half as many rows again as a quadratic has terms.
        self.size = int(np.clip(0.75 * (self.d + 1) * (self.d + 2), LEAST_ROWS, max(MOST_ROWS, 2 * self.d))) + width - 1

    def is_feasible(self, rows: np.ndarray | int) -> np.ndarray:
        return (self.violation[rows] == 0) & self.records.admissible[rows]

    def unit(self, row: int) -> float:
        """The size against which a gain in the objective counts as small."""
        scale = self.records.scales[0]
        return float(np.clip(abs(self.Y[row, 0]), 1e-6 * scale, scale))

    def progress(self, focus: int) -> float:
        """What the last d + 3 runs in the basin of `focus` gained, in `unit`s."""
        near = self.rows[self._distances(focus, self.rows) < BASIN_WIDTH * np.sqrt(self.d)]
        earlier = near[: -(self.d + 1 + 2 * self.width)]
        if len(earlier) and self.violation[focus] > 0.5 * self.violation[earlier].min() > 0:
            return 0.0
        earlier = earlier[self.violation[earlier] <= 2 * self.violation[focus]]
        return float(self.Y[earlier, 0].min(initial=np.inf) - self.Y[focus, 0]) / self.unit(focus)

    def local(self, focus: int) -> tuple[Region, int]:
        """The trust region round `focus`, and the number of runs in it that have failed to do better."""
        records = self.records
        reach = np.abs(records.P - records.P[focus]).max(axis=1)
        # Counting past the focus's own batch makes the radius span the step that found it.
        neighbour = min(self.d + 3 * self.width // 2, len(self.rows) - 1)
        spacing = max(np.sort(reach[self.rows])[neighbour], 1e-9)
        later = slice(max(focus + 1, self.start), None)
        misses = int(((reach <= 1.01 * GROWTH * spacing) & ~records.history.pending)[later].sum())
        misses = misses if self.width == 1 else 2 * (misses // self.width)
        radius, size = min(spacing * max(GROWTH * SHRINKAGE**misses, LEAST_SHARE), 1), self.size
        if records.noisy.any():
            radius, size = max(radius, NOISY_RADIUS), max(size, NOISY_ROWS)
        return self._region(focus, radius, self.rows, size), misses

    def blind_direction(self, region: Region) -> np.ndarray:
        """A direction in which the runs near the focus hardly differ, as when all lie on one bound; or zeros."""
        reals, offsets = ~self.records.space.discrete, self.records.U[region.rows] - self.records.U[region.focus]
        offsets = offsets[np.abs(offsets).max(axis=1) <= 4 * region.radius][:, reals]
        blind = np.zeros(self.d)
        if len(offsets) > self.d + 1 and reals.any():
            _, sizes, directions = np.linalg.svd(offsets, full_matrices=False)
            blind[reals] = directions[-1] * (sizes[-1] < 0.03 * min(region.radius, 0.2))
        return blind

    def wide(self, focus: int, radius: float) -> Region:
        """A region whose models see one run of each cluster, and so the lie of the land rather than its ripples."""
        separation = 0 if self.records.noisy.any() else min(radius, 0.5) / 5
        spread = thinned(self.records.P, self.order, separation, 2 * self.size + 60)
        return self._region(focus, radius, spread if len(spread) > self.d + 1 else self.rows, max(self.size, 80))

    def rival(self, least_progress: float) -> int | None:
        """The best run that has no better one in its basin, and whose basin is not yet worked out."""
        rows = thinned(self.records.P, self.order, 0.02, 200)
        distances = cdist(self.records.P[rows], self.records.P[rows])
        distances[np.triu_indices(len(rows))] = np.inf
        peaks = rows[1:][distances.min(axis=1)[1:] > BASIN_WIDTH * np.sqrt(self.d)]
        return next(
            (int(row) for row in peaks if self.records.admissible[row] and self.progress(row) > least_progress), None
        )

    def front(self) -> np.ndarray:
        feasible = self.rows[self.is_feasible(self.rows)]
        return feasible[moocore.is_nondominated(self.Y[feasible, : self.records.n_obj])] if len(feasible) else feasible

    def along_front(self, focus: int) -> Region:
        """The whole space or, once there are too many runs for one model, the part that those nearest `focus` cover."""
        size = max(FRONT_ROWS, 3 * self.d)
        reach = np.sort(np.abs(self.records.P[self.rows] - self.records.P[focus]).max(axis=1))
        return self._region(focus, 1.0 if len(reach) <= size else max(reach[size], 1e-6), self.rows, size)

    def _distances(self, focus: int, rows: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.records.P[rows] - self.records.P[focus], axis=1)

    def _region(self, focus: int, radius: float, rows: np.ndarray, size: int) -> Region:
        nearest = rows[np.argsort(self._distances(focus, rows), kind="stable")[:size]]
        return Region.about(self.records.space, self.records.U, focus, radius, nearest)
