"""The loop's policy: a few dictionaries, briefly tuned, of which the one with the most evidence wins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import comb
from operator import attrgetter
from typing import Any, Literal, TypeVar

import numpy as np

from sbo.surrogate.fit.borrowed import Lenders
from sbo.surrogate.fit.facets import Facets
from sbo.surrogate.fit.folded import Folded
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import EXACT_LOG_NOISE, NOISY_LOG_NOISE, Gaussian
from sbo.surrogate.fit.outliers import is_surprised, wrong_rows
from sbo.surrogate.fit.recipe import Fit, Recipe, View
from sbo.surrogate.fit.ridge import Ridges
from sbo.surrogate.fit.sparse import HIGHEST_DEGREE, SPARE_ROWS, Polynomial
from sbo.surrogate.fit.update import left_out
from sbo.surrogate.model.atoms import RadialAtoms
from sbo.surrogate.model.expansion import Expansion, KernelPosterior
from sbo.surrogate.model.modes import SharedExpansion
from sbo.surrogate.model.warps import OutputWarp, power_warps, skew_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations, Policy, Trial

# The dictionaries that compete with plain radial atoms.
Rival = Literal["rotated", "valley", "folded", "ridge"]
Fitted = TypeVar("Fitted", Expansion, SharedExpansion)


@dataclass(frozen=True)
class Quick(Policy[Expansion]):
    """An objective gets more dictionaries than a constraint.

    inequality  whether the output only has to stay below zero
    frugal      whether there are so many outputs that a constraint gets the probes alone
    sparse      whether to seek laws among sparse polynomials, which is slow
    lenders     whose atoms the output takes in place of tuning its own
    """

    inequality: bool = False
    frugal: bool = False
    sparse: bool = True
    lenders: Lenders | None = None

    def shortcut(self, observations: Observations) -> Expansion | None:
        X, y = observations.X, observations.y
        if not (self.inequality and y.max() + settings.SLACK_SHARE * np.ptp(y) < 0 and len(y) > X.shape[1] + 3):
            return self.lenders.fit(X, y, observations.slopes, usual_warps(observations)) if self.lenders else None
        return replace(Polynomial(View(observations.scalings.plain), degree=1).fit(X, y).expansion, posterior=None)

    def polynomials(self, observations: Observations) -> Iterator[Recipe]:
        (n, d), scalings = observations.X.shape, observations.scalings
        yield Polynomial(View(scalings.plain), degree=1)
        powers = power_warps(observations.y, observations.constraint)
        if powers and scalings.logged.floor.any():
            yield Polynomial(View(scalings.logged, powers), degree=1)
        if self.sparse and n <= settings.QUICK_SPARSE_ROWS:
            yield Polynomial(View(scalings.plain))
        degree = sum(comb(d + degree, d) + SPARE_ROWS <= n for degree in range(1, HIGHEST_DEGREE + 1))
        if degree > 1:
            yield Polynomial(View(scalings.plain), degree)

    def accept(self, observations: Observations, law: Trial) -> Expansion:
        return replace(law.fit.expansion, posterior=None)

    def probes(self, observations: Observations) -> list[Recipe]:
        scalings, warps = observations.scalings, usual_warps(observations)
        inputs = scalings.distinct if scalings.curved else [scalings.plain]
        return [usual_centred(observations, View(one, warps)) for one in inputs]

    def recipes(self, observations: Observations, probes: list[Trial]) -> list[Recipe]:
        view, y = View(_likeliest(probes).expansion.inputs, usual_warps(observations)), observations.y
        centred = partial(usual_centred, observations)
        recipes: dict[Rival, Callable[[], Recipe]] = {
            "rotated": lambda: centred(view, **_rotation(observations)),
            "valley": lambda: centred(view, axes=_valley_axes(view.inputs.forward(observations.X), y)),
            "folded": lambda: Folded(centred(View(view.inputs))),
        }
        return [recipe() for rival, recipe in recipes.items() if self.affords(rival, observations)]

    def affords(self, rival: Rival, observations: Observations) -> bool:
        (n, d), objective = observations.X.shape, not observations.constraint
        spare = objective or not self.frugal
        if observations.slopes is not None:
            # The others are tuned on the values alone.
            return rival == "rotated" and n > 1 and (objective or (spare and d <= settings.QUICK_ROTATED_INPUTS))
        return {
            "rotated": spare and 1 < d <= settings.QUICK_ROTATED_INPUTS and n > 1.5 * d,
            "valley": objective and n > 2 * d > 2 and not observations.noisy,
            "folded": spare and not objective and n > d + 2 and np.median(observations.y) > 0 < np.ptp(observations.y),
            "ridge": objective and n >= 2 * d + 4 and not observations.noisy,
        }[rival]

    def choose(self, observations: Observations, probes: list[Trial], trials: list[Trial]) -> Expansion:
        best = _likeliest([trial for trial in probes + trials if isinstance(trial.recipe, Centred | Folded)])
        if (
            observations.slopes is not None
            and trials
            and trials[-1].fit.evidence + settings.SMOOTH_CREDIT > best.evidence
        ):
            return trials[-1].fit.expansion
        tunable = self.affords("ridge", observations) and np.ptp(observations.y)
        return _against_ridges(observations, best, self.frugal) if tunable else best.expansion


def left_out_of(model: Expansion, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What one of this policy's models would predict for each of its rows without that row."""
    if not isinstance(model.posterior, KernelPosterior):
        return model.predict(X)
    if model.n_slopes:
        return left_out(model, X, y, slice(None))[0]
    # `left_out` reads the weights off the terms, but those may be ridge atoms that have borrowed this posterior.
    t, whitener = model.warp.forward(y), model.posterior.whitener
    return model.warp.inverse(t - whitener @ (t @ whitener) / np.square(whitener).sum(axis=1))[0]


