"""Choose the fidelity of each design too.

Each true run opens a round. Its design is run on the coarse model as well, and those pairs show how the two differ,
and how much the coarse model tells. In step with that, the round goes on in three parts:

1. The ordinary search continues on the corrected coarse runs, with cheaper models as its own coarse ones.
2. The ordinary search chooses a design for the true solver, on models that the coarse runs inform.
3. That design goes to the coarse model instead, while that removes more doubt for its cost.

While no coarse model tells enough, the true runs are those of the ordinary search.
"""

import logging
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sbo.core.fidelities import total_cost
from sbo.core.runs import Runs
from sbo.core.threads import one_thread
from sbo.search import settings
from sbo.search.coarse import Comparison, Level
from sbo.search.designs import unseen
from sbo.search.informed import InformedModels, InformedSituation
from sbo.search.landscape import Landscape
from sbo.search.proposal import next_designs
from sbo.search.regions import home_region
from sbo.search.scouting import Scout
from sbo.search.situation import Situation
from sbo.search.strategies import scatter
from sbo.search.task import Task, check_size
from sbo.search.tolerances.reliable import Reliable


class Order(NamedTuple):
    """A row of X, and its fidelity."""

    x: np.ndarray
    fidelity: str


class Allowance(NamedTuple):
    """What a round may spend on the coarse search.

    home   in the best basin; less for each of the latest true runs that set no record
    rival  in another basin, while that catches up
    idle   on finding such a basin, which each round makes less likely
    """

    home: float
    rival: float
    idle: float


def propose_with_fidelities(task: Task, runs: Runs, count: int, remaining: float) -> tuple[np.ndarray, list[str]]:
    """Rows of X and the fidelity of each, which is "" for a true run. `remaining` is the budget left, in true runs."""
    description, batch = runs.description, list[Order]()
    check_size(description.space)
    costs = sorted(description.fidelities.items(), key=lambda item: -item[1])
    levels = [Level(name, cost, _present(runs.at(name), task)) for name, cost in costs]
    true = runs.at("")
    with one_thread():
        plain = Situation(task, true[true.informative], count)
        if backs_off := description.reliability and plain.landscape.usable.sum() >= settings.LEAST_RESULTS:
            task = replace(task, reliable=Reliable.of(plain.landscape))
        search = _Search(task, true[true.informative], "", levels, count)
        while len(batch) < count and remaining >= 1 and (order := search.next(batch, remaining - 1)):
            if backs_off and not order.fidelity:
                # Copies as built are true runs, so that no yield rests on a coarse model.
                copy = scatter.propose(plain, plain.turn(search.chosen(batch, "")))
                order = Order(copy[0], "") if len(copy) else order
            batch.append(order)
            remaining = total_cost([remaining, -description.cost_of(order.fidelity)])
    return np.vstack([runs.X[:0], *(order.x for order in batch)]), [order.fidelity for order in batch]


def _present(runs: Runs, task: Task) -> Runs:
    """Those at the present values of the fixed variables."""
    runs = runs[runs.informative]
    return runs[Landscape(runs, task).relevant]


