"""What every kind of step is given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.designs import unseen
from sbo.search.geometry import Region
from sbo.search.landscape import Landscape
from sbo.search.laws import find_laws
from sbo.search.models import Models
from sbo.search.ranking import Ranking
from sbo.search.task import Task
from sbo.search.tolerances.reliable import Reliable, Reserve
from sbo.surrogate.model.expansion import Expansion


class Situation:
    """All that follows from one set of runs. Each part is computed when first needed, and once for a whole batch."""

    def __init__(self, task: Task, runs: Runs, count: int = 1) -> None:
        runs = runs.canonical
        if task.repair:
            runs = runs.under(replace(runs.description, space=replace(runs.description.space, repair=task.repair)))
        self.task, self.runs, self.space = task, runs, runs.description.space
        self.landscape, self.width = Landscape(runs, task), count + int(runs.pending.sum())
        self._models: dict[tuple[float, bytes], Models] = {}

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.landscape, self.width)

    @cached_property
    def laws(self) -> dict[int, Expansion]:
        return find_laws(self.landscape) if self.task.surrogate is None else {}

    @cached_property
    def nominal(self) -> "Situation":
        """The same runs, as a search without a reliability sees them."""
        runs = self.runs.under(self.runs.description.keeping(None))
        return Situation(self.task, runs, self.width - int(runs.pending.sum()))

    def leads(self, window: float) -> bool:
        """Whether the nominal search has gained much of late, or over this share of the runs."""
        if self.runs.description.n_obj > 1:
            return False
        nominal, own = self.nominal.ranking, self.ranking
        price = own.feasible[own.best] * (own.Y[own.best, 0] - nominal.Y[nominal.best, 0]) / nominal.unit(nominal.best)
        least = max(settings.LEADING_PROGRESS, settings.LEADING_SHARE * float(price))
        return nominal.progress(nominal.best, window) > least

    @property
    def keeps_reliability(self) -> bool:
        """Whether it is this search's own task, and not that of the true runs which it serves."""
        return bool(self.runs.description.reliability and not self.task.reliable)

    def is_starting(self, turn: "Turn") -> bool:
        """Whether the initial design is still to be handed out."""
        designs = np.unique(np.vstack([self.runs.X, turn.batch]), axis=0)
        return len(designs) < self.landscape.initial_size

    @property
    def exact(self) -> bool:
        return len(self.laws) == self.runs.Y.shape[1]

    def models(self, region: Region) -> Models:
        key = (region.radius, region.rows.tobytes())
        if key not in self._models:
            self._models[key] = models = self._fitted(region)
            if self.runs.description.reliability:
                models.reserve = Reserve(Reliable.of(self.landscape), self.landscape.U[region.focus])
        return self._models[key]

    def _fitted(self, region: Region) -> Models:
        return Models(self.landscape, region, self.laws, range(self.runs.Y.shape[1]))

    def turn(self, batch: np.ndarray) -> "Turn":
        runs, number = self.runs, len(self.runs) + len(batch)
        pending = self.space.to_unit(np.vstack([runs.X[runs.pending], batch]))
        taken = np.vstack([runs.X[self.landscape.relevant], batch])
        return Turn(number, batch, pending, taken, np.random.default_rng([self.task.seed, number]))


@dataclass(frozen=True, eq=False)
class Turn:
    """The choice of one design.

    number   how many designs come before it
    batch    the rows of X that this proposal has chosen so far
    pending  those and the runs under way, in the unit cube
    taken    every row of X that is run, under way or chosen
    """

    number: int
    batch: np.ndarray
    pending: np.ndarray
    taken: np.ndarray
    random: np.random.Generator

    @property
    def nothing(self) -> np.ndarray:
        return self.batch[:0]

    def untaken(self, X: np.ndarray) -> np.ndarray:
        return unseen(X, self.taken)
