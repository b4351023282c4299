"""Steps of the true solver on models that the coarse runs inform."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from sbo.core.runs import Runs
from sbo.search import settings
from sbo.search.geometry import Region, model_rows, separated
from sbo.search.landscape import Landscape
from sbo.search.laws import find_laws
from sbo.search.models import Models
from sbo.search.situation import Situation, Turn
from sbo.search.task import Task
from sbo.surrogate.fit.borrowed import Lenders
from sbo.surrogate.fit.correction import Corrected
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model import Model
from sbo.surrogate.model.expansion import Expansion, SummedPosterior
from sbo.surrogate.model.warps import OutputWarp, power_warps
from sbo.surrogate.selection.quick import Quick, Rival, usual_centred
from sbo.surrogate.selection.selector import Observations


class _Unfolded(Quick):
    """The true runs do not say on which side of a fold they are."""

    def affords(self, rival: Rival, observations: Observations) -> bool:
        return rival != "folded" and super().affords(rival, observations)


class _CoarseModels(Models):
    policy = _Unfolded

    def _through_responses(self, columns: list[int]) -> tuple[None, np.ndarray]:
        return None, np.zeros(self.n_goals, bool)


class InformedModels(Models):
    """Each goal is its coarse model, corrected, unless the true runs of the region are better explained without it."""

    def __init__(
        self, landscape: Landscape, region: Region, laws: Mapping[int, Model], columns: Iterable[int], coarse: Models
    ) -> None:
        self.coarse = coarse
        super().__init__(landscape, region, laws, columns)

    def _fit(self, column: int, lenders: Lenders | None) -> None:
        landscape, base = self.landscape, self.coarse._uncertain.get(column) or self.coarse._means[column]
        X, y, constraint = self._X, landscape.Y[self.region.rows, column], column >= landscape.goals.n_obj
        flag = constraint and y.min() == 0 and (y == 0).sum() > 1
        if isinstance(base, Expansion) and np.ptp(y) and not flag and column not in self._slopes:
            warps = [warp for warp in power_warps(y, constraint) if not constraint or warp.shift / warp.width < 0]
            observations = Observations(X, y, self._scalings, constraint, bool(landscape.noisy[column]))
            centred = usual_centred(observations, View(base.inputs, [OutputWarp(), *warps]))
            fit = Corrected(base, centred).fit(X, y)
            if fit.evidence - centred.fit(X, y).evidence > settings.CONTEST_GAIN * (len(y) - settings.CONTEST_ROWS):
                self._keep(column, fit.expansion)
                self._left_out[column] = y - fit.residuals
                return
        # A corrected model has no atoms to lend.
        super()._fit(column, None)

    def coarse_share(self, u: np.ndarray, level: float | None) -> float:
        """The share of the doubt at u that a coarse run would remove, in the goals that may go either way there."""
        X, columns, n_obj = self.landscape.inputs(u[None]), np.arange(self.n_goals), self.landscape.goals.n_obj
        limits, shares = np.zeros(self.n_goals), np.zeros(self.n_goals)
        for column, model in self._uncertain.items():
            if isinstance(model.posterior, SummedPosterior) and not self._composed[column]:
                variances = [part.variance(model.inputs.forward(X))[0] for part in model.posterior.parts]
                shares[column] = sum(variances[2:]) / (sum(variances) + 1e-300)
        mean, deviation = self.mean(u[None], columns)[0], self.std(u[None], columns)[0]
        limits[:n_obj] = mean[:n_obj] if level is None or n_obj > 1 else level
        clearance = np.abs(mean - limits) / (settings.DOUBT * deviation + 1e-300)
        weights = (deviation > 0) / (1 + np.minimum(clearance, 1e6) ** 4)
        return float(weights @ shares / (weights.sum() + 1e-300))


class InformedSituation(Situation):
    """The coarse runs stand in for an initial design. `latest` are the models that were asked for last."""

    def __init__(self, task: Task, runs: Runs, coarse: Landscape) -> None:
        super().__init__(task, runs)
        self.coarse = coarse
        self.latest: Models | None = None

    def is_starting(self, turn: Turn) -> bool:
        return False

    def models(self, region: Region) -> Models:
        self.latest = super().models(region)
        return self.latest

    def _fitted(self, region: Region) -> Models:
        if self.task.surrogate is not None:
            return super()._fitted(region)
        unknown = [column for column in range(self.runs.Y.shape[1]) if column not in self.laws]
        coarse = _CoarseModels(self.coarse, self._coarse_region(region), self._coarse_laws, unknown)
        return InformedModels(self.landscape, region, self.laws, unknown, coarse)

    @cached_property
    def _coarse_laws(self) -> dict[int, Expansion]:
        return find_laws(self.coarse)

    def _coarse_region(self, region: Region) -> Region:
        """The same box, with the coarse runs at its true ones, and then the nearest of the others that keep apart."""
        coarse, P = self.coarse, self.landscape.P
        rows = np.flatnonzero(coarse.distinct)
        rows = rows[np.argsort(np.linalg.norm(coarse.P[rows] - P[region.focus], axis=1), kind="stable")]
        designs = set(map(bytes, P[region.rows]))
        paired = np.array([bytes(point) in designs for point in coarse.P[rows]])
        size = min(settings.COARSE_ROWS * model_rows(coarse.d, 1), settings.MOST_CONSTRAINT_ROWS)
        apart = separated(coarse.P, rows, min(region.radius, 0.5) / settings.COARSE_CELLS, size)
        rows = rows[paired | np.isin(rows, apart)]
        return replace(region, focus=int(rows[0]), rows=rows)
