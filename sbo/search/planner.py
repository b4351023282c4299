"""Decide what kind of step comes next, and take it.

Plans are tried in turn until one yields a design that is new and, if the plan exploits, predicted to gain something.
The schedules below are heuristic; docs/method.md describes them.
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
from sbo.surrogate.expansion import Expansion

# Progress, as `Basins.progress` measures it, below which a basin is slow, stalled and finished.
SLOW, STALLED, FINISHED = 0.5, 1e-3, 1e-7
# Optimism after a success, after each further miss, and in turn along a front.
FRESH_OPTIMISM, MISSED_OPTIMISM, FRONT_OPTIMISM = 0.3, (0, 1, 0, 2), (3, 0, 0, 0, 1, 0, 0, 0)
# A front needs most of its runs to be feasible, a single optimum only a few.
CAUTION, FRONT_CAUTION = 0.3, 0.7
# Optimism, and a factor on the caution, for designs that join others under way: a batch spreads its bets.
BATCH_MOODS = ((0, 1), (1, 4), (0.5, 1), (0, 0), (2, 8))
# The share of an output's variance that must look like noise before a run is spent to find out.
SUSPECT_NOISE = 3e-4


class Plan(NamedTuple):
    """Where to search, with how many standard deviations in favour of the objectives and against the constraints."""

    region: Region
    optimism: float
    caution: float

    @property
    def exploits(self) -> bool:
        return self.optimism < 1


class Planner:
    """Plans from one history. The models of a region are fitted once, however many designs a batch takes from it."""

    def __init__(self, records: Records, start: int, width: int = 1) -> None:
        self.records, self.space, self.basins = records, records.space, Basins(records, start, width)
        self.laws: list[Expansion | None] = [None] * records.Y.shape[1]
        if records.task.surrogate is None:
            self.laws = find_laws(records)
        self.exact = all(law is not None for law in self.laws)
        self.front = self.basins.front() if records.n_obj > 1 else np.zeros(0, int)
        self._fitted: dict[tuple[int, float], Models] = {}

    def next(self, batch: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The design to add to `batch`, as a row of X; or no row if the models promise nothing new."""
        history = self.records.history
        turn = len(history) + len(batch)
        if turn % (4 if turn < 4 * self.basins.d + 30 else 20) == 2 and len(repeat := self._noise_test(batch)):
            return repeat
        pending = self.space.to_unit(np.vstack([history.X[history.pending], batch]))
        for plan in self._front_plans(turn) if len(self.front) else self._plans(turn, pending, random):
            if len(U := self._take(plan, turn, pending, random)):
                return self.space.from_unit(U)
        return history.X[:0]

    def home(self) -> Region:
        """The region of an ordinary step: round the best design, or round some design of the front."""
        if not len(self.front):
            return self.basins.local(self.basins.best)[0]
        random = np.random.default_rng([self.records.task.seed, len(self.records.U)])
        return self.basins.along_front(int(random.choice(self.front)))

    def models(self, region: Region) -> Models:
        key = (region.focus, region.radius)
        if key not in self._fitted:
            self._fitted[key] = Models(self.records, self.laws, region)
        return self._fitted[key]

    def _noise_test(self, batch: np.ndarray) -> np.ndarray:
        leaders = self.front if len(self.front) else np.array([self.basins.best])
        repeat = twin(self.records, int(leaders[len(leaders) // 2]))
        stuck = self.basins.rows[-1] not in leaders
        if not (len(repeat) and stuck) or self.exact or (batch == repeat).all(axis=1).any():
            return repeat[:0]
        return repeat[: int(self.models(self.home()).noise > SUSPECT_NOISE)]

    def _infeasible_lately(self, count: int) -> np.ndarray:
        return self.records.history.G[self.basins.rows[-count:]].max(axis=1, initial=0) > 0

    def _front_plans(self, turn: int) -> Iterator[Plan]:
        region, caution = self.home(), FRONT_CAUTION * 1.6 ** self._infeasible_lately(6).sum()
        yield Plan(region, FRONT_OPTIMISM[turn % len(FRONT_OPTIMISM)], caution)
        yield Plan(region, max(FRONT_OPTIMISM), caution)

    def _plans(self, turn: int, pending: np.ndarray, random: np.random.Generator) -> Iterator[Plan]:
        basins, best = self.basins, self.basins.best
        if self.exact:
            yield Plan(basins.wide(best, 1.0), 0, 0)
            return
        caution = CAUTION * 2.0 ** np.cumprod(self._infeasible_lately(3)[::-1]).sum()
        progress = basins.progress(best)
        if progress < SLOW and turn % 5 == 0 and (len(pending) or basins.width == 1):
            yield from self._survey(turn, progress, caution, random)
        if progress > STALLED or self.records.noisy.any() or turn % (3 if progress > FINISHED else 12) == 1:
            yield from self._descent(best, pending, caution, persist=progress > FINISHED)
        if (rival := basins.rival(10 * STALLED)) is not None:
            yield from self._descent(rival, pending, caution, persist=True)
        yield from self._survey(turn, progress, caution, random)

    def _descent(self, focus: int, pending: np.ndarray, caution: float, persist: bool) -> Iterator[Plan]:
        region, misses = self.basins.local(focus)
        waiting = int(region.holds(pending).sum())
        optimism = MISSED_OPTIMISM[misses % len(MISSED_OPTIMISM)] if misses else FRESH_OPTIMISM
        if waiting:
            optimism, share = BATCH_MOODS[(misses + waiting) % len(BATCH_MOODS)]
            caution = share * CAUTION
        yield Plan(region, optimism + float(self.records.noisy[0]), caution)
        if persist:
            yield Plan(region, optimism + 2, caution)

    def _survey(self, turn: int, progress: float, caution: float, random: np.random.Generator) -> Iterator[Plan]:
        """Look round the best design on some scale between its trust region and the whole space."""
        least = np.clip(3 * self.basins.local(self.basins.best)[0].radius, 0.03, 1)
        region = self.basins.wide(self.basins.best, float(least ** ((random.integers(4) + (progress > STALLED)) / 4)))
        if self.space.discrete.any():
            # Another setting of a discrete variable may pay only if the reals move far with it.
            yield Plan(region, 0, caution)
        yield Plan(region, 1 if turn % 3 else 2, caution if turn % 2 else -0.5)

    def _take(self, plan: Plan, turn: int, pending: np.ndarray, random: np.random.Generator) -> np.ndarray:
        records, basins, region, models = self.records, self.basins, plan.region, self.models(plan.region)
        objectives, parents, volume = np.arange(records.n_obj), records.U[[region.focus]], None
        columns = np.arange(records.Y.shape[1])
        acquisition = Acquisition(models, plan.optimism, plan.caution, places(self.space, pending), columns)
        if len(self.front):
            F = np.vstack([basins.Y[self.front], models.mean(pending, objectives) if len(pending) else records.Y[:0]])
            far = turn % (1 if len(self.front) < 5 else 2 if len(self.front) < 15 else 4) == 0
            volume = Hypervolume(F[:, objectives], records.early[:, objectives], far, random)
            parents, bar = records.U[np.append(region.focus, np.intersect1d(self.front, region.rows))], -1e-9
        elif basins.is_feasible(region.focus):
            least_gain = 2e-7 if basins.progress(region.focus) > STALLED else 1e-9
            bar = acquisition.predict(parents)[0][0, 0] - least_gain * basins.unit(region.focus)
        else:
            bar = np.inf
        if not volume:
            parents = np.vstack([parents, pending[region.holds(pending)][:2]])
        pool = Step(acquisition, volume, random).run(parents)
        return self._first_apart(pool.U[self._promising(pool, plan, bar)], plan, acquisition.pending)

    def _promising(self, pool: Pool, plan: Plan, bar: float) -> np.ndarray:
        """`bar` is the cost to beat, or infinite while the focus is infeasible."""
        if plan.exploits and bar < np.inf:
            return (pool.cost < bar) & (pool.violation == 0)
        if self.exact and bar == np.inf:
            return pool.violation <= min((1 - 1e-6) * self.basins.violation[plan.region.focus], FORBIDDEN / 2)
        return pool.violation < FORBIDDEN

    def _first_apart(self, U: np.ndarray, plan: Plan, pending: np.ndarray) -> np.ndarray:
        """The first point that keeps its distance from all runs. Exploring keeps more, as models are often too sure."""
        known, P, focus = self.records.P, places(self.space, U), plan.region.focus
        reach = min(plan.region.radius, 0.2)
        spacing = 1e-9 if plan.exploits or len(self.front) else reach * (0.03 if plan.optimism < 2 else 0.2)
        near = np.abs(known - known[focus]).max(axis=1) <= np.abs(P - known[focus]).max(initial=0) + spacing
        apart = cdist(P, known[near], "chebyshev").min(axis=1) > spacing
        if len(pending):
            least = 1e-3 if len(self.front) else 0.25 * np.abs(pending - known[focus]).max(axis=1).min()
            apart &= cdist(P, pending, "chebyshev").min(axis=1) > max(spacing, least)
        if plan.optimism >= 2 and not len(self.front):
            across = apart & (np.abs((U - self.records.U[focus]) @ self.basins.blind_direction(plan.region)) > spacing)
            apart = across if across.any() else apart
        return U[apart][:1]
