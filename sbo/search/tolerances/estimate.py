"""The yield of one design, from draws through the models of its limits."""

from dataclasses import replace

import numpy as np

from sbo.core.runs import Runs
from sbo.core.yields import Yield
from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.task import Task
from sbo.search.tolerances.as_built import AsBuilt, Limits
from sbo.search.tolerances.backoff import near_limits
from sbo.search.tolerances.reliable import Reliable
from sbo.search.tolerances.tails import Draws, rough_rises, scores, worst_points

FIRST_RADIUS, MOST_RADIUS, BLAME_DRAWS = 3.0, 6.0, 128


class Copies:
    """Weighted copies of one design. G and `doubt` hold their limits, and `near` are those that they may break."""

    def __init__(self, limits: Limits, count: int) -> None:
        self.limits, origin = limits, np.zeros((1, limits.size))
        runs, rises = limits.as_built.landscape.runs, rough_rises(limits, FIRST_RADIUS)
        self.own = runs.succeeded & (limits.as_built.space.canonical(runs.X) == limits.x).all(axis=1)
        noisy = limits.as_built.landscape.noisy.any()
        self._shift = limits.understated(
            limits.as_built.measured(runs.Y)[self.own][-1] if self.own.any() and not noisy else np.zeros(0)
        )
        g = limits.at(origin, limits.all)[0] + self._shift
        rises += settings.YIELD_DOUBT * limits.doubt(limits.copies(scores(8, limits.size)), limits.all).mean(axis=0)
        self.near, self.rises = near_limits(g, rises, FIRST_RADIUS), rises
        radii = [self._radius(limit, g[limit]) for limit in self.near]
        worst = [worst_points(limits, limit, radius)[0] for limit, radius in zip(self.near, radii, strict=True)]
        self.worst = dict(zip(self.near.tolist(), worst, strict=True))
        self.draws = Draws.about(np.vstack([origin, *worst]), min(radii, default=FIRST_RADIUS), count)
        self.weights, X = self.draws.weights / self.draws.weights.sum(), limits.copies(self.draws.Z)
        self.G, self.doubt = limits.mean(X, limits.all) + self._shift, np.zeros((len(X), len(g)))
        self.doubt[:, self.near] = limits.doubt(X, self.near)

    def _radius(self, limit: int, nominal: float) -> float:
        """The scores at which a limit begins to break."""
        rise = worst_points(self.limits, limit, FIRST_RADIUS)[1][0]
        return float(np.clip(-FIRST_RADIUS * nominal / max(rise, 1e-300), 0.5, MOST_RADIUS))

    def failing(self, doubts: float) -> tuple[float, float]:
        """The share that fail if the models err by so many deviations, and the standard error of that sum."""
        terms = self.weights * (self.G + doubts * self.doubt > 0).any(axis=1)
        share = float(terms.sum())
        return min(share, 1.0), float(np.linalg.norm(terms - share * self.weights))

    def blame(self) -> np.ndarray:
        """For each column of Z: what holding it still changes in each limit, weighed by how often that limit breaks."""
        limits, Z = self.limits, scores(BLAME_DRAWS, self.limits.size)
        G = limits.at(Z, limits.all)
        changes = np.array(
            [np.square(G - limits.at(Z * still, limits.all)).mean(axis=0) for still in 1 - np.eye(len(Z.T))]
        )
        blame = changes / (changes.sum(axis=0) + 1e-300) @ (self.weights @ (self.G > 0))
        return np.asarray(blame / (blame.sum() or 1))


def as_built_of(task: Task, runs: Runs) -> AsBuilt:
    """Under a reliability, with the models by which the result was chosen."""
    runs = _finished(runs)
    searching = runs.description.reliability and runs.description.n_obj and runs.succeeded.any()
    return Reliable.of(Landscape(runs, task)).as_built if searching else AsBuilt(task, runs)


def estimate_yield(task: Task, runs: Runs, x: np.ndarray) -> Yield:
    """That of the design x, a row of X."""
    description, space, as_built = runs.description, runs.description.space, as_built_of(task, runs)
    if not as_built.has_models:
        raise ValueError(f"a yield takes at least {settings.LEAST_RESULTS} results; spend some runs on it, with --runs")
    copies, count = Copies(as_built.about(x), settings.YIELD_DRAWS), description.n_ieq
    (most, error), failing, (least, other) = map(copies.failing, settings.YIELD_DOUBT * np.array([1, 0, -1]))
    unvaried = [space.names[column] for column in as_built.unvaried if space.active(x[None])[0, column]]
    names = [description.output_names[goal.output] for goal in description.goals[1]]
    broken = copies.G > 0
    limits = {name: copies.weights @ broken[:, :count][:, np.equal(names, name)].any(axis=1) for name in names}
    own, reliability = as_built.landscape.runs.ids[copies.own], description.reliability
    reached = not unvaried and 1 - copies.failing(settings.BUILT_CAUTION)[0] >= (reliability or 1)
    return Yield(
        space.decode(x[None])[0],
        int(own[-1]) if len(own) else None,
        1 - failing[0],
        0.0 if unvaried else max(1 - most - 2 * error, 0.0),
        1.0 if unvaried else min(1 - least + 2 * other, 1.0),
        _largest_first(limits),
        float(copies.weights @ broken[:, count:].any(axis=1)),
        _largest_first(dict(zip([space.names[column] for column in space.scattered], copies.blame(), strict=True))),
        unvaried,
        reliability,
        bool(reached) if reliability else None,
    )


def result_yield(task: Task, runs: Runs, best: list[int]) -> Yield | None:
    """That of the result, whose runs have these numbers; of a front, that of the design with the least."""
    as_built = as_built_of(task, runs)
    if not (best and as_built.has_models):
        return None
    X = runs.description.space.canonical(runs.X[runs.rows_of(best)])
    failing = [Copies(as_built.about(x), settings.SEARCH_DRAWS).failing(0)[0] for x in X] if len(X) > 1 else [0]
    estimate = replace(estimate_yield(task, runs, X[np.argmax(failing)]), run=best[np.argmax(failing)])
    if not estimate.reliability:
        return estimate
    reliable = Reliable.of(Landscape(_finished(runs), task)).confirmed
    kept = reliable.keeps(np.array(reliable.landscape.runs.rows_of(best))).all()
    return replace(estimate, reached=bool(kept and not estimate.unvaried))


def _finished(runs: Runs) -> Runs:
    return runs[runs.informative & ~runs.pending].canonical


def _largest_first(shares: dict[str, float]) -> dict[str, float]:
    return {name: float(shares[name]) for name in sorted(shares, key=lambda name: -shares[name])}
