"""The surrogates of one region, as functions on the unit cube."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from sbo.search import settings
from sbo.search.geometry import Region, features
from sbo.search.landscape import Landscape
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.model import Model
from sbo.surrogate.model.external import External
from sbo.surrogate.selection import selector
from sbo.surrogate.selection.quick import Quick
from sbo.surrogate.selection.selector import Observations, Scalings


class Models:
    """Predicts the goals in `columns`, and whether a run will fail. `laws` are the goals that are known exactly.

    noise  the largest share of a goal's variance that its fit puts down to noise
    """

    def __init__(self, landscape: Landscape, region: Region, laws: Mapping[int, Model], columns: Iterable[int]) -> None:
        self.landscape, self.region, self.space = landscape, region, landscape.space
        self.n_goals, self.exact, self.noise = landscape.Y.shape[1], len(laws) == landscape.Y.shape[1], 0.0
        self._X = features(self.space, landscape.U[region.rows])
        self._scalings = self._scaled()
        self._means: dict[int, Model | External] = dict(laws)
        self._uncertain: dict[int, Model] = {}
        for column in columns:
            if column not in laws:
                self._fit(column)

    def mean(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Predict the goals in `columns`, and leave the rest at −∞."""
        X, Y = features(self.space, U), np.full((len(U), self.n_goals), -np.inf)
        for column in columns:
            Y[:, column] = self._means[column].predict(X)
        return Y

    def std(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The uncertainty of the mean, without the noise of one more run; zero outside `columns`."""
        X, S = features(self.space, U), np.zeros((len(U), self.n_goals))
        for column in self._uncertain.keys() & columns.tolist():
            S[:, column] = self._uncertain[column].std(X)
        return S

    def risk(self, U: np.ndarray) -> np.ndarray:
        """Positive where a run may well fail, (n, 1); or (n, 0) if nothing nearby has failed."""
        if self._failure is None:
            return U[:, :0]
        return self._failure.predict(features(self.space, U))[:, None] - settings.SAFE_LABEL

    def _scaled(self) -> Scalings:
        space, region = self.space, self.region
        box = np.vstack([self._X, features(space, np.array([region.lower, region.upper]))])
        reach = max(float(self.landscape.reach(region.focus, region.rows).max()), region.radius / 2)
        cube = features(space, (self.landscape.U[region.focus] + np.array([[-reach], [reach]])).clip(-1, 2))
        # Choices have no direction in the cube, so they keep their own range.
        is_ordered = np.arange(box.shape[1]) < space.ordered.sum()
        return Scalings.of(box, np.where(is_ordered, cube, [box.min(axis=0), box.max(axis=0)]))

    def _fit(self, column: int) -> None:
        landscape, goals, task = self.landscape, self.landscape.goals, self.landscape.task
        constraint, inequality = column >= goals.n_obj, 0 <= column - goals.n_obj < goals.n_ieq
        rows = slice(max(settings.MOST_CONSTRAINT_ROWS, 2 * self._X.shape[1]) if constraint else None)
        X, y = self._X[rows], landscape.Y[self.region.rows[rows], column]
        if inequality and y.min() == 0 < y.max() and (y == 0).sum() > 1:
            # A pass/fail flag, or max(0, g): no model of it would ever clear its margin.
            y = np.where(y > 0, y, -np.median(y[y > 0]))
        observations = Observations(X, y, self._scalings, constraint, bool(landscape.noisy[column]))
        policy = Quick(inequality and task.surrogate is None, frugal=self.n_goals >= settings.MANY_OUTPUTS)
        model = self._means[column] = selector.fit(observations, policy, seek_law=False)
        if model.posterior:
            self.noise = max(self.noise, model.posterior.noise)
            self._uncertain[column] = replace(model, posterior=replace(model.posterior, noise=0.0))
        if task.surrogate is not None:
            # Nearest neighbours and cross-validation refuse few rows. SBO has seen the regressor work on many.
            with suppress(ValueError):
                seed = task.seed + len(landscape.runs)
                self._means[column] = External.fit(task.surrogate, X, y, self._scalings.plain, seed)

    @cached_property
    def _failure(self) -> Model | None:
        landscape, region, distances = self.landscape, self.region, self.landscape.distances(self.region.focus)
        broken = np.flatnonzero(landscape.broken & (distances <= max(distances[region.rows].max(), 2 * region.radius)))
        if not len(broken):
            return None
        broken = broken[np.argsort(distances[broken], kind="stable")[: len(region.rows)]]
        X = np.vstack([self._X, features(self.space, landscape.U[broken])])
        labels = np.repeat([-1.0, 1.0], [len(self._X), len(broken)])
        return Centred(View(self._scalings.plain), steps=settings.FAILURE_MODEL_STEPS).fit(X, labels).expansion
