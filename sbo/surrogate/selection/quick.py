"""The loop's policy: a few dictionaries, briefly tuned, of which the one with the most evidence wins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import comb
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from sbo.surrogate.fit.kernel import Centred, Family
from sbo.surrogate.fit.likelihood import EXACT_LOG_NOISE, NOISY_LOG_NOISE, Gaussian
from sbo.surrogate.fit.recipe import Fit, Recipe, View
from sbo.surrogate.fit.ridge import Ridges
from sbo.surrogate.fit.sparse import HIGHEST_DEGREE, SPARE_ROWS, Polynomial
from sbo.surrogate.model.expansion import Expansion, KernelPosterior
from sbo.surrogate.model.warps import OutputWarp, likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations, Policy, Trial


@dataclass(frozen=True)
class Quick(Policy[Expansion]):
    """An objective gets more dictionaries than a constraint.

    inequality  whether the output only has to stay below zero
    frugal      whether there are so many outputs that a constraint gets the probes alone
    """

    inequality: bool = False
    frugal: bool = False

    def shortcut(self, observations: Observations) -> Expansion | None:
        X, y = observations.X, observations.y
        if not (self.inequality and y.max() + settings.SLACK_SHARE * np.ptp(y) < 0 and len(y) > X.shape[1] + 3):
            return None
        return replace(Polynomial(View(observations.scalings.plain), degree=1).fit(X, y).expansion, posterior=None)

    def polynomials(self, observations: Observations) -> Iterator[Recipe]:
        (n, d), scalings = observations.X.shape, observations.scalings
        yield Polynomial(View(scalings.plain), degree=1)
        warps = likely_warps(observations.y, observations.constraint)
        powers = [warp for warp in warps if warp.kind == "log" and abs(warp.width) == 1]
        if powers and scalings.logged.floor.any():
            yield Polynomial(View(scalings.logged, powers), degree=1)
        if n <= settings.QUICK_SPARSE_ROWS:
            yield Polynomial(View(scalings.plain))
        degree = sum(comb(d + degree, d) + SPARE_ROWS <= n for degree in range(1, HIGHEST_DEGREE + 1))
        if degree > 1:
            yield Polynomial(View(scalings.plain), degree)

    def accept(self, observations: Observations, law: Trial) -> Expansion:
        return replace(law.fit.expansion, posterior=None)

    def probes(self, observations: Observations) -> list[Recipe]:
        plain, logged = observations.scalings.plain, observations.scalings.logged
        # A warp that leads at the start tends to keep its lead, so the plain output gets a fit of its own.
        if observations.constraint and self.frugal:
            views = [plain, *[logged] * bool((logged.radius[logged.floor > 0] > settings.LEAST_LOG_RADIUS).any())]
            return [_centred(observations, View(v, _warps(observations))) for v in views]
        views = [View(plain, _warps(observations))] if settings.LEAN else [View(plain)]
        if (logged.radius[logged.floor > 0] > settings.LEAST_LOG_RADIUS).any():
            views.append(View(logged, _warps(observations)))
        return [_centred(observations, view, shape="matern52" if settings.LEAN else "gaussian") for view in views]

    def recipes(self, observations: Observations, probes: list[Trial]) -> list[Recipe]:
        if observations.constraint and self.frugal:
            return []
        view = View(_likeliest(probes).expansion.inputs, _warps(observations))
        centred = partial(_centred, observations)
        recipes = [
            centred(view, shape="gaussian" if settings.LEAN else "matern52"),
            centred(replace(view, inputs=observations.scalings.isotropic), family="isotropic"),
            centred(view, family="rotated", shape=settings.RSHAPE, steps=settings.ROTATED_STEPS),
            centred(view, family="factor", length=0.4),
            centred(view, family="factor", shape="gaussian"),
        ]
        recipes = [recipe for recipe in recipes if self.affords(recipe.family, observations)]
        X, y = observations.X, observations.y
        n, d = X.shape
        if settings.VALLEY and not observations.constraint and not observations.noisy and n > 2 * d:
            Z = view.inputs.forward(X)[np.argsort(y)[: max(2 * d, n // 2)]]
            sizes, axes = np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))
            sizes = sizes + 1e-6 * sizes.max() + 1e-300
            axes = axes * (sizes.max() / sizes) ** 0.5 if settings.WHITE else None
            if settings.VALLEY & 2:
                recipes.append(centred(view, axes=axes, shape=settings.VSHAPE))
        if observations.constraint and settings.SQUARES and np.ptp(y):
            low = min(y.min(), 0)
            squares = [OutputWarp("square", low - f * (np.median(y) - low + 1e-9 * np.ptp(y)), np.ptp(y)) for f in settings.SQUARES]
            recipes.append(centred(View(observations.scalings.plain, squares)))
        return recipes

    def affords(self, family: Family | Literal["ridge"], observations: Observations) -> bool:
        (n, d), objective = observations.X.shape, not observations.constraint
        return family not in settings.OFF and {
            "radial": True,
            "isotropic": objective and d > 1,
            "rotated": (objective or settings.CROT) and 1 < d <= settings.QUICK_ROTATED_INPUTS and n > 1.5 * d,
            "factor": objective and d > 1 and n > 1.5 * d and n * n * d < settings.QUICK_FACTOR_NUMBERS,
            "ridge": objective and n >= 2 * d + 4 and not observations.noisy,
        }[family]

    def choose(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> Expansion:
        best = _likeliest([trial for trial in probes + trials if isinstance(trial.recipe, Centred)])
        tunable = self.affords("ridge", observations) and np.ptp(observations.y)
        return _against_ridges(observations, best) if tunable else best.expansion


def left_out_of(model: Expansion, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What one of this policy's models would predict for each of its rows without that row."""
    if not isinstance(model.posterior, KernelPosterior):
        return model.predict(X)
    t, whitener = model.warp.forward(y), model.posterior.whitener
    return model.warp.inverse(t - whitener @ (t @ whitener) / np.square(whitener).sum(axis=1))[0]


