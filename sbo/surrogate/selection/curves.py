"""Fit a curve or a field through its modes, in a time that hardly depends on the number of its values.

1. A probe chooses between the values and their logarithms. Each column is scaled by its deviation.
2. The leading modes go through the selector, one by one.
3. The others follow in ever wider bands, since later modes need shorter lengths. A band shares one set of atoms.
4. It ends when the modes that are left are small beside the error so far, or cannot be predicted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.kernel import Centred, Family
from sbo.surrogate.fit.likelihood import Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.update import JITTER, TRUSTED_ERROR, without_rows
from sbo.surrogate.model.atoms import recentred
from sbo.surrogate.model.curve import Curve
from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.model.stack import Stack
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.corrective import Corrective
from sbo.surrogate.selection.screening import fit_levels
from sbo.surrogate.selection.selector import Level, Scalings
from sbo.surrogate.selection.stacking import calibration
from sbo.surrogate.selection.validation import affords_factors, affords_rotation


class _Part(NamedTuple):
    """A model of k modes; at each scored row, its k predictions without that row, and the sum of their variances."""

    model: Stack | SharedExpansion
    predicted: np.ndarray
    variance: np.ndarray

    def error(self, C: np.ndarray) -> float:
        return _energy(self.predicted - C[: len(self.predicted)])


@dataclass(frozen=True, eq=False)
class _Reduced:
    """Rows as the coefficients C (n, k) of modes, which are found with each column over its scale."""

    modes: Modes
    C: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, Y: np.ndarray, warp: OutputWarp) -> "_Reduced":
        T = warp.forward(Y)
        centre, scale = np.where(np.ptp(T, axis=0) > 0, T.mean(axis=0), T[0]), _scales(T)
        T = (T - centre) / scale
        sample = T[: settings.SCORED_ROWS] if T.shape[1] > settings.SCORED_ROWS else T
        modes, C = Modes.of(sample, most=settings.MOST_MODES)
        if len(C) < len(T):
            C = (T - modes.centre) @ np.linalg.pinv(modes.shapes)
        shapes = modes.shapes * scale * (np.ptp(T, axis=0) > 0)
        return cls(Modes(centre + modes.centre * scale, shapes), C * T.any(), scale)

    def projected(self, level: Level, warp: OutputWarp) -> Level:
        """Rows of any fidelity as coefficients of these modes. Their slopes are missing where that of any value is."""
        (T, rates), lift = warp.tangent(level.Y), np.linalg.pinv(self.modes.shapes / self.scale) / self.scale[:, None]
        slopes = None if level.slopes is None else lift.T @ (level.slopes / rates[:, :, None])
        return Level(level.table, (T - self.modes.centre) @ lift, slopes)

    def first(self, count: int) -> Modes:
        return Modes(self.modes.centre, self.modes.shapes[:count].copy())


def fit_curve(
    name: str, columns: np.ndarray, levels: Sequence[Level], policy: Corrective
) -> tuple[Curve, np.ndarray, np.ndarray]:
    """The model of the outputs, and its predictions and deviations at the scored rows, without their groups.

    The last of the `levels` is the true one. Slopes and coarse rows serve the leading modes.
    """
    table, Y, slopes = levels[-1]
    inputs, warp = _view(table.X[: settings.VIEW_ROWS], Y[: settings.VIEW_ROWS], table.scalings, _warps(Y))
    reduced, scored = _Reduced.of(Y, warp), Y[: settings.SCORED_ROWS]
    true = Level(table, reduced.C, None if slopes is None else reduced.projected(levels[-1], warp).slopes)
    parts = list(_parts(name, [*(reduced.projected(level, warp) for level in levels[:-1]), true], inputs, policy))
    coefficients = np.hstack([part.predicted for part in parts])
    modes, remainder = reduced.first(coefficients.shape[1]), _energy(reduced.C[:, coefficients.shape[1] :])
    T = modes.values(coefficients)
    if warp.kind == "log":
        # As for one output, a rough fit follows its logarithms only a little beyond the data.
        reach = TRUSTED_ERROR / max(_error(warp.inverse(T)[0], scored), TRUSTED_ERROR / settings.LONGEST_REACH)
        warp = replace(warp, high=warp.high - settings.LONGEST_REACH + reach)
    spread = np.sqrt(np.sum([part.variance for part in parts], axis=0) + remainder)
    factors = calibration(np.abs(T - warp.forward(scored)) / (spread[:, None] + 1e-300), table.groups)
    leading = tuple(part.model for part in parts if isinstance(part.model, Stack))
    bands = tuple(part.model for part in parts if isinstance(part.model, SharedExpansion))
    curve = Curve(name, columns, modes, warp, leading, bands, remainder, factors, Y.std(axis=0))
    predicted, rates = warp.inverse(T)
    return curve, predicted, np.abs(rates) * np.outer(spread, factors)


def _warps(Y: np.ndarray) -> list[OutputWarp]:
    signs = [sign for sign in (1.0, -1.0) if (sign * Y > 0).all()]
    high = float(np.log(np.abs(Y).max() or 1)) + settings.LONGEST_REACH
    return [OutputWarp(), *(OutputWarp("log", width=sign, high=high) for sign in signs)]


def _view(X: np.ndarray, Y: np.ndarray, scalings: Scalings, warps: list[OutputWarp]) -> tuple[InputWarp, OutputWarp]:
    """The warps under which one set of atoms predicts left-out rows best, in the user's units."""
    errors, Y = {}, Y[:, :: 1 + Y.shape[1] // settings.VIEW_COLUMNS]
    for warp in warps:
        reduced = _Reduced.of(Y, warp)
        for inputs in scalings.distinct:
            left_out = Centred(View(inputs), tolerance=settings.VIEW_TOLERANCE).fit_shared(X, reduced.C)[1]
            predicted = warp.inverse(reduced.modes.values(left_out))[0]
            errors[inputs, warp] = _error(predicted, Y)
    return min(errors, key=errors.__getitem__)


def _parts(name: str, levels: Sequence[Level], inputs: InputWarp, policy: Corrective) -> Iterator[_Part]:
    table, C, _ = levels[-1]
    first, error, leading = 0, 0.0, int(np.ceil(settings.LEADING_MODES * np.sqrt(policy.effort)))
    X, groups, recipes = table.X, table.groups, _recipes(inputs, *table.X.shape)
    while not first or _energy(C[:, first:]) > settings.NEGLIGIBLE_MODES * error:
        policy.jobs.subject = f"{name} (mode {first + 1})"
        if first < leading:
            band = C[:, first : first + 1]
            fit = fit_levels([level.output(first) for level in levels], policy, screen=False)[-1].fit
            part = _Part(fit.model, fit.predicted[:, None], fit.deviations**2)
        else:
            band = C[:, first : settings.BAND_GROWTH * first]
            work = [partial(_band, recipe, X, band, groups) for recipe in recipes]
            tried = zip(policy.jobs.run("trying dictionaries", work), recipes, strict=True)
            part, recipe = min(tried, key=lambda pair: pair[0].error(band))
            if part.error(band) > settings.UNPREDICTABLE * _energy(band):
                return
            if settings.FOLDS <= groups.count < settings.FLATTERED_ROWS and len(X) <= settings.FEW_ROWS:
                part = _cross_validated(part, recipe, X, band, groups)
        yield part
        first, error = first + band.shape[1], error + part.error(band)


def _recipes(inputs: InputWarp, n_rows: int, n_inputs: int) -> list[Centred]:
    family: Family = "rotated" if affords_rotation(n_inputs, 3 * n_rows) else "radial"
    centred = partial(
        Centred, View(inputs), tolerance=settings.VIEW_TOLERANCE, likelihood=Gaussian(floor=settings.BAND_NOISE)
    )
    cheap = affords_factors(n_inputs, min(n_rows, settings.FEW_ROWS), min(n_rows, settings.BAND_CENTRES))
    return [centred(family, "matern52"), centred(family, "gaussian"), *[centred("factor", "gaussian")] * cheap]


def _band(recipe: Centred, X: np.ndarray, C: np.ndarray, groups: Groups) -> _Part:
    tuned = len(X) if len(X) <= settings.FEW_ROWS else settings.SCREENING_ROWS
    band, centres = recipe.fit_shared(X[:tuned], C[:tuned])[0], min(len(X), settings.BAND_CENTRES)
    if centres > tuned:
        band = _recentred(band, X[:centres], C[:centres])
    misses, variances = without_rows(band.posterior.whitener, band.weights, slice(None), groups[:centres])
    predicted = np.vstack([C[:centres] - misses, band.predict(others := X[centres : settings.SCORED_ROWS])])
    return _Part(band, predicted, np.append(variances, band.spread(others) ** 2) * np.square(band.scatter).sum())


def _cross_validated(part: _Part, recipe: Centred, X: np.ndarray, C: np.ndarray, groups: Groups) -> _Part:
    """The band, with predictions from atoms that were tuned without the row; see `validation`."""
    predicted = np.empty(C.shape)
    for scored, held in groups.folds(settings.FOLDS):
        band = _recentred(recipe.fit_shared(np.delete(X, held, axis=0), np.delete(C, held, axis=0))[0], X, C)
        predicted[scored] = (C - without_rows(band.posterior.whitener, band.weights, slice(None), groups)[0])[scored]
    return part._replace(predicted=predicted)


def _recentred(band: SharedExpansion, X: np.ndarray, C: np.ndarray) -> SharedExpansion:
    """The same atoms, centred on more rows than they were tuned on."""
    Z = band.inputs.forward(X)
    kernel = tuple(recentred(atoms, Z) for atoms in band.posterior.kernel)
    K = np.sum([atoms.values(Z) for atoms in kernel], axis=0)
    K.flat[:: len(K) + 1] += band.posterior.noise + JITTER * K.trace()
    whitener = solve_triangular(cholesky(K), np.eye(len(K)))
    posterior, whitened = replace(band.posterior, kernel=kernel, whitener=whitener), whitener.T @ C
    return SharedExpansion(band.inputs, whitener @ whitened, posterior, whitened / np.sqrt(len(C)))


def _scales(Y: np.ndarray) -> np.ndarray:
    """Each column's deviation, raised where the curve hardly varies. A jump in size may be a change of units."""
    sizes = np.maximum(Y.std(axis=0), settings.LEAST_VARIATION * np.abs(Y).max(axis=0)) + 1e-300
    stretches = np.split(sizes, 1 + np.flatnonzero(np.abs(np.diff(np.log(sizes))) > np.log(settings.UNIT_JUMP)))
    # A few columns that are all but zero, as at a step's start or a clamped edge, hold nothing but rounding.
    rounding = [settings.ROUNDING * sizes.max() * (len(part) < settings.CURVE_COLUMNS) for part in stretches]
    floors = np.maximum([settings.LEAST_SCALE * part.max() for part in stretches], rounding)
    return np.maximum(sizes, np.repeat(floors, list(map(len, stretches))))


def _error(predicted: np.ndarray, Y: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square((predicted - Y) / _scales(Y)))))


def _energy(C: np.ndarray) -> float:
    return float(np.square(C).sum() / len(C))
