"""The one way from observations to a model. The loop and tables differ only in their `Policy`.

1. An exact law ends the search.
2. Cheap probes compare the views: logarithms of the inputs and of the output, or none.
3. Dictionaries are tuned in the best views.
4. The policy makes a model of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import Fit, Recipe
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.shapes import RADIAL_BENDS
from sbo.surrogate.model.warps import InputWarp
from sbo.surrogate.selection import settings

Chosen = TypeVar("Chosen", covariant=True)


@dataclass(frozen=True, eq=False)
class Scalings:
    """The inputs scaled to [−1, 1]: as they are, after logarithms, and `isotropic`ally, all by one length."""

    plain: InputWarp
    logged: InputWarp
    isotropic: InputWarp

    @classmethod
    def of(cls, X: np.ndarray, cube: np.ndarray | None = None) -> "Scalings":
        """`cube` holds two opposite corners of a box whose sides count as equally long."""
        plain = InputWarp.fit(X)
        return cls(plain, InputWarp.fit(X, log=True), plain if cube is None else InputWarp.fit(cube))

    @property
    def distinct(self) -> list[InputWarp]:
        """The plain one, and the logged one if some input has a logarithm."""
        return [self.plain, self.logged] if self.logged.floor.any() else [self.plain]

    @property
    def curved(self) -> bool:
        """Whether some logarithm is more than a straight line over the inputs' range."""
        return bool((self.logged.radius[self.logged.floor > 0] > settings.LEAST_LOG_RADIUS).any())

    def leading(self, count: int) -> "Scalings":
        """Those of the first inputs."""
        return Scalings(*(InputWarp(*(part[:count] for part in vars(warp).values())) for warp in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Observations:
    """Inputs X (n, d) and one output y (n,). A policy may tune on the leading rows alone.

    constraint  whether y is the excess over a limit, which suggests further warps
    noisy       whether repeated runs have disagreed
    layout      the rows that are held out together, if not one by one
    slopes      dy/dX (n, d), with NaN where there is none
    """

    X: np.ndarray
    y: np.ndarray
    scalings: Scalings
    constraint: bool = False
    noisy: bool = False
    layout: Groups | None = None
    slopes: np.ndarray | None = None

    @cached_property
    def groups(self) -> Groups:
        return self.layout or Groups.of(np.arange(len(self.y)))

    def only(self, rows: np.ndarray | slice) -> "Observations":
        slopes = None if self.slopes is None else self.slopes[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], layout=self.layout and self.layout[rows], slopes=slopes)

    def job(self, recipe: Recipe) -> Callable[[], Fit]:
        """The call that fits it. Centred atoms that are smooth enough take the slopes too."""
        sloped = self.slopes is not None and isinstance(recipe, Centred) and recipe.shape in RADIAL_BENDS
        return partial(recipe.fit, self.X, self.y, *[self.slopes] * sloped)

    def head(self, count: int | None) -> "Observations":
        return self.only(slice(count))

    @cached_property
    def size(self) -> int:
        """The number of values and slopes."""
        return len(self.y) + (0 if self.slopes is None else int(np.isfinite(self.slopes).sum()))

    def thinned(self, count: int) -> "Observations":
        """With only so many slopes, those of the first rows."""
        if self.slopes is None:
            return self
        places = np.isfinite(self.slopes).cumsum().reshape(self.slopes.shape)
        return replace(self, slopes=np.where(places <= count, self.slopes, np.nan))


class Level(NamedTuple):
    """The rows of one fidelity: their inputs and layout in `table`, outputs Y (n, m) and any `slopes` (n, m, d)."""

    table: Observations
    Y: np.ndarray
    slopes: np.ndarray | None

    def outputs(self, columns: np.ndarray) -> "Level":
        return Level(self.table, self.Y[:, columns], None if self.slopes is None else self.slopes[:, columns])

    def output(self, column: int) -> Observations:
        sloped = self.slopes is not None and np.isfinite(self.slopes[:, column]).any()
        slopes = self.slopes[:, column] if self.slopes is not None and sloped else None
        return replace(self.table, y=self.Y[:, column].copy(), slopes=slopes)


class Trial(NamedTuple):
    recipe: Recipe
    fit: Fit


class Policy(ABC, Generic[Chosen]):
    """What is worth trying on some observations, and how to choose among the results."""

    @abstractmethod
    def shortcut(self, observations: Observations) -> Chosen | None:
        """A model that needs no search."""

    @abstractmethod
    def polynomials(self, observations: Observations) -> Iterable[Recipe]:
        """Those that might be an exact law, cheapest first."""

    def vouches_for(self, law: Fit, observations: Observations) -> bool:
        """Whether the rows are evidence enough for a law that predicts each of them from the others."""
        return True

    @abstractmethod
    def probes(self, observations: Observations) -> Sequence[Recipe]: ...

    @abstractmethod
    def recipes(self, observations: Observations, probes: list[Trial]) -> Sequence[Recipe]: ...

    @abstractmethod
    def choose(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> Chosen: ...

    @abstractmethod
    def accept(self, observations: Observations, law: Trial) -> Chosen: ...

    def samples(self, observations: Observations) -> tuple[Observations, Observations]:
        """The leading rows that the probes are tuned on, and those for the other recipes."""
        return observations, observations

    def run(self, stage: str, jobs: Sequence[Callable[[], Fit]]) -> list[Fit]:
        return [job() for job in jobs]


def fit(observations: Observations, policy: Policy[Chosen], seek_law: bool = True) -> Chosen:
    """Return the policy's model. A caller that has sought a law in more rows than these need not `seek_law`."""
    if (model := policy.shortcut(observations)) is not None:
        return model
    probed, tuned = policy.samples(observations)
    law, polynomials = find_law(tuned, policy) if seek_law else (None, [])
    if law and obeys(law.fit.expansion, observations.X, observations.y):
        return policy.accept(observations, law)
    probes = tried(policy.probes(observations), probed, policy, "trying views")
    trials = tried(policy.recipes(observations, probes), tuned, policy, "trying dictionaries")
    return policy.choose(observations, probes, polynomials + trials)


def find_law(observations: Observations, policy: Policy[Any]) -> tuple[Trial | None, list[Trial]]:
    """The first polynomial that predicts every row from the others but for rounding, and all that were tried."""
    trials, limit = [], settings.LEFT_OUT_SLACK * _tolerance(observations.y)
    for recipe in policy.polynomials(observations):
        trials.append(trial := Trial(recipe, recipe.fit(observations.X, observations.y)))
        if (np.abs(trial.fit.residuals) <= limit).all() and policy.vouches_for(trial.fit, observations):
            return trial, trials
    return None, trials


def obeys(law: Expansion, X: np.ndarray, y: np.ndarray) -> bool:
    return bool((np.abs(law.predict(X) - y) <= _tolerance(y)).all())


def _tolerance(y: np.ndarray) -> np.ndarray:
    deviations = np.abs(y - np.median(y))
    usual = np.median(deviations[: settings.SCALE_ROWS]) + 1e-4 * deviations.max()
    # An output far from zero has rounding errors that its deviation does not show.
    return settings.LAW_TOLERANCE * (deviations + usual) + 4 * np.spacing(np.abs(y))


def tried(recipes: Sequence[Recipe], observations: Observations, policy: Policy[Any], stage: str) -> list[Trial]:
    fits = policy.run(stage, list(map(observations.job, recipes)))
    return list(map(Trial, recipes, fits))
