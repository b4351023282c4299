"""Which runs are good, and whether their basins still yield gains."""

from collections.abc import Iterator
from functools import cached_property

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from sbo.search import settings
from sbo.search.geometry import separated
from sbo.search.landscape import Landscape
from sbo.search.smoothing import smoothed
from sbo.search.tolerances.reliable import Reliable


class Ranking:
    """`rows` lists the usable runs in order of time, and `order` lists them best first. `Y` has no noise in it.

    Under a reliability, the inequalities in `Y` are backed off, and a run is feasible only if it keeps that.
    `width` is the number of runs under way at once. Such runs cannot learn from each other, so they count for less.
    """

    def __init__(self, landscape: Landscape, width: int) -> None:
        self.landscape, self.width, goals = landscape, width, landscape.goals
        self.rows = rows = np.flatnonzero(landscape.distinct)
        self.Y = smoothed(landscape, 0.0)
        self.violation = goals.violation(goals.constraints(self.Y))
        if landscape.runs.description.reliability:
            self.Y, self.violation = Reliable.of(landscape).judged(landscape.U, self.Y)
        self.feasible = (self.violation == 0) & landscape.admissible
        # While most runs miss the constraints, as they do on the way to an equality, a near miss may be the focus.
        forgiven = np.sort(self.violation[rows[-(4 + width) :]])[:2][-1] if landscape.runs.description.n_eq else 0
        excess = np.where(self.violation[rows] <= forgiven, 0, self.violation[rows])
        self.order = rows[np.lexsort((self.Y[rows, 0], excess, ~landscape.admissible[rows]))]
        self.best = int(self.order[0])

    @cached_property
    def front(self) -> np.ndarray:
        """The feasible runs that none dominates; none if there is only one objective."""
        feasible, n_obj = self.rows[self.feasible[self.rows]], self.landscape.goals.n_obj
        return (
            feasible[moocore.is_nondominated(self.Y[feasible, :n_obj])] if len(feasible) and n_obj > 1 else feasible[:0]
        )

    @property
    def leaders(self) -> np.ndarray:
        """The front, or else the best run."""
        return self.front if len(self.front) else np.array([self.best])

    @property
    def basin_width(self) -> float:
        return float(settings.BASIN_WIDTH * np.sqrt(self.landscape.d))

    def basin(self, row: int) -> np.ndarray:
        """The runs round this one, in order of time."""
        return self.rows[self.landscape.distances(row, self.rows) < self.basin_width]

    def rivals(self) -> Iterator[tuple[int, int]]:
        """The admissible runs that lead the other basins, best first, each with the nearest of the better runs."""
        landscape = self.landscape
        rows = separated(landscape.P, self.order, settings.RIVAL_SEPARATION, settings.RIVAL_ROWS)
        distances = cdist(landscape.P[rows], landscape.P[rows])
        for place, row in enumerate(rows[1:].tolist(), 1):
            if landscape.admissible[row] and distances[place, :place].min() > self.basin_width:
                yield row, int(rows[distances[place, :place].argmin()])

    @cached_property
    def merit(self) -> np.ndarray | None:
        """With gradients, each run's objective once a step has mended what it violates.

        That is taken to cost more with each run since the best, lest a near miss that cannot be mended lead for ever.
        """
        landscape, goals = self.landscape, self.landscape.goals
        if not (landscape.sloped and self.violation[self.rows].any()):
            return None
        F, G, H = goals.description.split(landscape.steepness(np.array([self.best]))[0])
        away = np.linalg.norm(np.maximum(goals.constraints(self.Y), 0) / (np.r_[G, H, H] + 1e-100), axis=1)
        waited = np.clip((self.rows > self.best).sum() // self.width - settings.MERIT_PATIENCE, 0, 100)
        merit = self.Y[:, 0] + settings.MERIT * settings.MERIT_GROWTH**waited * F[0] * away
        return np.where(landscape.admissible & np.isin(np.arange(len(merit)), self.rows), merit, np.inf)

    @property
    def lead(self) -> int:
        """The run to descend from: the best, or a near miss that has more merit."""
        merit = self.merit
        return int(merit.argmin()) if merit is not None and merit.min() < merit[self.best] else self.best

    def level(self, focus: int) -> float | None:
        """The objective that a step from `focus` has to beat; None while it has to become feasible first."""
        return float(self.Y[focus, 0]) if self.feasible[focus] or self.landscape.runs.description.n_eq else None

    def unit(self, row: int) -> float:
        """The size against which a gain in the objective counts as small."""
        scale = self.landscape.goals.scales[0]
        return float(np.clip(abs(self.Y[row, 0]), 1e-6 * scale, scale))

    def progress(self, focus: int, share: float = 0.0) -> float:
        """What the basin of `focus` gained in its last d + 3 runs or this share, in `unit`s. Violations must halve."""
        if focus == self.best != self.lead and self.merit is not None:
            pending = float(self.merit[focus] - self.merit[self.lead]) / self.unit(focus)
            if pending > settings.STALLED:
                return pending
        near, window = self.basin(focus), self.landscape.runs_for_slopes(settings.LEAST_WINDOW) + 1 + 2 * self.width
        earlier = near[self.landscape.relevant[near]][: -max(window, int(share * len(self.rows)))]
        if len(earlier) and self.violation[focus] > 0.5 * self.violation[earlier].min() > 0:
            return settings.STALLED
        earlier = earlier[self.violation[earlier] <= 2 * self.violation[focus]]
        return float(self.Y[earlier, 0].min(initial=np.inf) - self.Y[focus, 0]) / self.unit(focus)

    def caution(self) -> float:
        """The margin on the constraints, which grows with each of the last runs that broke one."""
        broke = self.landscape.runs.G[self.rows[-settings.CAUTION_MEMORY :]].max(axis=1, initial=0) > 0
        return float(settings.CAUTION * settings.CAUTION_GROWTH ** np.cumprod(broke[::-1]).sum())
