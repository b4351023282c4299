"""Goals computed from models of the responses. A misfit or a largest stress is steep or kinked where those are smooth.

C  the coefficients of all the responses side by side: a few numbers as they are, and the modes of each larger array
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sbo.core.cheap import FAR
from sbo.core.space import Space
from sbo.search import settings
from sbo.search.geometry import Region, features, unrounded
from sbo.search.responses import Samples
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.modes import Modes
from sbo.surrogate.selection import selector
from sbo.surrogate.selection.modal import fit_modes
from sbo.surrogate.selection.quick import Quick, left_out_of, without_noise
from sbo.surrogate.selection.selector import Observations, Scalings


class _Model(NamedTuple):
    """`errors`(X) times `draws`, (draws, k), are samples of the errors in the coefficients."""

    modes: Modes
    predict: Callable[[np.ndarray], np.ndarray]
    errors: Callable[[np.ndarray], np.ndarray]
    draws: np.ndarray
    left_out: np.ndarray


@dataclass(frozen=True, eq=False)
class _Part:
    """Responses of these shapes, whose values stand side by side in one model."""

    shapes: dict[str, tuple[int, ...]]
    model: _Model

    def named(self, values: np.ndarray) -> dict[str, np.ndarray]:
        blocks = np.split(values, np.cumsum([math.prod(shape) for shape in self.shapes.values()]), axis=1)
        return {
            name: block.reshape(-1, *shape) for (name, shape), block in zip(self.shapes.items(), blocks, strict=False)
        }


class Composite:
    """Predicts the goals in `columns`. `left_out` holds them for each of the samples' rows, predicted without it."""

    def __init__(
        self, samples: Samples, space: Space, region: Region, scalings: Scalings, columns: list[int], noisy: bool
    ) -> None:
        self.samples, self.space, self.region = samples, space, region
        X, random = features(space, space.to_unit(samples.X)), np.random.default_rng(0)
        names = list(dict.fromkeys(name for column in columns for name in samples.sources[column]))
        small = [name for name in names if samples.values[name][0].size <= settings.SEPARATE_VALUES]
        self._parts, observations = [], Observations(X, X[:, 0], scalings, noisy=noisy)
        for group in filter(None, [small, *([name] for name in names if name not in small)]):
            Y = np.hstack([samples.values[name].reshape(len(X), -1) for name in group])
            fit = (
                _modal if group is not small else _separate if Y.shape[1] <= settings.MOST_SEPARATE_VALUES else _pooled
            )
            shapes = {name: samples.values[name].shape[1:] for name in group}
            self._parts.append(_Part(shapes, fit(Y, observations, random)))
        self._ends = np.cumsum([len(part.model.modes.shapes) for part in self._parts], dtype=int)
        self._size = 1 + sum(len(part.model.modes.centre) for part in self._parts)
        self.long = self._size > settings.LONG_RESPONSES
        self.left_out = self.goals(samples.X, np.hstack([X[:, :0], *(part.model.left_out for part in self._parts)]))

    def coefficients(self, U: np.ndarray) -> np.ndarray:
        X = features(self.space, U)
        return np.hstack([X[:, :0], *(part.model.predict(X) for part in self._parts)])

    def goals(self, X: np.ndarray, C: np.ndarray) -> np.ndarray:
        """Y for these designs and coefficients."""
        blocks, step = [], max(settings.BLOCK_VALUES // self._size, 1)
        for rows in (slice(start, start + step) for start in range(0, len(X), step)):
            pairs = zip(self._parts, np.split(C[rows], self._ends, axis=1), strict=False)
            named = (part.named(part.model.modes.values(own)) for part, own in pairs)
            responses = {name: values for own in named for name, values in own.items()}
            blocks.append(self.samples.goals(X[rows], responses))
        return _finite(np.vstack(blocks))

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
        """The goals of drawn responses less `mean`, (n, draws, goals). The later draws mirror the earlier."""
        if not self._parts:
            return np.zeros((len(U), 2, self.left_out.shape[1]))
        if not self.long:
            return self._draw(U, self._errors(U))
        errors, odd, even = self._drawn_at_focus
        ratio = np.median(np.hstack(self._errors(U)) / errors, axis=1)[:, None, None]
        return odd * ratio + even * ratio ** np.where(self.kinked, 1, 2)

    @cached_property
    def _drawn_at_focus(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Long responses are drawn once, with errors that are usual in the region. Elsewhere the effect is scaled."""
        region, focus = self.region, self.space.to_unit(self.samples.X[:1])
        around = focus + (np.random.default_rng(0).uniform(region.lower, region.upper, (9, focus.shape[1])) - focus) / 4
        errors = [np.median(own, axis=0, keepdims=True) + 1e-300 for own in self._errors(around)]
        drawn = self._draw(focus, errors)
        mirrored = np.roll(drawn, settings.DRAWS, axis=1)
        return np.hstack(errors), (drawn - mirrored) / 2, (drawn + mirrored) / 2

    def _errors(self, U: np.ndarray) -> list[np.ndarray]:
        X = features(self.space, U)
        return [part.model.errors(X) for part in self._parts]

    def _draw(self, U: np.ndarray, errors: list[np.ndarray]) -> np.ndarray:
        moves = np.concatenate(
            [own[:, None] * part.model.draws for part, own in zip(self._parts, errors, strict=True)], axis=2
        )
        C = self.coefficients(U)[:, None] + np.concatenate([0 * moves[:, :1], moves, -moves], axis=1)
        designs = np.repeat(unrounded(self.space, U), C.shape[1], axis=0)
        Y = self.goals(designs, C.reshape(len(designs), -1)).reshape(*C.shape[:2], -1)
        return Y[:, 1:] - Y[:, :1]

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

    def tangent(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plane in `places` that touches the goals at one point: heights (goals,) and slopes (goals, places)."""
        place, X = self.places(u[None])[0], unrounded(self.space, u[None])
        pairs = zip(self._parts, np.split(place, self._ends), strict=False)
        flat = [part.model.modes.values(own[None]) for part, own in pairs]
        here = {
            name: own
            for part, values in zip(self._parts, flat, strict=True)
            for name, own in part.named(values).items()
        }

        def goals(X: np.ndarray, changed: dict[str, np.ndarray]) -> np.ndarray:
            same = {name: np.repeat(values, len(X), axis=0) for name, values in here.items() if name not in changed}
            return _finite(self.samples.goals(X, same | changed))

        steps = settings.TANGENT_STEP * self.region.radius * np.eye(len(u))
        Y = goals(np.vstack([X, unrounded(self.space, u + steps, clip=False)]), {})
        slopes = []
        for part, values in zip(self._parts, flat, strict=True):
            modes, step = part.model.modes, settings.TANGENT_STEP * (part.model.left_out.std(axis=0).max() or 1)
            nudged = values + modes.shapes * (step * values if modes.log else step)
            moved = goals(np.repeat(X, len(nudged), axis=0), part.named(nudged))
            slopes.append((moved - Y[0]) / step)
        slope = np.vstack([*slopes, (Y[1:] - Y[0]) / steps[0, 0]]).T
        return Y[0] - slope @ place, slope


def _finite(Y: np.ndarray) -> np.ndarray:
    """Where the goals are undefined, they are as bad as can be."""
    return np.where(np.isfinite(Y), np.clip(Y, -FAR, FAR), FAR)


def _separate(Y: np.ndarray, observations: Observations, random: np.random.Generator) -> _Model:
    """A dictionary for each value."""
    models: list[Expansion] = [selector.fit(replace(observations, y=y), Quick(), seek_law=len(y) > 3) for y in Y.T]
    left_out = np.column_stack([left_out_of(model, observations.X, y) for model, y in zip(models, Y.T, strict=True)])
    exact, sizes = list(map(without_noise, models)), np.where(np.ptp(Y, axis=0) > 0, Y.std(axis=0), 1)
    return _Model(
        Modes(np.zeros(len(models)), np.diag(sizes)),
        lambda X: np.column_stack([model.predict(X) for model in models]) / sizes,
        lambda X: np.column_stack([model.std(X) for model in exact]) / sizes,
        random.standard_normal((settings.DRAWS, len(models))),
        left_out / sizes,
    )


def _modal(Y: np.ndarray, observations: Observations, random: np.random.Generator) -> _Model:
    modes, model, left_out = fit_modes(observations, Y)
    exact, draws = without_noise(model), random.standard_normal((settings.DRAWS, len(Y))) @ model.scatter
    return _Model(modes, model.predict, lambda X: exact.spread(X)[:, None], draws, left_out)


def _pooled(Y: np.ndarray, observations: Observations, random: np.random.Generator) -> _Model:
    """Many numbers in any units, as if they were one field."""
    centre, sizes = Y.mean(axis=0), np.where(np.ptp(Y, axis=0) > 0, Y.std(axis=0), 1)
    model = _modal((Y - centre) / sizes, observations, random)
    return model._replace(modes=Modes(centre + sizes * model.modes.centre, sizes * model.modes.shapes))
