"""What cheap runs can afford once their own basin yields little: to look for other basins, and descend in those.

They need not polish, since the next correction will move their optimum.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sbo.search import settings
from sbo.search.plan import first_design, towards_minimum
from sbo.search.regions import wide_region
from sbo.search.situation import Situation, Turn
from sbo.search.strategies.descent import descend


class Scout:
    """Of the corrected runs of a coarse model."""

    def __init__(self, situation: Situation) -> None:
        self.situation, self.landscape = situation, situation.landscape

    @cached_property
    def advancing(self) -> bool:
        """Whether the ordinary search is young, or has lately gained enough to go on."""
        if self.landscape.usable.sum() < self.landscape.n_first:
            return True
        ranking = self.situation.ranking
        if len(ranking.front):
            return bool(np.isin(ranking.rows[-self._patience :], ranking.front).any())
        return self._yields(ranking.best)

    @property
    def _patience(self) -> int:
        return int(settings.PATIENCE * self.landscape.d) + 2 + 2 * self.situation.width

    def _yields(self, row: int) -> bool:
        """Whether the latest runs in its basin gained much, and a good share of its way to the best run."""
        ranking, landscape = self.situation.ranking, self.landscape
        earlier = ranking.order[np.isin(ranking.order, ranking.basin(row)[: -self._patience])]
        if not len(earlier):
            return True
        was, now = ranking.violation[[earlier[0], row]]
        if was > 0 and not landscape.runs.description.n_eq:
            return bool(now < settings.LESS_VIOLATION * was)
        was, now, best = ranking.Y[[earlier[0], row, ranking.best], 0]
        return bool(was - now > max(settings.ADVANCE * ranking.unit(row), settings.CATCHING_UP * (now - best)))

    @cached_property
    def rival(self) -> int | None:
        """The best run that still yields, with a ridge between it and each of the better ones nearest to it."""
        ranking = self.situation.ranking
        if len(ranking.front):
            return None
        for row, nearest in ranking.rivals():
            if self._yields(row) and all(self._parted(row, other) for other in {nearest, ranking.best}):
                return row
        return None

    def _parted(self, row: int, other: int) -> bool:
        """Whether the way between two runs is predicted to lead through designs that are worse than both."""
        landscape, models = self.landscape, self.situation.models(wide_region(self.situation.ranking, 1.0))
        U = np.linspace(landscape.U[row], landscape.U[other], settings.RIDGE_POINTS)
        Y, goals = models.mean(U, np.arange(models.n_goals)), landscape.goals
        merits = np.column_stack([Y[:, 0] / goals.scales[0], goals.violation(goals.constraints(Y))])
        return bool((merits.max(axis=0) > merits[[0, -1]].max(axis=0) + settings.RIDGE_HEIGHT).any())

    def descent(self, turn: Turn) -> np.ndarray:
        return turn.nothing if self.rival is None else descend(self.situation, turn, self.rival, persist=True)

    def survey(self, turn: Turn) -> np.ndarray:
        """The design of the greatest expected gain on one of several scales, well away from every run."""
        situation = self.situation
        if len(situation.ranking.front):
            return turn.nothing
        radius, spacing = settings.SCOUT_SURVEYS[turn.random.integers(len(settings.SCOUT_SURVEYS))]
        plan = towards_minimum(situation, turn, wide_region(situation.ranking, radius), settings.HOPEFUL)
        return first_design(situation, turn, [replace(plan, spacing=spacing)])