def wrong_among(observations: Observations, model: Expansion) -> np.ndarray:
    """Flag the wrong rows, if this policy's `model` hints at any. The first row is the best, and is believed."""
    X, y = observations.X, observations.y
    if not (isinstance(model.terms[0].atoms, RadialAtoms) and is_surprised(model)):
        return np.zeros(len(y), bool)

    def fit(X: np.ndarray, y: np.ndarray) -> Fit:
        return usual_centred(observations, View(model.inputs, usual_warps(replace(observations, y=y)))).fit(X, y)

    return wrong_rows(fit, X, y, trusted=0)


def cornered(observations: Observations, model: Expansion) -> Facets | None:
    """Tangent planes, if they predict the runs with slopes better than this policy's smooth `model` does."""
    X, y, slopes, scalings = observations.X, observations.y, observations.slopes, observations.scalings
    if slopes is None or model.posterior is None or observations.noisy:
        return None
    rows = np.isfinite(slopes).all(axis=1)
    if rows.sum() < 3 or not np.ptp(y[rows]):
        return None

    def error(residuals: np.ndarray) -> float:
        return float(np.log(np.abs(residuals) + 1e-3 * np.abs(smooth).mean() + 1e-300).mean())

    smooth = (y - left_out_of(model, X, y))[rows]
    views = product(dict.fromkeys([scalings.plain, scalings.logged]), usual_warps(observations))
    best = min((Facets.fit(X[rows], y[rows], slopes[rows], *view) for view in views), key=lambda f: error(f.residuals))
    doubt = float(np.exp(error(best.residuals) - error(smooth)))
    return replace(best, doubt=doubt) if doubt * settings.FACET_HANDICAP < 1 else None


def without_noise(model: Fitted) -> Fitted:
    """The model whose deviation is that of its mean, and not of one more run."""
    return replace(model, posterior=replace(model.posterior, noise=0.0)) if model.posterior else model


