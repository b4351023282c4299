"""One search of the models: screen candidates, improve them with a pymoo algorithm, and polish the best."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sbo.search import settings
from sbo.search.acquisition import Acquisition
from sbo.search.criteria import Hypervolume, Minimum
from sbo.search.gain import ExpectedGain
from sbo.search.geometry import active_axes, snapped
from sbo.search.repair import repair
from sbo.search.settings import Aim
from sbo.search.subsolvers.climb import climb
from sbo.search.subsolvers.cuts import across_corners
from sbo.search.subsolvers.evolve import evolve, wants_objectives
from sbo.search.subsolvers.polish import polish
from sbo.search.subsolvers.screen import UNIFORM, candidates

# A point to polish, with the weighted sums of objectives whose largest is to be lowered.
Start = tuple[np.ndarray, np.ndarray]


class Pool(NamedTuple):
    """Points of the unit cube with their predicted objectives, the criterion's cost, and the violation."""

    U: np.ndarray
    F: np.ndarray
    cost: np.ndarray
    violation: np.ndarray

    @classmethod
    def ranked(cls, pools: list["Pool"]) -> "Pool":
        """All of their points, best first."""
        pool = cls(*map(np.concatenate, zip(*pools, strict=True)))
        return pool.only(np.lexsort((pool.cost, pool.violation)))

    def only(self, rows: np.ndarray | slice) -> "Pool":
        return Pool(*(part[rows] for part in self))


