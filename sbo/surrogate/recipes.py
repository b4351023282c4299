"""The dictionaries that are tuned on up to some hundreds of rows, and the warps under which each is tried."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import Family, Fit, fit_kernel
from sbo.surrogate.ridge import MIXED_SHAPES, fit_ridge
from sbo.surrogate.sparse import fit_sparse
from sbo.surrogate.warps import InputWarp, OutputWarp, likely_warps

VIEW_ROWS = 150
MOST_ROTATED_INPUTS = 16
MOST_RIDGE_INPUTS = 100
# Factor atoms hold several arrays of inputs × rows² numbers.
MOST_FACTOR_NUMBERS = 4e6


@dataclass(frozen=True, eq=False)
class View:
    """The units in which a dictionary sees the rows."""

    inputs: InputWarp
    warp: OutputWarp


@dataclass(frozen=True, eq=False)
class Recipe:
    """A way to tune an expansion on up to `most_rows` rows. `flexible` ones flatter their leave-one-out errors most."""

    method: Callable[..., Fit]
    view: View
    most_rows: int = 1000
    flexible: bool = False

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
    recipes = [Recipe(fit_sparse, View(InputWarp.fit(X), OutputWarp()), 300)]
    logged = InputWarp.fit(X, log=True)
    logarithms = [warp for warp in likely_warps(y) if warp.kind == "log" and warp.shift == 0]
    if logged.floor.any():
        recipes += [replace(recipes[0], view=View(logged, warp)) for warp in logarithms or [OutputWarp()]]
    return recipes


def _ridge(
    X: np.ndarray, y: np.ndarray, inputs: InputWarp, warps: list[OutputWarp], shapes: tuple[str, ...], steps: int
) -> Fit:
    warp = warps[0].standardized(y)
    t = warp.forward(y)
    fit = fit_ridge(inputs.forward(X), t, steps=steps, shapes=shapes)
    return Fit(Expansion(inputs, fit.terms, warp, fit.spread), y - warp.inverse(t - fit.residuals)[0], np.nan)


def recipes_for(views: list[View], n_rows: int, n_inputs: int, effort: float) -> list[Recipe]:
    """The dictionaries worth their time on this many rows and inputs."""
    factor_rows = min(1000, int(np.sqrt(MOST_FACTOR_NUMBERS / n_inputs)))
    plain = next(view for view in views if view.warp.kind == "identity" and not view.inputs.floor.any())
    best, thorough = views[0], n_rows <= 80 * effort or effort > 1

    def kernel(view: View, family: Family, shape: str, length: float = 1.0) -> Recipe:
        method = partial(fit_kernel, family=family, shape=shape, length=length)
        return Recipe(method, view, factor_rows if family == "factor" else 1000)

    recipes = [kernel(best, "radial", "matern52")]
    if 1 < n_inputs <= min(MOST_ROTATED_INPUTS, np.sqrt(3 * n_rows)):
        recipes += [kernel(view, "rotated", "gaussian") for view in (views if thorough else [best])]
        recipes += [kernel(best, "rotated", "matern52")]
    else:
        recipes += [kernel(view, "radial", "gaussian") for view in views]
    if factor_rows >= n_rows:
        recipes += [kernel(view, "factor", "gaussian", 0.3 if view is plain else 1.0) for view in views]
        recipes += [kernel(view, "factor", "matern32") for view in (views if thorough else [best])]
    if n_inputs <= MOST_RIDGE_INPUTS:
        recipes += [Recipe(partial(_ridge, shapes=MIXED_SHAPES, steps=60), best, flexible=True)]
    return recipes
