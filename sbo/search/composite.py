"""Goals computed from models of the responses. A misfit or a largest stress is steep or kinked where those are smooth.

C  the coefficients of all the responses side by side: a few numbers as they are, and the modes of each larger array
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from sbo.core.cheap import FAR
from sbo.core.space import Space
from sbo.search import settings
from sbo.search.geometry import Region, features, separated, unrounded
from sbo.search.responses import Samples
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.selection import selector
from sbo.surrogate.selection.modal import fit_modes
from sbo.surrogate.selection.quick import Quick, left_out_of, without_noise
from sbo.surrogate.selection.selector import Observations, Scalings


@dataclass(frozen=True, eq=False)
class _Part:
    """The model of one response. `errors`(X) times `draws`, (draws, k), are samples of its coefficients' errors."""

    name: str
    shape: tuple[int, ...]
    modes: Modes
    predict: Callable[[np.ndarray], np.ndarray]
    errors: Callable[[np.ndarray], np.ndarray]
    draws: np.ndarray
    left_out: np.ndarray


class Composite:
    """Predicts the goals in `columns`. `left_out` holds them for each of the samples' rows, predicted without it."""

    def __init__(
        self, samples: Samples, space: Space, region: Region, scalings: Scalings, columns: list[int], noisy: bool
    ) -> None:
        self.samples, self.space, self.region, self.columns = samples, space, region, columns
        X, random = features(space, space.to_unit(samples.X)), np.random.default_rng(0)
        names = list(dict.fromkeys(name for column in columns for name in samples.sources[column]))
        small = [name for name in names if samples.values[name][0].size <= settings.SEPARATE_VALUES]
        few = sum(samples.values[name][0].size for name in small) <= settings.MOST_SEPARATE_VALUES
        self._parts = []
        for name in names:
            values, observations = samples.values[name], Observations(X, X[:, 0], scalings, noisy=noisy)
            fit = _separate if few and name in small else _modal
            self._parts.append(fit(name, values.shape[1:], values.reshape(len(X), -1), observations, random))
        self._ends = np.cumsum([len(part.modes.shapes) for part in self._parts], dtype=int)
        self._size = 1 + sum(len(part.modes.centre) for part in self._parts)
        self.left_out = self.goals(samples.X, np.hstack([X[:, :0], *(part.left_out for part in self._parts)]))

    def coefficients(self, U: np.ndarray) -> np.ndarray:
        X = features(self.space, U)
        return np.hstack([X[:, :0], *(part.predict(X) for part in self._parts)])

    def goals(self, X: np.ndarray, C: np.ndarray) -> np.ndarray:
        """Y for these designs and coefficients. Where the goals are undefined, they are as bad as can be."""
        blocks, step = [], max(settings.BLOCK_VALUES // self._size, 1)
        for rows in (slice(start, start + step) for start in range(0, len(X), step)):
            pairs = zip(self._parts, np.split(C[rows], self._ends, axis=1), strict=False)
            responses = {part.name: part.modes.values(own).reshape(-1, *part.shape) for part, own in pairs}
            blocks.append(self.samples.goals(X[rows], responses))
        return np.nan_to_num(np.vstack(blocks), nan=FAR, posinf=FAR, neginf=FAR).clip(-FAR, FAR)

    def mean(self, U: np.ndarray) -> np.ndarray:
        return self.goals(unrounded(self.space, U), self.coefficients(U))

    def std(self, U: np.ndarray) -> np.ndarray:
        up, down = np.split(self._drawn(U), 2, axis=1)
        return np.sqrt(np.mean(np.square((up - down) / 2), axis=1))

    def hope(self, U: np.ndarray, optimism: float) -> np.ndarray:
        """How far below `mean` the goals are at the quantile that lies `optimism` deviations down a normal curve.

        That is less than so many of their own deviations, or even negative: a poor guess at a curve seldom fits.
        """
        return -np.quantile(self._drawn(U), ndtr(-optimism), axis=1)

    def _drawn(self, U: np.ndarray) -> np.ndarray:
        """The goals of drawn responses less `mean`, (n, draws, goals); the second half of the draws mirror the first.

        If the responses are long, only a few points get draws, and the rest take after the nearest.
        """
        if not self._parts:
            return np.zeros((len(U), 2, self.left_out.shape[1]))
        errors = [part.errors(features(self.space, U)) for part in self._parts]
        most = max(settings.DRAWN_VALUES // (self._size * 2 * settings.DRAWS), 1)
        drawn = np.arange(len(U)) if len(U) <= most else separated(U, np.arange(len(U)), 0.1 * self.region.radius, most)
        pairs = list(zip(self._parts, errors, strict=True))
        moves = np.concatenate([own[drawn, None] * part.draws for part, own in pairs], axis=2)
        C = self.coefficients(U[drawn])[:, None] + np.concatenate([0 * moves[:, :1], moves, -moves], axis=1)
        designs = np.repeat(unrounded(self.space, U[drawn]), C.shape[1], axis=0)
        Y = self.goals(designs, C.reshape(len(designs), -1)).reshape(*C.shape[:2], -1)
        if len(drawn) == len(U):
            return Y[:, 1:] - Y[:, :1]
        nearest, spread = cdist(U, U[drawn]).argmin(axis=1), np.hstack(errors) + 1e-300
        return (Y[:, 1:] - Y[:, :1])[nearest] * np.median(spread / spread[drawn][nearest], axis=1)[:, None, None]

    @cached_property
    def kinked(self) -> np.ndarray:
        """For each goal, whether it has corners: on the way between runs, its slope jumps instead of turning."""
        X, C = self.samples.X, self.coefficients(self.space.to_unit(self.samples.X))
        t, found = np.linspace(0, 1, settings.KINK_POINTS)[:, None], np.zeros(self.left_out.shape[1], bool)
        for row in np.linspace(1, len(X) - 1, settings.KINK_LINES).astype(int):
            # Past the first run too, since a good design tends to sit on a corner.
            Y = self.goals(X[[0] * len(t)], C[0] + (1.9 * t - 0.87) * (C[row] - C[0]))
            second, fourth = (np.abs(np.diff(Y, order, axis=0)).max(axis=0) for order in (2, 4))
            found |= (fourth > second) & (second > 1e-9 * np.abs(Y).max(axis=0))
        # Each side of an equality would need planes of its own.
        description = self.samples.description
        return found & (np.arange(len(found)) < description.n_obj + description.n_ieq)

    def places(self, U: np.ndarray) -> np.ndarray:
        """All that the goals are a function of: the coefficients, and the design."""
        return np.hstack([self.coefficients(U), U])

    def tangents(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The planes in `places` that touch the goals at U: heights (n, goals) and slopes (n, goals, places)."""
        places, k = self.places(U), self._ends[-1]
        steps = settings.TANGENT_STEP * np.append(
            self._deviations, np.where(self.space.discrete, 0, self.region.radius)
        )
        moved = (places[:, None] + np.vstack([0 * steps, np.diag(steps)])).reshape(-1, len(steps))
        Y = self.goals(unrounded(self.space, moved[:, k:], clip=False), moved[:, :k]).reshape(
            len(U), len(steps) + 1, -1
        )
        slopes = ((Y[:, 1:] - Y[:, :1]) / np.where(steps, steps, np.inf)[:, None]).swapaxes(1, 2)
        return Y[:, 0] - np.einsum("ngp,np->ng", slopes, places), slopes

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.concatenate(
            [np.full(part.left_out.shape[1], part.left_out.std(axis=0).max()) for part in self._parts]
        )


def _separate(
    name: str, shape: tuple[int, ...], Y: np.ndarray, observations: Observations, random: np.random.Generator
) -> _Part:
    """A dictionary for each value."""
    models: list[Expansion] = [selector.fit(replace(observations, y=y), Quick(), seek_law=len(y) > 3) for y in Y.T]
    left_out = np.column_stack([left_out_of(model, observations.X, y) for model, y in zip(models, Y.T, strict=True)])
    exact = [without_noise(model) for model in models]
    return _Part(
        name,
        shape,
        Modes(np.zeros(len(models)), np.eye(len(models))),
        lambda X: np.column_stack([model.predict(X) for model in models]),
        lambda X: np.column_stack([model.std(X) for model in exact]),
        random.standard_normal((settings.DRAWS, len(models))),
        left_out,
    )


def _modal(
    name: str, shape: tuple[int, ...], Y: np.ndarray, observations: Observations, random: np.random.Generator
) -> _Part:
    modes, model, left_out = fit_modes(observations, Y)
    exact: SharedExpansion = replace(model, posterior=replace(model.posterior, noise=0.0))
    draws = random.standard_normal((settings.DRAWS, len(Y))) @ model.scatter
    return _Part(name, shape, modes, model.predict, lambda X: exact.spread(X)[:, None], draws, left_out)