class Subsolver:
    """Solves one acquisition, and keeps every point that it scores. `inner` is the user's pymoo algorithm, if any."""

    def __init__(
        self,
        acquisition: Acquisition,
        criterion: Minimum | Hypervolume,
        aim: Aim,
        inner: Any,
        random: np.random.Generator,
    ) -> None:
        self.acquisition, self.criterion, self.aim, self.inner, self.random = acquisition, criterion, aim, inner, random
        self.space, self.region, self.goals = acquisition.space, acquisition.region, acquisition.goals
        self.cheap, self.exact = acquisition.cheap, acquisition.models.exact
        self.scored: list[Pool] = []

    def run(self, parents: np.ndarray) -> Pool:
        """Search round `parents`, and return every point that was tried, best first."""
        parents = parents.clip(self.region.lower, self.region.upper)
        C = self._score(candidates(self.space, self.cheap, self.region, parents, self.random))
        slack = self.goals.n_obj + np.flatnonzero(C.max(axis=0) + settings.SLACK_SHARE * np.ptp(C, axis=0) < 0)
        self.acquisition = replace(self.acquisition, columns=np.setdiff1d(self.acquisition.columns, slack))
        self._evolve()
        # Exact models hold everywhere, so only the search stands between them and a far optimum.
        elsewhere = list(self.random.permutation(self.scored[0].U[:UNIFORM])[: 3 * self.exact])
        if isinstance(self.criterion, Hypervolume):
            starts = self._starts_on_front(Pool.ranked(self.scored), elsewhere, self.criterion)
        else:
            starts = self._starts(Pool.ranked(self.scored), elsewhere[:1], parents[0])
        for start, sums in starts:
            self._refine(start, sums)
        return Pool.ranked(self.scored)

    def _score(self, U: np.ndarray) -> np.ndarray:
        U = snapped(self.space, U)
        F, G, violation = self.acquisition.assess(U)
        self.scored.append(Pool(U, F, self.criterion.cost(F), violation))
        return G

    def _evolve(self) -> None:
        seeds, lower, width = Pool.ranked(self.scored), self.region.lower, self.region.upper - self.region.lower
        count = self.goals.n_obj if wants_objectives(self.inner) else 1

        def objectives(pool: Pool) -> np.ndarray:
            """Only exact laws are searched for their front. Otherwise the one cost fills every column."""
            if count > 1 and isinstance(self.criterion, Hypervolume):
                return pool.F
            return np.repeat(pool.cost[:, None], count, axis=1)

        worst, span = objectives(seeds).max(axis=0), np.ptp(objectives(seeds), axis=0) + 1e-300

        def score(S: np.ndarray) -> np.ndarray:
            # Not every pymoo algorithm takes constraints, so a violating point ranks behind all seeds instead.
            self._score(lower + S * width)
            new = self.scored[-1]
            violation = new.violation[:, None]
            return np.where(violation > 0, worst + (1 + violation) * span, objectives(new))

        evolve(self.inner, score, count, ((seeds.U - lower) / width).clip(0, 1), self.random)

    def _starts(self, pool: Pool, elsewhere: list[np.ndarray], focus: np.ndarray) -> list[Start]:
        points, discrete = [pool.U[0], *elsewhere], self.space.discrete
        if discrete.any() and not discrete.all():
            # The best point for one of the next few settings of the discrete variables, which polishing may put ahead.
            firsts = np.sort(np.unique(pool.U[:, discrete], axis=0, return_index=True)[1])[1:6]
            points += [pool.U[self.random.choice(firsts)]] if len(firsts) else []
        if self.aim is Aim.EXPLOIT and np.abs(pool.U[0] - focus).max() > settings.STRAY_SHARE * self.region.radius:
            points.append(focus)
        if isinstance(self.acquisition, ExpectedGain):
            points += self._further_starts(self.acquisition, pool.U[0], focus)
        return [(point, np.eye(self.goals.n_obj)[:1]) for point in points]

    def _further_starts(self, gain: ExpectedGain, best: np.ndarray, focus: np.ndarray) -> list[np.ndarray]:
        """Where the models are sharp, the gain is too steep to climb far, but its peak is near that of the means."""
        movable, single = ~self.space.discrete & active_axes(self.space, best), gain.frontier.values.shape[1] == 1
        if single and movable.any() and np.abs(best - focus).max() < settings.HEMMED_SHARE * self.region.radius:
            means = replace(Acquisition.of(gain.models, caution=1.0), columns=gain.columns)
            return [polish(means, best, movable, np.eye(1, self.goals.n_obj), 0.0, settings.FINE_POLISH)]
        if len(gain.columns) > settings.TUNED_CONSTRAINTS:
            return []
        # The gain has a hill in each gap between the runs, and the highest is often far from the focus.
        return list(Pool.ranked([self.scored[0].only(slice(1, UNIFORM))]).U[:1])

    def _starts_on_front(self, pool: Pool, elsewhere: list[np.ndarray], volume: Hypervolume) -> list[Start]:
        each = np.eye(self.goals.n_obj)
        starts = [(pool.U[0], (each + 1e-3) / volume.span)]
        starts += [(point, self.random.dirichlet(each.sum(axis=0) / 2, 1) / volume.span) for point in elsewhere]
        if volume.far:
            end = int(self.random.integers(len(each)))
            best = pool.F[pool.violation == pool.violation[0], end].argmin()
            starts.append((pool.U[best], (each[[end]] + 0.01) / volume.span))
        return starts

    def _polished(self, smoothly: Callable[..., np.ndarray], start: np.ndarray, movable: np.ndarray) -> np.ndarray:
        acquisition, movable = self.acquisition, movable & active_axes(self.space, start)
        if not movable.any():
            return start
        if isinstance(acquisition, ExpectedGain):
            return climb(acquisition, start, movable)
        if not acquisition.models.kinked[acquisition.columns].any():
            return smoothly(acquisition, start, movable)
        U = across_corners(
            acquisition, start, movable, partial(smoothly, movable=movable, precision=settings.CUT_POLISH), self.random
        )
        F, _, violation = acquisition.assess(U)
        return U[np.lexsort((self.criterion.cost(F), violation))[0]]

    def _refine(self, start: np.ndarray, sums: np.ndarray) -> None:
        """Polish the reals; with integers, also from roundings of the optimum of the relaxed problem."""
        space, spread, starts = self.space, float(np.ptp(self.scored[0].F @ sums.T, axis=0).max()), start[None]
        precision = settings.EXACT_POLISH if self.exact else settings.FINE_POLISH
        if self.goals.n_obj > 1:
            precision = settings.ROUGH_POLISH
        elif composite := self.acquisition.models.composite:
            precision = settings.LONG_POLISH if composite.long else settings.COMPOSITE_POLISH
        polished = partial(self._polished, partial(polish, goals=sums, spread=spread, precision=precision))
        if (integers := space.discrete & space.ordered).any():
            relaxed = space.from_unit(polished(start, space.ordered)[None], snap=False)
            shifts = self.random.uniform(-0.5, 0.5, (settings.ROUNDINGS, relaxed.shape[1]))
            shifts *= space.spacing * np.isin(np.arange(relaxed.shape[1]), space.free[integers])
            self._score(space.to_unit((relaxed + shifts).clip(space.lower, space.upper)))
            rounded = self.scored[-1]
            best = np.lexsort((rounded.cost, rounded.violation))[0]
            starts = np.vstack([starts, rounded.U[[best, 0]]])
            starts = starts[np.unique(starts[:, space.discrete], axis=0, return_index=True)[1]]
        U = np.array([polished(point, ~space.discrete) for point in starts])
        U = repair(self.cheap, space, U) if self.cheap else U
        if len(U):
            self._score(U)
