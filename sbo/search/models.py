"""The surrogates of one region, as functions on the unit cube."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from sbo.search import settings
from sbo.search.composite import Composite
from sbo.search.geometry import Region, features
from sbo.search.landscape import Landscape
from sbo.search.responses import Samples
from sbo.surrogate.fit.borrowed import Lenders
from sbo.surrogate.fit.classifier import classify
from sbo.surrogate.fit.facets import Facets
from sbo.surrogate.fit.slope_faults import slope_misfit
from sbo.surrogate.fit.update import awaiting
from sbo.surrogate.model import Model
from sbo.surrogate.model.expansion import Expansion, KernelPosterior, Known, SummedPosterior
from sbo.surrogate.model.external import External
from sbo.surrogate.model.warps import OutputWarp
from sbo.surrogate.selection import selector
from sbo.surrogate.selection.quick import Quick, cornered, left_out_of, without_noise, wrong_among
from sbo.surrogate.selection.selector import Observations, Scalings


def signed(g: np.ndarray) -> np.ndarray:
    """A pass/fail flag, or max(0, g), with its passes below zero. Otherwise no model of it would clear a margin."""
    is_flag = not (g < 0).any() and (g > 0).any() and (g == 0).sum() > 1
    return np.where(g == 0, -np.median(g[g > 0]), g) if is_flag else g


class Reserve(Protocol):
    """What a reliability adds to the models of a step."""

    def backoff(self, models: "Models", U: np.ndarray) -> np.ndarray: ...

    def hazard(self, models: "Models", U: np.ndarray) -> np.ndarray: ...


class Models:
    """Predicts the goals in `columns`, and whether a run will fail. `laws` are the goals that are known exactly.

    noise  the largest share of a goal's variance that its fit puts down to noise
    wrong  by goal, the rows that its fit leaves out
    """

    policy = Quick
    reserve: Reserve | None = None

    def __init__(self, landscape: Landscape, region: Region, laws: Mapping[int, Model], columns: Iterable[int]) -> None:
        self.landscape, self.region, self.space = landscape, region, landscape.space
        self.n_goals, self.exact, self.noise = landscape.Y.shape[1], len(laws) == landscape.Y.shape[1], 0.0
        self._X = landscape.inputs_of(region.rows)
        self._scalings, self._slopes = self._scaled(), landscape.gradients.affordable(region.rows)
        self._means: dict[int, Model | External | Facets] = dict(laws)
        self.facets: dict[int, Facets] = {}
        self._uncertain: dict[int, Expansion] = {}
        self._left_out: dict[int, np.ndarray] = {}
        self.wrong: dict[int, np.ndarray] = {}
        unknown = [column for column in columns if column not in laws]
        self._fit_all(unknown)
        self.composite, self._composed = self._through_responses(unknown)

    @cached_property
    def kinked(self) -> np.ndarray:
        """For each goal, whether it is computed from the responses, and has corners."""
        return self._composed & self.composite.kinked if self.composite else self._composed

    def mean(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Predict the goals in `columns`, and leave the rest at −∞."""
        X, Y = self.landscape.inputs(U), np.full((len(U), self.n_goals), -np.inf)
        for column in columns[~self._composed[columns]]:
            Y[:, column] = self._means[column].predict(X)
        if self.composite and len(composed := columns[self._composed[columns]]):
            Y[:, composed] = self.composite.mean(U)[:, composed]
        return Y

    def pieces(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The means as (n, pieces, goals), of which the largest counts. A smooth goal has the same in each."""
        facets = {column: self.facets[column] for column in self.facets.keys() & columns.tolist()}
        Y = self.mean(U, np.setdiff1d(columns, list(facets)) if facets else columns)[:, None]
        if facets:
            X, Y = self.landscape.inputs(U), Y.repeat(max(len(one.heights) for one in facets.values()), axis=1)
            for column, one in facets.items():
                Y[:, :, column] = one.pieces(X)[:, np.arange(Y.shape[1]) % len(one.heights)]
        return Y

    def std(self, U: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The uncertainty of the mean, without the noise of one more run; zero outside `columns`."""
        X, S = self.landscape.inputs(U), np.zeros((len(U), self.n_goals))
        for column in self._uncertain.keys() & columns[~self._composed[columns]].tolist():
            S[:, column] = self._uncertain[column].std(X) * (self.facets[column].doubt if column in self.facets else 1)
        if self.composite and len(composed := columns[self._composed[columns]]):
            S[:, composed] = self.composite.std(U)[:, composed]
        return S

    def backoff(self, U: np.ndarray) -> np.ndarray | None:
        """How far below zero each goal has to stay, (n, goals), if a reliability asks for that."""
        return self.reserve.backoff(self, U) if self.reserve else None

    def hope(self, U: np.ndarray, optimism: float) -> np.ndarray:
        """By how much the objectives may be better than their means."""
        objectives = np.arange(self.landscape.goals.n_obj)
        composed = self._composed[objectives]
        hope = optimism * self.std(U, objectives[~composed])[:, objectives]
        if self.composite and composed.any():
            hope[:, composed] = self.composite.hope(U, optimism)[:, objectives[composed]]
        return hope

    def outlook(self, U: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and deviations of these goals, (n, columns), each under its `warp`, where errors are symmetric."""
        X, plain = self.landscape.inputs(U), np.array([not self._is_warped(column) for column in columns], bool)
        mean, deviation = self.mean(U, columns[plain])[:, columns], self.std(U, columns[plain])[:, columns]
        known: Known = {}
        for place in np.flatnonzero(~plain):
            mean[:, place], variance = self._uncertain[columns[place]].moments(X, known)
            deviation[:, place] = np.sqrt(variance)
        return mean, deviation

    def warp(self, column: int) -> OutputWarp:
        return self._uncertain[column].warp if self._is_warped(column) else OutputWarp()

    def _is_warped(self, column: int) -> bool:
        """Whether its mean and its doubt come from one dictionary."""
        replaced = self.landscape.task.surrogate is not None or self._composed[column] or column in self.facets
        return column in self._uncertain and not replaced

    def awaiting(self, U: np.ndarray, columns: Iterable[int]) -> "Models":
        """The same means, with the doubt about these goals that will be left when the runs at U are in."""
        later, X = copy(self), self.landscape.inputs(U)
        later._uncertain, updates = dict(self._uncertain), {}
        for column in self._uncertain.keys() & columns if len(U) else ():
            model = self._uncertain[column]
            if isinstance(now := model.posterior, KernelPosterior):
                if now.kernel not in updates:
                    updates[now.kernel] = awaiting(now, model.inputs.forward(X))
                later._uncertain[column] = replace(model, posterior=replace(updates[now.kernel], scale=now.scale))
            elif isinstance(now, SummedPosterior):
                Z = model.inputs.forward(X)
                parts = tuple(awaiting(part, Z) if isinstance(part, KernelPosterior) else part for part in now.parts)
                later._uncertain[column] = replace(model, posterior=replace(now, parts=parts))
        return later

    def slope_noise(self) -> dict[int, float]:
        """By smooth goal whose model took its slopes, the share by which it misses the nearest of them."""
        near = slice(settings.LEAST_SLOPED_ROWS)
        return {
            column: slope_misfit(model, self._X[near], self._slopes[column][near])
            for column, model in sorted(self._uncertain.items())
            if column in self._slopes and model.n_slopes and column not in self.facets
        }

    def hazard(self, U: np.ndarray) -> np.ndarray:
        """The deviations by which a run is expected to fail, (n, 1); or (n, 0) if nothing nearby has failed.

        Under a reliability, a further column says the same of too many copies as built.
        """
        as_built = self.reserve.hazard(self, U) if self.reserve else U[:, :0]
        if self.failure is None:
            return as_built
        mean, variance = self.failure.moments(self.landscape.inputs(U))
        return np.column_stack([mean / np.sqrt(variance), as_built])

    def risk(self, U: np.ndarray) -> np.ndarray:
        """Positive where a run may well fail."""
        return self.hazard(U) + self.wariness

    @cached_property
    def wariness(self) -> float:
        """The deviations by which a run must be expected to succeed."""
        return settings.FAILURE_CAUTION * (1 + int(self.landscape.broken[-settings.FAILURE_MEMORY :].sum()))

    def _scaled(self) -> Scalings:
        space, region = self.space, self.region
        box = np.vstack([self._X, self.landscape.inputs(np.array([region.lower, region.upper]))])
        reach = max(float(self.landscape.reach(region.focus, region.rows).max()), region.radius / 2)
        cube = self.landscape.inputs((self.landscape.U[region.focus] + np.array([[-reach], [reach]])).clip(-1, 2))
        # Choices have no direction in the cube, so they keep their own range.
        is_ordered = np.arange(box.shape[1]) < space.ordered.sum()
        return Scalings.of(box, np.where(is_ordered, cube, [box.min(axis=0), box.max(axis=0)]))

    def _fit_all(self, columns: list[int]) -> None:
        goals, lenders = self.landscape.goals, list[Expansion]()
        excess = self.landscape.Y[self.region.focus] / goals.scales
        excess[goals.n_obj + goals.n_ieq :] = np.inf
        for column in sorted(columns, key=lambda column: -excess[column]):
            if column < goals.n_obj:
                self._fit(column, None)
            elif len(lenders) < settings.TUNED_CONSTRAINTS // (1 + (len(columns) > settings.MANY_CONSTRAINTS)):
                self._fit(column, None)
                # One that left wrong rows out has other rows than its borrowers.
                lenders += [self._uncertain[column]] if column in self._uncertain.keys() - self.wrong.keys() else []
                pool = Lenders(lenders)
            else:
                self._fit(column, pool)

    def _fit(self, column: int, lenders: Lenders | None) -> None:
        """A goal that borrows its atoms is not searched for wrong rows or corners."""
        goals, task, observations = self.landscape.goals, self.landscape.task, self._observations(column)
        inequality, frugal = goals.is_inequality(column), self.n_goals >= settings.MANY_OUTPUTS
        policy = self.policy(inequality and task.surrogate is None, frugal, lenders=lenders)
        model = selector.fit(observations, policy, seek_law=False)
        if self.landscape.runs.description.has_responses:
            self._left_out[column] = left_out_of(model, observations.X, observations.y)
        if not lenders and (wrong := wrong_among(observations, model)).any():
            self.wrong[column], observations = self.region.rows[np.flatnonzero(wrong)], observations.only(~wrong)
            model = selector.fit(observations, policy, seek_law=False)
        if not lenders and (inequality or column < goals.n_obj) and (facets := cornered(observations, model)):
            self.facets[column] = facets
        self._keep(column, model)
        if task.surrogate is not None:
            self._fit_external(column, observations)

    def _observations(self, column: int) -> Observations:
        """The leading rows of the region, as many as this goal can afford."""
        landscape = self.landscape
        constraint, noisy = column >= landscape.goals.n_obj, bool(landscape.noisy[column])
        rows = slice(max(settings.MOST_CONSTRAINT_ROWS, 2 * self._X.shape[1]) if constraint else None)
        if landscape.sloped and not noisy:
            rows = slice(settings.MOST_SLOPED_ROWS)
        y = landscape.Y[self.region.rows[rows], column]
        slopes = self._slopes[column][rows] if column in self._slopes else None
        if landscape.goals.is_inequality(column) and (g := signed(y)) is not y:
            y, slopes = g, None
        return Observations(self._X[rows], y, self._scalings, constraint, noisy, slopes=slopes)

    def _keep(self, column: int, model: Expansion) -> None:
        self._means[column] = self.facets.get(column, model)
        if model.posterior:
            # Smooth atoms take corners for noise.
            self.noise = max(self.noise, model.posterior.noise * (column not in self.facets))
            self._uncertain[column] = without_noise(model)

    def _fit_external(self, column: int, rows: Observations) -> None:
        """The user's regressor gives the mean, and the dictionary still gives the doubt."""
        task = self.landscape.task
        # Nearest neighbours and cross-validation refuse few rows. SBO has seen the regressor work on many.
        with suppress(ValueError):
            seed = task.seed + len(self.landscape.runs)
            self._means[column] = External.fit(task.surrogate, rows.X, rows.y, self._scalings.plain, seed)

    def _through_responses(self, columns: list[int]) -> tuple[Composite | None, np.ndarray]:
        """Model the responses too, and flag the goals that this predicts about as well on left-out runs."""
        landscape, composed = self.landscape, np.zeros(self.n_goals, bool)
        description = landscape.runs.description
        if not (columns and description.has_responses) or landscape.task.surrogate is not None:
            return None, composed
        samples = Samples(landscape.runs, self.region.rows[landscape.relevant[self.region.rows]])
        # Facets follow the corners already, and the responses' models would take no slopes.
        columns = [column for column in columns if column in samples.sources and column not in self.facets]
        if not columns or len(samples.rows) < min(landscape.d + 2, len(self.region.rows)):
            return None, composed
        scalings = self._scalings.leading(features(self.space, landscape.U[:0]).shape[1])
        composite = Composite(samples, self.space, self.region, scalings, columns, bool(landscape.noisy.any()))
        sampled = np.flatnonzero(np.isin(self.region.rows, samples.rows))
        for column in columns:
            rows = sampled[sampled < len(self._left_out[column])]
            y = landscape.Y[self.region.rows[rows], column]
            errors = np.abs([composite.left_out[: len(rows), column] - y, self._left_out[column][rows] - y])
            own, direct = np.log(errors + 1e-12 * np.ptp(y) + 1e-300).sum(axis=1) / max(len(rows), 1)
            composed[column] = own <= direct + np.log(settings.DIRECT_HANDICAP)
        return composite if composed.any() else None, composed

    @cached_property
    def failure(self) -> Expansion | None:
        """Positive where runs fail; None if none nearby has."""
        landscape, region, distances = self.landscape, self.region, self.landscape.distances(self.region.focus)
        broken = np.flatnonzero(landscape.broken & (distances <= max(distances[region.rows].max(), 2 * region.radius)))
        if not len(broken):
            return None
        broken = broken[np.argsort(distances[broken], kind="stable")[: settings.FAILURE_ROWS]]
        fine = self._X[: settings.FAILURE_ROWS]
        X = np.vstack([fine, landscape.inputs_of(broken)])
        labels = np.repeat([-1.0, 1.0], [len(fine), len(broken)])
        return classify(X, labels, self._scalings.plain)
