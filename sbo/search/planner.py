"""Decide what kind of step comes next, and take it.

A plan is a region, an optimism and a caution. Plans are tried in turn until one yields a design that is new and, for a
plan without optimism, predicted to gain something.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sbo.search.acquisition import FORBIDDEN, Acquisition
from sbo.search.basins import Basins
from sbo.search.criteria import Hypervolume
from sbo.search.geometry import Region, places
from sbo.search.laws import find_laws
from sbo.search.models import Models
from sbo.search.records import Records
from sbo.search.repeats import twin
from sbo.search.step import Pool, Step

K = dict(kappas=(0, 1, 0, 2), first=0.3, mok=(3, 0, 0, 0, 1, 0, 0, 0), cur=1.5, sp1=0.03, sp2=0.2, slow=0.5, every=5, wk=1.0, caution=0.3, mocaution=0.7)
LOG = []
# Progress, as `Basins.progress` measures it, below which a basin is stalled, and finished.
STALLED, FINISHED = 1e-3, 1e-7


class Plan(NamedTuple):
    region: Region
    optimism: float
    caution: float
    name: str = ""


class Planner:
    """Plans from one history. The models of a region are fitted once, however many designs a batch takes from it."""

    def __init__(self, records: Records, start: int) -> None:
        self.records, self.space, self.basins = records, records.space, Basins(records, start)
        self.laws = find_laws(records) if records.task.surrogate is None else [None] * records.Y.shape[1]
        self.exact = all(law is not None for law in self.laws)
        self.front = self.basins.front() if records.n_obj > 1 else np.zeros(0, int)
        self._fitted: dict[tuple[int, float], Models] = {}

    def next(self, batch: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The design to add to `batch`, as a row of X; or no row if the models promise nothing new."""
        history = self.records.history
        leaders = self.front if len(self.front) else self.basins.order[:1]
        stuck = not np.isin(self.basins.rows[-2:], leaders).any()
        if stuck and not len(batch) and not self.exact and self._looks_noisy() and len(repeat := twin(self.records, int(self.basins.order[0]))):
            return repeat
        pending = self.space.to_unit(np.vstack([history.X[history.pending], batch]))
        turn = len(history) + len(batch)
        for plan in self._front_plans(turn, random) if len(self.front) else self._plans(turn, len(pending), random):
            if len(U := self._take(plan, turn, pending, random)):
                return self.space.from_unit(U)
        return history.X[:0]

    def models(self, region: Region) -> Models:
        key = (region.focus, region.radius)
        if key not in self._fitted:
            self._fitted[key] = Models(self.records, self.laws, region)
        return self._fitted[key]

    def _looks_noisy(self) -> bool:
        if self.records.has_twins:
            return False
        region = self._front_region() if len(self.front) else self.basins.local(int(self.basins.order[0]))[0]
        return self.models(region).noise > 3e-4

    def _front_region(self) -> Region:
        random = np.random.default_rng([self.records.task.seed, len(self.records.U)])
        return self.basins.along_front(int(random.choice(self.front)))

    def _infeasible_lately(self, count: int) -> np.ndarray:
        return (self.records.history.G[self.basins.rows[-count:]] > 0).any(axis=1)

    def _front_plans(self, turn: int, random: np.random.Generator) -> Iterator[Plan]:
        region = self._front_region()
        caution = K["mocaution"] * 1.6 ** self._infeasible_lately(6).sum()
        yield Plan(region, K["mok"][turn % len(K["mok"])], caution, "front")
        yield Plan(region, 3, caution, "front2")

    def _plans(self, turn: int, waiting: int, random: np.random.Generator) -> Iterator[Plan]:
        basins, best = self.basins, int(self.basins.order[0])
        caution = K["caution"] * 2.0 ** np.cumprod(self._infeasible_lately(3)[::-1]).sum()
        if self.exact:
            yield Plan(basins.wide(best, 1.0), 0, 0, "exact")
            return
        progress, (region, _) = basins.progress(best), basins.local(best)
        radius = float(np.clip(3 * region.radius, 0.03, 1) ** (random.integers(4) / 4 + 0.25 * (progress > STALLED)))
        wide = Plan(basins.wide(best, radius), K["wk"] if turn % 3 else 2, caution if turn % 2 else -0.5, "wide")
        if progress < K["slow"] and turn % K["every"] == 0:
            yield wide
        if progress > STALLED or self.records.noisy.any() or turn % (3 if progress > FINISHED else 12) == 1:
            yield from self._descent(best, waiting, caution, persist=progress > FINISHED)
        if (rival := basins.rival(10 * STALLED)) is not None:
            yield from self._descent(rival, waiting, caution, persist=True)
        yield wide

    def _descent(self, focus: int, waiting: int, caution: float, persist: bool) -> Iterator[Plan]:
        region, misses = self.basins.local(focus)
        optimism = K["kappas"][(misses + waiting) % 4] if misses + waiting else K["first"]
        name = "local" if focus == self.basins.order[0] else "rival"
        yield Plan(region, optimism + self.records.noisy[0], caution, name)
        if persist:
            yield Plan(region, optimism + 2, caution, name + "2")

    def _take(self, plan: Plan, turn: int, pending: np.ndarray, random: np.random.Generator) -> np.ndarray:
        records, region, models = self.records, plan.region, self.models(plan.region)
        objectives, parents, volume = np.arange(records.n_obj), records.U[[region.focus]], None
        if len(self.front):
            F = np.vstack(
                [self.basins.Y[self.front], models.mean(pending, objectives) if len(pending) else records.Y[:0]]
            )
            far = turn % (2 if len(self.front) < 15 else 4) == 0 or len(self.front) < 5
            volume = Hypervolume(F[:, objectives], records.early[:, objectives], far, random)
            parents, bar = records.U[np.append(region.focus, np.intersect1d(self.front, region.rows))], -1e-9
        elif self.basins.is_feasible(region.focus):
            bar = models.mean(parents, objectives)[0, 0] - (2e-7 if self.basins.progress(region.focus) > STALLED else 1e-9) * self.basins.unit(region.focus)
        else:
            bar = np.inf
        acquisition = Acquisition(
            models, plan.optimism, plan.caution, places(self.space, pending), np.arange(records.Y.shape[1])
        )
        pool = Step(acquisition, volume, random).run(parents)
        return self._choose(pool, plan, bar, acquisition.pending)

    def _choose(self, pool: Pool, plan: Plan, bar: float, pending: np.ndarray) -> np.ndarray:
        """The best point that is far enough from all others. Short of real optimism, it must cost less than `bar`."""
        wanted = pool.violation < FORBIDDEN
        if plan.optimism < 1 and bar < np.inf:
            wanted &= (pool.cost < bar) & (pool.violation == 0)
        U, radius = pool.U[wanted], plan.region.radius
        P = places(self.space, U)
        spacing = 1e-9 if plan.optimism < 1 or len(self.front) else min(radius, 0.2) * K["sp1" if plan.optimism < 2 else "sp2"]
        apart = cdist(P, self.records.P[np.abs(self.records.P - self.records.P[plan.region.focus]).max(axis=1) <= np.abs(P - self.records.P[plan.region.focus]).max(initial=0) + spacing], "chebyshev").min(axis=1) > spacing
        if len(pending):
            apart &= cdist(P, pending, "chebyshev").min(axis=1) > 0.02 * radius
        if apart.any():
            LOG.append(
                f"{plan.name} r={radius:.1e} k={plan.optimism} pick={apart.argmax()} v={pool.violation[wanted][apart.argmax()]:.0e} step={np.abs(U[apart][0] - self.records.U[plan.region.focus]).max():.1e}"
            )
        return U[apart][:1]
