"""The dictionaries that are tuned on up to some hundreds of rows, and the warps under which each is tried."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import JITTER, Family, Fit, fit_kernel
from sbo.surrogate.ridge import MIXED_SHAPES, fit_ridge
from sbo.surrogate.sparse import fit_sparse
from sbo.surrogate.update import LARGEST_WEIGHTS
from sbo.surrogate.warps import InputWarp, OutputWarp, likely_warps

VIEW_ROWS = 150
# Beyond this many rows, layers of ridge atoms take the place of a single one.
FEW_ROWS = 400
MOST_ROTATED_INPUTS = 16
MOST_RIDGE_INPUTS = 100
# Factor atoms hold several arrays of inputs × rows² numbers.
MOST_FACTOR_NUMBERS = 4e6
# Each of their predictions costs inputs × centres exponentials.
MOST_FACTOR_COST = 30_000
MOST_CENTRES = 3500


@dataclass(frozen=True, eq=False)
class View:
    """The units in which a dictionary sees the rows."""

    inputs: InputWarp
    warp: OutputWarp


@dataclass(frozen=True, eq=False)
class Recipe:
    """A way to tune an expansion on up to `most_rows` rows. `parameters` counts those of centred atoms."""

    kind: Literal["centred", "polynomial", "ridge"]
    method: Callable[..., Fit]
    view: View
    most_rows: int
    parameters: int = 0

    def __call__(self, X: np.ndarray, y: np.ndarray) -> Fit:
        return self.method(X, y, self.view.inputs, [self.view.warp])


def _input_warps(X: np.ndarray) -> list[InputWarp]:
    """No logarithms, those of every positive column, and those of the columns that stay clear of zero or are skewed."""
    plain, logged = InputWarp.fit(X), InputWarp.fit(X, log=True)
    lopsided = [np.abs(np.median(warp.forward(X), axis=0)) for warp in (plain, logged)]
    mild = (logged.floor > 0) & ((X.max(axis=0) < 10 * X.min(axis=0)) | (lopsided[1] < lopsided[0]))
    mixed = InputWarp(*(np.where(mild, a, b) for a, b in zip(vars(logged).values(), vars(plain).values(), strict=True)))
    return list({tuple(warp.floor > 0): warp for warp in (plain, mixed, logged)}.values())


def likely_views(X: np.ndarray, y: np.ndarray) -> list[View]:
    """The plain view and the likeliest other one, by quick radial fits; the likelier of the two comes first.

    The plain one always stays, since a warp can win the likelihood of a quick fit and lose with better atoms.
    """
    identity, *others = likely_warps(y)
    rows, fits = slice(VIEW_ROWS), []
    for inputs in _input_warps(X):
        for warps in filter(None, ([identity], others)):
            fits.append(fit_kernel(X[rows], y[rows], inputs, warps, shape="matern52", tolerance=0.3))
    chosen = [fits[0], *sorted(fits[1:], key=lambda fit: -fit.evidence)[:1]]
    chosen.sort(key=lambda fit: -fit.evidence)
    return [View(fit.expansion.inputs, fit.expansion.warp.standardized(y)) for fit in chosen]


def sparse_recipes(X: np.ndarray, y: np.ndarray) -> list[Recipe]:
    """A polynomial and, for positive data, a polynomial in the logarithms, which makes a power law exact."""
    recipes = [Recipe("polynomial", fit_sparse, View(InputWarp.fit(X), OutputWarp()), 300)]
    logged = InputWarp.fit(X, log=True)
    logarithms = [warp for warp in likely_warps(y) if warp.kind == "log" and warp.shift == 0]
    if logged.floor.any():
        recipes += [replace(recipes[0], view=View(logged, warp)) for warp in logarithms or [OutputWarp()]]
    return recipes


def _ridge(X: np.ndarray, y: np.ndarray, inputs: InputWarp, warps: list[OutputWarp], shapes: tuple[str, ...]) -> Fit:
    warp = warps[0].standardized(y)
    t = warp.forward(y)
    fit = fit_ridge(inputs.forward(X), t, steps=60, shapes=shapes)
    return Fit(Expansion(inputs, fit.terms, warp, fit.spread), y - warp.inverse(t - fit.residuals)[0], np.nan)


def _centred(X: np.ndarray, y: np.ndarray, inputs: InputWarp, warps: list[OutputWarp], **options: Any) -> Fit:
    tune = partial(fit_kernel, X, y, inputs, warps, tolerance=max(0.05, len(y) / 2000), **options)
    fit = tune()
    if (excess := float(np.linalg.norm(fit.expansion.terms[0].weights)) / LARGEST_WEIGHTS) <= 2:
        return fit
    # Noise bounds the weights at far less cost in accuracy when the lengths are tuned with it than when it comes after.
    return tune(least_noise=10 * JITTER * excess**1.5)


def recipes_for(views: list[View], n_rows: int, n_inputs: int, effort: float) -> list[Recipe]:
    """The dictionaries worth their time on a table of this size."""
    factor_rows = int(np.sqrt(MOST_FACTOR_NUMBERS / n_inputs))
    plain = next(view for view in views if view.warp.kind == "identity" and not view.inputs.floor.any())
    best, some = views[0], views if n_rows <= 120 * effort or effort > 1 else views[:1]

    def centred(view: View, family: Family, shape: str, length: float = 1.0) -> Recipe:
        method = partial(_centred, family=family, shape=shape, length=length)
        parameters = {"rotated": n_inputs * (n_inputs + 1) // 2, "factor": 2 * n_inputs}.get(family, n_inputs)
        return Recipe("centred", method, view, factor_rows if family == "factor" else MOST_CENTRES, parameters)

    recipes = [centred(best, "radial", "matern52")]
    if effort < 0.5:
        return [*recipes, centred(best, "radial", "gaussian")]
    if 1 < n_inputs <= min(MOST_ROTATED_INPUTS, np.sqrt(3 * n_rows)):
        recipes += [centred(view, "rotated", "gaussian") for view in (views if n_inputs <= 6 else some)]
        recipes += [centred(best, "rotated", "matern52")]
    else:
        recipes += [centred(view, "radial", "gaussian") for view in views]
    if factor_rows >= min(n_rows, FEW_ROWS) and n_inputs * min(n_rows, MOST_CENTRES) <= MOST_FACTOR_COST:
        recipes += [centred(view, "factor", "gaussian", 0.3 if view is plain else 1.0) for view in views]
        recipes += [centred(view, "factor", "matern32") for view in some]
    if n_inputs <= MOST_RIDGE_INPUTS and n_rows <= FEW_ROWS:
        recipes += [Recipe("ridge", partial(_ridge, shapes=MIXED_SHAPES), best, FEW_ROWS)]
        # Waves take many rows to tell from noise.
        recipes += [Recipe("ridge", partial(_ridge, shapes=("sine",)), plain, FEW_ROWS)] * (n_rows * effort > 150)
    return recipes