def usual_warps(observations: Observations) -> list[OutputWarp]:
    """Mild ones only: a strong warp wins the evidence among far rows, and spoils the fit at the optimum."""
    y, constraint = observations.y, observations.constraint
    low = float(y.min(initial=0 if constraint else np.inf))
    logarithms = power_warps(y, constraint) + skew_warps(y, low, [settings.SKEW])
    # A constraint's warp has to reach its limit.
    return [OutputWarp(), *(warp for warp in logarithms if not constraint or warp.shift / warp.width < 0)]


def _valley_axes(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Axes along which the better rows scatter alike. They have settled along the valley, and so show its shape."""
    sizes, axes = np.linalg.eigh(np.cov(Z[np.argsort(y, kind="stable")[: max(2 * Z.shape[1], len(Z) // 2)]].T))
    sizes += 1e-6 * sizes.max() + 1e-300
    return axes * np.sqrt(sizes.max() / sizes)


def _rotation(observations: Observations) -> dict[str, Any]:
    """Slopes show enough to tell smoother atoms from the probes' rough ones, and to turn them in few steps."""
    if observations.slopes is None:
        return {"family": "rotated", "steps": settings.ROTATED_STEPS}
    turns = 1 < observations.X.shape[1] <= settings.QUICK_ROTATED_INPUTS
    return {"shape": "gaussian"} | ({"family": "rotated", "steps": settings.SLOPED_ROTATED_STEPS} if turns else {})


def usual_centred(observations: Observations, view: View, **options: Any) -> Centred:
    steps, tolerance = settings.CONSTRAINT_TUNING if observations.constraint else settings.OBJECTIVE_TUNING
    if observations.slopes is not None and observations.X.shape[1] > settings.QUICK_ROTATED_INPUTS:
        # So many slopes make each step dear, and the last ones gain little.
        steps = settings.WIDE_SLOPED_STEPS
    likelihood = Gaussian(NOISY_LOG_NOISE if observations.noisy else EXACT_LOG_NOISE)
    bowl = not observations.constraint
    usual = Centred(view, steps=steps, tolerance=tolerance, bowl=bowl, profile=True, likelihood=likelihood)
    return replace(usual, **options)


def _likeliest(trials: list[Trial]) -> Fit:
    return max((trial.fit for trial in trials), key=attrgetter("evidence"))


def _against_ridges(observations: Observations, rival: Fit, frugal: bool) -> Expansion:
    """Tune ridge atoms, which can win alone, or by lending radial atoms the few directions that they find."""
    X, y, view = observations.X, observations.y, View(observations.scalings.isotropic, [rival.expansion.warp])
    ridges, Z = Ridges(view, steps=settings.QUICK_RIDGE_STEPS).fit(X, y), view.inputs.forward(X)
    slopes = sum((term.atoms.gradient(Z, term.weights) for term in ridges.expansion.terms), np.zeros(Z.shape))
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    along = partial(
        usual_centred, observations, replace(view, warps=usual_warps(observations)), steps=settings.RANK_STEPS
    )
    axes = np.linalg.eigh(slopes.T @ slopes)[1][:, ::-1]
    best = rival
    for rank in range(1, min(settings.MOST_RANK, X.shape[1] // 2) + 1):
        best = max(best, ranked := along(axes=axes, rank=rank).fit(X, y), key=attrgetter("evidence"))
        if frugal and ranked.evidence < rival.evidence - settings.HOPELESS_RANK:
            break
    better_half = np.argsort(y, kind="stable")[: len(y) // 2]
    errors = np.abs([ridges.residuals, best.residuals])[:, better_half]
    own, other = np.log(errors + 1e-12 * np.ptp(y)).mean(axis=1)
    if own + np.log(settings.LEFT_OUT_RIDGE_HANDICAP) < other:
        # Their own posterior ignores that their directions were tuned, so the radial atoms' stands in.
        return replace(usual_centred(observations, view, axes=axes).fit(X, y).expansion, terms=ridges.expansion.terms)
    return best.expansion
