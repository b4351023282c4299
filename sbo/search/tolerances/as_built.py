"""Models of the limits over the scatter about a design.

Z  normal scores, a column for each variable that scatters. A row of Z and a nominal design make one copy as built.

The models are the search's own, in a wider space: there a parameter that scatters is free, and no grid or bound holds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sbo.core.runs import Runs
from sbo.core.scatter import SCORES
from sbo.core.space import Space
from sbo.core.variable import Variable
from sbo.search import settings
from sbo.search.geometry import Region, coordinates, model_rows, separated
from sbo.search.landscape import Landscape
from sbo.search.laws import find_laws
from sbo.search.models import Models, signed
from sbo.search.task import Task
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.selection.quick import without_noise


def built(space: Space, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Rows of X with these scores. Either may be a single row. An inactive variable does not scatter."""
    copies = np.array(np.broadcast_to(X, (max(len(X), len(Z)), X.shape[1])))
    active = space.active(space.nearest(X)) if space.conditions else np.ones(X.shape, bool)
    for column, z in zip(space.scattered, Z.T, strict=True):
        scatter = space.variables[column].scatter
        assert scatter
        copies[:, column] += scatter.error(z, X[:, column]) * active[:, column]
    return copies


def _widened(variable: Variable) -> Variable:
    if not variable.scatter:
        return variable
    bounds = np.array([[variable.lower], [variable.upper]])
    reached = np.hstack([bounds, bounds + variable.scatter.error(SCORES[[0, -1]], bounds)])
    lower = max(reached.min(), variable.lower / 10) if variable.log else reached.min()
    return replace(variable, lower=float(lower), upper=float(reached.max()), step=None, decimals=None, digits=None)


