"""One search of the models: screen candidates, improve them with a pymoo algorithm, and polish the best."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sbo.search.acquisition import Acquisition
from sbo.search.criteria import Hypervolume
from sbo.search.geometry import snapped
from sbo.search.inner import evolve, wants_objectives
from sbo.search.polish import polish

CANDIDATES, ROUNDINGS = 240, 40


class Pool(NamedTuple):
    """Points of the unit cube with their predicted objectives, the criterion's cost, and the violation."""

    U: np.ndarray
    F: np.ndarray
    cost: np.ndarray
    violation: np.ndarray


class Step:
    """Without a `volume` the cost is the first objective."""

    def __init__(self, acquisition: Acquisition, volume: Hypervolume | None, random: np.random.Generator) -> None:
        self.acquisition, self.volume, self.random = acquisition, volume, random
        self.records, self.region = acquisition.models.records, acquisition.models.region
        self.space, self.cheap = self.records.space, self.records.task.cheap
        self.scored: list[Pool] = []

    def run(self, parents: np.ndarray) -> Pool:
        """Search round `parents`, and return every point that was tried, best first."""
        parents = parents.clip(self.region.lower, self.region.upper)
        C = self._score(self._candidates(parents))[:, : self.records.n_ieq]
        # An inequality that no candidate comes near is not worth predicting again.
        slack = self.records.n_obj + np.flatnonzero(C.max(axis=0) + 0.3 * np.ptp(C, axis=0) < 0)
        self.acquisition = replace(self.acquisition, columns=np.setdiff1d(self.acquisition.columns, slack))
        self._evolve()
        for start, goals in self._starts(self._ranked(), parents[0]):
            self._refine(start, goals)
        return self._ranked()

    def _score(self, U: np.ndarray) -> np.ndarray:
        U = snapped(self.space, U)
        F, C = self.acquisition.predict(U)
        self.scored.append(
            Pool(U, F, self.volume.cost(F) if self.volume else F[:, 0], self.acquisition.violation(U, C))
        )
        return C

    def _ranked(self) -> Pool:
        pool = Pool(*map(np.concatenate, zip(*self.scored, strict=True)))
        order = np.lexsort((pool.cost, pool.violation))
        return Pool(*(part[order] for part in pool))

    def _candidates(self, parents: np.ndarray) -> np.ndarray:
        """Parents moved in a few or all coordinates, by steps of every size; blends; uniform points and coordinates."""
        random, lower, upper = self.random, self.region.lower, self.region.upper
        shape = count, d = CANDIDATES, parents.shape[1]
        chosen, uniform = parents[random.integers(len(parents), size=count)], random.uniform(lower, upper, shape)
        moved = random.random(shape) < np.exp(random.uniform(np.log(1 / d), 0.3, (count, 1)))
        axes = random.integers(d, size=count)
        moved[np.arange(count), axes] = True
        sizes = np.exp(random.uniform(-4, -0.5, (count, 1)))
        steps = np.where(self.space.discrete, np.maximum(sizes, 0.3 * random.random((count, 1))), sizes)
        U = chosen + moved * steps * (upper - lower) * random.standard_normal(shape)
        U = np.where(moved & ~self.space.ordered, uniform, U)
        U[: count // 6] = uniform[: count // 6]
        # Stretched, so that a coordinate often lands on a bound, where other optima tend to lie.
        jumps = uniform + 0.5 * (uniform - (lower + upper) / 2)
        U[-count // 5 :] = np.where(np.arange(d) == axes[:, None], jumps, chosen)[-count // 5 :]
        if len(parents) > 1:
            first = chosen[count // 6 : count // 2]
            near = np.argsort(cdist(first, parents), axis=1)[:, 1:4]
            second = parents[near[np.arange(len(near)), random.integers(near.shape[1], size=len(near))]]
            U[count // 6 : count // 2] = first + random.uniform(-0.3, 0.7, (len(first), 1)) * (second - first)
        U = U.clip(lower, upper)
        if self.cheap:
            holds = self.cheap.hold(self.space.from_unit(U))
            U = np.vstack([U[holds], self.cheap.repair(self.space, U[~holds][::5])])
        return np.vstack([parents[:1], U])

    def _evolve(self) -> None:
        seeds, inner = self._ranked(), self.records.task.inner
        lower, width = self.region.lower, self.region.upper - self.region.lower
        several = self.volume is not None and wants_objectives(inner)
        if self.volume is None and self.records.n_obj > 1 and wants_objectives(inner):
            # Until a design is feasible there is one goal, which an algorithm with reference directions refuses.
            inner = None
        first = seeds.F if several else seeds.cost[:, None]
        worst, span = first.max(axis=0), np.ptp(first, axis=0) + 1e-300

        def score(S: np.ndarray) -> np.ndarray:
            # Not every pymoo algorithm takes constraints, so a violating point ranks behind all seeds instead.
            self._score(lower + S * width)
            new = self.scored[-1]
            violation = new.violation[:, None]
            return np.where(violation > 0, worst + (1 + violation) * span, new.F if several else new.cost[:, None])

        evolve(inner, score, len(worst), ((seeds.U - lower) / width).clip(0, 1), self.random)

    def _starts(self, pool: Pool, focus: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The points to polish, each with the weighted sums of objectives whose largest is to be lowered."""
        each, screened = np.eye(self.records.n_obj), self.scored[0].U
        # Exact models hold everywhere, so only the search stands between them and a far optimum.
        elsewhere = list(
            self.random.permutation(screened[: CANDIDATES // 6])[: 3 * self.acquisition.models.exact.all()]
        )
        if self.volume:
            starts = [(pool.U[0], (each + 1e-3) / self.volume.span)]
            starts += [
                (point, self.random.dirichlet(each.sum(axis=0) / 2, 1) / self.volume.span) for point in elsewhere
            ]
            if self.volume.far:
                end = int(self.random.integers(len(each)))
                best = pool.F[pool.violation == pool.violation[0], end].argmin()
                starts.append((pool.U[best], (each[[end]] + 0.01) / self.volume.span))
            return starts
        points = [pool.U[0], *elsewhere[:1]]
        if self.space.discrete.any():
            points += self._other_settings(pool)
        if self.acquisition.optimism < 1 and np.abs(pool.U[0] - focus).max() > 0.3 * self.region.radius:
            points.append(focus)
        return [(point, each[:1]) for point in points]

    def _other_settings(self, pool: Pool) -> list[np.ndarray]:
        """The best point for one of the next few settings of the discrete variables, which polishing may put ahead."""
        firsts = np.sort(np.unique(pool.U[:, self.space.discrete], axis=0, return_index=True)[1])[1:6]
        return [pool.U[self.random.choice(firsts)]] if len(firsts) and not self.space.discrete.all() else []

    def _refine(self, start: np.ndarray, goals: np.ndarray) -> None:
        """Polish the reals; with integers, also from roundings of the optimum of the relaxed problem."""
        space, spread, starts = self.space, float(np.ptp(self.scored[0].F @ goals.T, axis=0).max()), start[None]
        if (integers := space.discrete & space.ordered).any():
            relaxed = space.from_unit(polish(self.acquisition, start, space.ordered, goals, spread)[None], snap=False)
            shifts = self.random.uniform(-0.5, 0.5, (ROUNDINGS, relaxed.shape[1])) * np.isin(
                np.arange(relaxed.shape[1]), space.free[integers]
            )
            self._score(space.to_unit((relaxed + shifts).clip(space.lower, space.upper)))
            rounded = self.scored[-1]
            best = np.lexsort((rounded.cost, rounded.violation))[0]
            starts = np.vstack([starts, rounded.U[[best, 0]]])
            starts = starts[np.unique(starts[:, space.discrete], axis=0, return_index=True)[1]]
        U = np.array([polish(self.acquisition, point, ~space.discrete, goals, spread) for point in starts])
        U = self.cheap.repair(space, U) if self.cheap else U
        if len(U):
            self._score(U)