class _Search:
    """The search among `runs`, which are the true ones to it, with the cheaper `levels`, dearest first."""

    def __init__(self, task: Task, runs: Runs, name: str, levels: list[Level], count: int, cost: float = 1.0) -> None:
        self.task, self.name, self.cost, self.count = task, name, cost, count
        self.plain = Situation(task, runs, count)
        self.runs = _present(runs, task)
        self.landscape = Landscape(self.runs, task)
        self.comparisons = [Comparison(self.landscape, level) for level in levels if level.cost < cost]

    def next(self, batch: list[Order], spare: float) -> Order | None:
        """`spare` is the most that a coarse run may cost."""
        try:
            return self._in_round(batch, spare)
        except np.linalg.LinAlgError as error:
            # The same runs would fail again at every resume.
            logging.getLogger(__name__).warning("A fit failed (%s), so the next design ignores coarse runs.", error)
            return self._own(self.plain, batch)

    def _in_round(self, batch: list[Order], spare: float) -> Order | None:
        if order := self._pairing(batch, spare):
            return order
        if self.helper is None:
            return self._own(self.plain, batch)
        level = self.helper.level
        spent, cost = self._spent(batch), self._charge(level)
        if level.cost <= spare and (order := self._coarse_step(batch, spare, spent + cost)):
            return order
        if order := self._promotion(batch):
            return order
        order = self._own(self.informed, batch)
        if order is None or level.cost > spare:
            return order
        share = self._coarse_share(order.x, batch)
        most = (self.allowance.home if self.scout.advancing else self.allowance.idle) + max(settings.SCREENING, cost)
        # A design that only explores the coarse model is a poor use of a true run.
        most += self.allowance.home * (share > settings.SURE_SHARE)
        screens = spent + cost <= most and share > level.cost / self.cost + settings.LEAST_SHARE
        return Order(order.x, level.name) if screens else order

    @cached_property
    def helper(self) -> Comparison | None:
        """The dearest coarse model that removes more of the doubt than its share of the cost."""
        return next(filter(self._pays, self.comparisons), None)

    def _pays(self, comparison: Comparison) -> bool:
        n = max(len(comparison.pairs), settings.LEAST_PAIRS)
        use = comparison.use - settings.SUSPICION / (n * (n - 2))
        return bool(-np.expm1(-2 * use) > comparison.level.cost / self.cost + settings.LEAST_USE)

    @cached_property
    def inner(self) -> "_Search":
        assert self.helper
        level, cheaper = self.helper.level, [other.level for other in self.comparisons]
        task = replace(self.task, resolution=settings.RESOLUTION * np.exp(-2 * self.helper.use))
        return _Search(task, self.helper.corrected, level.name, cheaper, self.count, level.cost)

    @cached_property
    def informed(self) -> InformedSituation:
        assert self.helper
        return InformedSituation(self.task, self.runs, self.helper.coarse)

    def chosen(self, batch: list[Order], name: str) -> np.ndarray:
        return np.vstack([self.runs.X[:0], *(order.x for order in batch if order.fidelity == name)])

    def _own(self, situation: Situation, batch: list[Order]) -> Order | None:
        X = next_designs(situation, situation.turn(self.chosen(batch, self.name)))
        return Order(X[0], self.name) if len(X) else None

    def _untried(self, X: np.ndarray, level: Level, batch: list[Order]) -> np.ndarray:
        return unseen(X, np.vstack([level.runs.canonical.X, self.chosen(batch, level.name)]))

    def _charge(self, level: Level) -> float:
        """A run's cost in those of this search. Even a free one takes a proposal's time."""
        least = settings.LEAST_CHARGE * max(len(level.runs) / settings.AMPLE_RUNS, 1) ** 2
        return max(level.cost, min(least, settings.SCREENING)) / self.cost

    def _spent(self, batch: list[Order]) -> float:
        """What this round has cost so far."""
        opened = max((place + 1 for place, order in enumerate(batch) if order.fidelity == self.name), default=0)
        names, last = [order.fidelity for order in batch[opened:]], np.inf if opened else self.runs.ids.max()
        levels = [comparison.level for comparison in self.comparisons]
        return sum(self._charge(one) * ((one.runs.ids > last).sum() + names.count(one.name)) for one in levels)

    def _pairing(self, batch: list[Order], spare: float) -> Order | None:
        """A coarse run at a true design: at each one at first and while the model helps, and otherwise now and then."""
        landscape = self.landscape
        rows = np.flatnonzero((landscape.usable | self.runs.pending) & ~landscape.repeats)
        X = np.vstack([landscape.runs.X[rows], self.chosen(batch, self.name)])
        for comparison in self.comparisons:
            level = comparison.level
            share, untried = level.cost / self.cost, self._untried(X[::-1], level, batch)
            if level.cost > spare or not len(untried):
                continue
            opening = np.clip(settings.OPENING_COST // share, settings.LEAST_PAIRS, settings.MOST_OPENING_PAIRS)
            period = 1 if comparison is self.helper else int(np.ceil(share / settings.CHECKING_SHARE))
            overdue = len(X) >= period and len(self._untried(X[-period:], level, batch)) == period
            if overdue or len(X) - len(untried) < opening:
                return Order(untried[0], level.name)
        return None

    @cached_property
    def allowance(self) -> Allowance:
        assert self.helper
        ranking, helper = self.informed.ranking, self.helper
        places = np.argsort(ranking.order)
        records = (places == np.minimum.accumulate(places)) | np.isin(ranking.rows, ranking.front)
        misses = (~records[settings.LEAST_PAIRS :][-settings.MISS_MEMORY :]).sum()
        most = min(settings.MOST_ALLOWANCE, settings.PAIR_ALLOWANCE * len(helper.pairs))
        far, near = (min(settings.ALLOWANCE * use, most) for use in (helper.use, helper.near_use))
        idle = far * min(settings.IDLE_ALLOWANCE, settings.IDLE_ROUNDS / len(self.runs))
        return Allowance(max(near * settings.MISS_ALLOWANCE**misses, idle), far, idle)

    @cached_property
    def scout(self) -> Scout:
        return Scout(self.inner.plain)

    def _coarse_step(self, batch: list[Order], spare: float, spent: float) -> Order | None:
        """`spent` is what the round will have cost after it."""
        inner, scout, allowance = self.inner, self.scout, self.allowance
        if scout.advancing:
            return inner.next(batch, spare) if spent <= allowance.home else None
        turn = inner.plain.turn(self.chosen(batch, inner.name))
        X = turn.nothing if inner.helper or spent > allowance.rival else scout.descent(turn)
        if not len(X) and spent <= allowance.idle:
            X = turn.nothing if inner.helper or turn.number % settings.SCOUT_PERIOD == 0 else scout.survey(turn)
            if not len(X):
                return inner.next(batch, spare)
        return Order(X[0], inner.name) if len(X) else None

    def _promotion(self, batch: list[Order]) -> Order | None:
        """The best corrected run, if it is new, and an informed step would not reach it or would need a dear pair."""
        assert self.helper
        landscape = self.inner.plain.landscape
        if landscape.usable.sum() < settings.LEAST_RESULTS:
            return None
        leaders, runs = self.inner.plain.ranking.leaders, landscape.runs
        leaders = leaders[landscape.admissible[leaders] & (runs.ids[leaders] > self.runs.ids.max())]
        if len(leaders) and self.helper.level.cost / self.cost < settings.DEAR_PAIR:
            leaders = leaders[~home_region(self.informed.ranking).holds(landscape.U[leaders])]
        X = unseen(runs.X[leaders], np.vstack([self.landscape.runs.X, self.chosen(batch, self.name)]))
        return Order(X[-1], self.name) if len(X) else None

    def _coarse_share(self, x: np.ndarray, batch: list[Order]) -> float:
        assert self.helper
        level, situation = self.helper.level, self.informed
        if not isinstance(situation.latest, InformedModels) or not len(self._untried(x[None], level, batch)):
            return 0.0
        u, ranking = situation.space.to_unit(x[None])[0], situation.ranking
        return situation.latest.coarse_share(u, ranking.level(ranking.best))