def without_noise(model: Expansion) -> Expansion:
    """The model whose deviation is that of its mean, and not of one more run."""
    return replace(model, posterior=model.posterior and replace(model.posterior, noise=0.0))


def _warps(observations: Observations):
    y, constraint = observations.y, observations.constraint
    low, middle = float(y.min()), float(np.median(y))
    warps = [w for w in likely_warps(y, constraint) if w.kind == "identity" or (w.kind == "log" and abs(w.width) == 1)]
    if middle - low > 1e-9 * np.ptp(y):
        low = min(low, 0) if constraint else low
        warps += [OutputWarp("log", low - f * (middle - low), f * (middle - low)) for f in settings.SKEWS]
    return [w for w in warps if not (constraint and w.kind == "log" and w.shift / w.width >= 0)]


def _centred(observations: Observations, view: View, **options: Any) -> Centred:
    steps, tolerance = settings.CONSTRAINT_TUNING if observations.constraint else settings.OBJECTIVE_TUNING
    likelihood = Gaussian(NOISY_LOG_NOISE if observations.noisy else EXACT_LOG_NOISE)
    usual = Centred(view, steps=steps, tolerance=tolerance, bowl=not observations.constraint, profile=settings.PROFILE, likelihood=likelihood)
    return replace(usual, **options)


def _likeliest(trials: list[Trial]) -> Fit:
    return max((trial.fit for trial in trials), key=attrgetter("evidence"))


def _against_ridges(observations: Observations, rival: Fit) -> Expansion:
    """Tune ridge atoms, which can win by themselves, or by lending radial atoms the axes that they have found."""
    X, y, view = observations.X, observations.y, View(observations.scalings.isotropic, [rival.expansion.warp])
    ridges, Z = Ridges(view, steps=settings.QUICK_RIDGE_STEPS).fit(X, y), view.inputs.forward(X)
    slopes = sum((term.atoms.gradient(Z, term.weights) for term in ridges.expansion.terms), np.zeros(Z.shape))
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    turned = _centred(observations, view, axes=np.linalg.eigh(slopes.T @ slopes)[1]).fit(X, y)
    best = turned if turned.evidence - settings.AXES_HANDICAP > rival.evidence else rival
    better_half = np.argsort(y, kind="stable")[: len(y) // 2]
    errors = np.abs([ridges.residuals, best.residuals])[:, better_half]
    own, other = np.log(errors + 1e-12 * np.ptp(y)).mean(axis=1)
    if own + np.log(settings.LEFT_OUT_RIDGE_HANDICAP) < other:
        # Their own posterior ignores that their directions were tuned, so the radial atoms' stands in.
        return replace(turned.expansion, terms=ridges.expansion.terms)
    return best.expansion
