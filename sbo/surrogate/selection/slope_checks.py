"""The wrong slopes of a table, which are mended before its model is chosen."""

from dataclasses import replace

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View, rms
from sbo.surrogate.fit.slope_faults import MOST_FAULTS, SlopeFault, slope_faults, slope_misfit
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.warps import likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations
from sbo.surrogate.selection.stacking import Stacked


def checked_slopes(observations: Observations, rows: np.ndarray) -> tuple[Observations, list[SlopeFault]]:
    """The observations with their slopes mended, and the faults.

    A sample of the `rows` shows what is wrong with the solver. Rows that its model misses by far then join it.
    """
    assert observations.slopes is not None
    rows = rows[np.argsort(np.isnan(observations.slopes[rows]).all(axis=1), kind="stable")]
    if (sample := _sample(observations, rows)).size == len(sample.y) or not np.ptp(sample.y):
        return observations, []
    view = View(observations.scalings.plain, likely_warps(observations.y[rows]))
    recipe = Centred(view, tolerance=settings.SLOPED_TOLERANCE)
    observations, faults = _mended(observations, rows, recipe)
    if (sample := _sample(observations, rows)).slopes is None or sample.size == observations.only(rows).size:
        return observations, faults
    model = sample.job(recipe)().expansion
    checked = np.isin(rows, rows[: len(sample.y)][np.isfinite(sample.slopes).any(axis=1)])
    if len(odd := rows[~checked][_missed(model, observations.only(rows[~checked]))]):
        observations, more = _mended(observations, np.append(odd, rows[~np.isin(rows, odd)]), recipe, len(odd))
        faults += more
    return observations, faults


def slope_noise(observations: Observations, fit: Stacked) -> float:
    """By what share the model misses the slopes, if it predicts the values too well to be the one at fault."""
    rows, y = observations.head(settings.SCREENING_ROWS), observations.y
    if rows.slopes is None or not np.ptp(y):
        return 0.0
    misfit = slope_misfit(fit.model.expansions[fit.model.weights.argmax()], rows.X, rows.slopes)
    return misfit if misfit > rms(fit.predicted - y[: len(fit.predicted)]) / y.std() else 0.0


def _sample(observations: Observations, rows: np.ndarray, further: int = 0) -> Observations:
    d = observations.X.shape[1]
    count = np.clip(settings.LEAST_CHECKED_ROWS * d, settings.CHECKED_SLOPES, settings.MOST_CHECKED_SLOPES)
    return observations.only(rows[: settings.CHECKED_ROWS]).thinned(min(count + further * d, 2 * count))


def _mended(
    observations: Observations, rows: np.ndarray, recipe: Centred, further: int = 0
) -> tuple[Observations, list[SlopeFault]]:
    """With `further` rows that were picked for their misses, the sample speaks for single rows alone."""
    sample, slopes = _sample(observations, rows, further), observations.slopes
    assert slopes is not None and sample.slopes is not None
    faults = slope_faults(recipe, sample.X, sample.y, sample.slopes)[1]
    faults = [
        f if f.row is None else f._replace(row=int(rows[f.row])) for f in faults if f.row is not None or not further
    ]
    for fault in faults:
        slopes = fault.mended(slopes)
    return replace(observations, slopes=slopes if np.isfinite(slopes).any() else None), faults


def _missed(model: Expansion, rows: Observations) -> np.ndarray:
    """The few rows whose slopes the model misses by most of their size, and by far more than it does others'."""
    if rows.slopes is None or not (given := np.isfinite(rows.slopes)).any():
        return np.arange(0)
    found = np.vstack([model.gradient(block) for block in np.array_split(rows.X, 1 + len(rows.y) // 1000)])
    parts = (
        np.where(given, part / model.inputs.slope(rows.X), 0) for part in (rows.slopes, found, rows.slopes - found)
    )
    own, expected, misses = (np.linalg.norm(part, axis=1) for part in parts)
    usual = settings.ODD_MISS * np.median(misses[given.any(axis=1)])
    odd = np.flatnonzero((misses > usual) & (misses > settings.ODD_SHARE * np.maximum(own, expected)))
    return odd[np.argsort(-misses[odd])[:MOST_FAULTS]]