class AsBuilt:
    """What the finished runs say of designs as built. `columns` are the inequalities among the goals."""

    def __init__(self, task: Task, runs: Runs) -> None:
        # The interval takes a model whose doubt is its own, so no regressor of the user's stands in.
        description, task = runs.description, replace(task, cheap=None, surrogate=None)
        self.space, self.wide = description.space, Space(tuple(map(_widened, description.space.variables)))
        self.landscape = Landscape(runs.under(replace(description, space=self.wide)), task)
        self.columns = description.n_obj + np.arange(description.n_ieq)
        self._rows = np.flatnonzero(self.landscape.distinct)
        self._fitted: list[tuple[np.ndarray, float, Models]] = []

    @property
    def has_models(self) -> bool:
        return len(self._rows) >= settings.LEAST_RESULTS

    @cached_property
    def unvaried(self) -> np.ndarray:
        """The columns of X that scatter, but have one value in all results."""
        columns, X = self.space.scattered, self.landscape.runs.X[self._rows]
        fixed = columns[self.space.lower[columns] == self.space.upper[columns]]
        return fixed[(X[:, fixed] == X[:1, fixed]).all(axis=0)]

    def about(self, x: np.ndarray) -> "Limits":
        """Models that were fitted for a design nearby serve again."""
        P, centre = self._places(x)
        for earlier, reach, models in self._fitted:
            if np.linalg.norm(self._places(x, earlier)[1] - centre) <= reach:
                return Limits(self, x, models)
        distances, size = np.linalg.norm(P - centre, axis=1), max(model_rows(self.landscape.d, 1), settings.BUILT_ROWS)
        nearest = self._rows[np.argsort(distances[self._rows], kind="stable")]
        # A converged search leaves a cluster, which says nothing of the scatter and would crowd out the runs that do.
        rows = separated(P, nearest, settings.BUILT_SEPARATION, size)
        rows = rows if len(rows) > self.landscape.d + 1 else nearest[:size]
        ends = np.outer([-settings.BUILT_REACH, settings.BUILT_REACH], np.ones(len(self.space.scattered)))
        lower, upper = self.units(built(self.space, x[None], ends))
        region = Region(int(rows[0]), max(float((upper - lower).max()) / 2, settings.LEAST_SPACING), lower, upper, rows)
        models = Models(self.landscape, region, self._laws, self.columns.tolist())
        self._fitted.append((x, np.inf if len(rows) < size else float(distances[rows[size // 2]]), models))
        return Limits(self, x, models)

    def measured(self, Y: np.ndarray) -> np.ndarray:
        """The inequalities of runs, as the models take them."""
        return np.array([signed(g) for g in Y[:, self.columns].T]).reshape(len(self.columns), len(Y)).T

    def units(self, X: np.ndarray) -> np.ndarray:
        """Rows of X in the unit cube of the wider space."""
        return self.wide.to_unit(self.wide.canonical(X.clip(self.wide.lower, self.wide.upper)))

    @cached_property
    def _laws(self) -> dict[int, Expansion]:
        return find_laws(self.landscape, self.columns.tolist())

    def _places(self, x: np.ndarray, other: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The runs and the design, or the `other` one, in deviations about x.

        The free variables share one deviation, so that a tight tolerance does not hide the distance along the others.
        """
        ends = self.units(built(self.space, x[None], np.outer([-1, 1], np.ones(len(self.space.scattered)))))
        deviations, fixed = np.ptp(ends, axis=0) / 2, ~np.isin(self.wide.free, self.space.free)
        moving = deviations[~fixed & (deviations > 0)]
        usual = min(float(np.median(moving)), settings.USUAL_DEVIATION) if len(moving) else settings.USUAL_DEVIATION
        sizes = np.where(fixed & (deviations > 0), deviations, usual)[self.wide.ordered]
        P = np.vstack([self.landscape.P, coordinates(self.wide, self.units((x if other is None else other)[None]))])
        P /= np.append(sizes, [usual] * (P.shape[1] - len(sizes)))
        return P[:-1], P[-1]


@dataclass(frozen=True, eq=False)
class Limits:
    """The inequalities about the design x, numbered from 0. Where runs nearby have failed, their model is one more."""

    as_built: AsBuilt
    x: np.ndarray
    models: Models

    @cached_property
    def all(self) -> np.ndarray:
        return np.arange(len(self.as_built.columns) + (self.models.failure is not None))

    @property
    def size(self) -> int:
        """The number of columns of Z."""
        return len(self.as_built.space.scattered)

    def copies(self, Z: np.ndarray) -> np.ndarray:
        return built(self.as_built.space, self.x[None], Z)

    def understated(self, measured: np.ndarray) -> np.ndarray:
        """By how much the design's own run lies above the models. One that lies below may be a lucky mesh."""
        nominal = self.mean(self.x[None], self.all)[0]
        return np.maximum(np.append(measured, nominal[len(measured) :]) - nominal, 0)

    def at(self, Z: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return self.mean(self.copies(Z), limits)

    def mean(self, X: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """(n, limits), positive where one is broken."""
        return self._each(X, limits, self.models.mean, Expansion.predict)

    def doubt(self, X: np.ndarray, limits: np.ndarray, models: Models | None = None) -> np.ndarray:
        """The deviation of the models' own error."""
        return self._each(X, limits, (models or self.models).std, _hazard_doubt)

    def _each(
        self,
        X: np.ndarray,
        limits: np.ndarray,
        of_goals: Callable[..., np.ndarray],
        of_hazard: Callable[..., np.ndarray],
    ) -> np.ndarray:
        values, is_goal = np.zeros((len(X), len(limits))), limits < len(self.as_built.columns)
        columns = self.as_built.columns[limits[is_goal]]
        for start in range(0, len(X), settings.BUILT_BLOCK):
            rows = slice(start, start + settings.BUILT_BLOCK)
            U = self.as_built.units(X[rows])
            values[rows, is_goal] = of_goals(U, columns)[:, columns]
            if not is_goal.all():
                values[rows, ~is_goal] = of_hazard(self.models.failure, self.as_built.landscape.inputs(U))[:, None]
        return values


def _hazard_doubt(failure: Expansion, inputs: np.ndarray) -> np.ndarray:
    return settings.HAZARD_DOUBT * without_noise(failure).std(inputs)
