"""The wrong slopes of a table, which are mended before its model is chosen."""

from dataclasses import replace

import numpy as np

from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.recipe import View, rms
from sbo.surrogate.fit.slope_faults import MOST_FAULTS, SlopeFault, mended, slope_faults, slope_misfit
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.stack import Stack
from sbo.surrogate.model.warps import likely_warps
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations
from sbo.surrogate.selection.stacking import Stacked


def checked_slopes(observations: Observations, rows: np.ndarray) -> tuple[Observations, list[SlopeFault]]:
    """The observations with their slopes mended, and the faults.

    A sample of the `rows` shows what is wrong with the solver. Rows that its model misses by far then join it.
    If the last fault `is_total`, the slopes are still there, since held-out rows can judge that better.
    """
    observations = _with(observations, faults := _plain_faults(observations, rows))
    if observations.slopes is None:
        return observations, faults
    rows = rows[np.argsort(np.isnan(observations.slopes[rows]).all(axis=1), kind="stable")]
    if (sample := _sample(observations, rows)).size == len(sample.y) or not np.ptp(sample.y):
        return observations, faults
    view = View(observations.scalings.plain, likely_warps(observations.y[rows]))
    recipe = Centred(view, tolerance=settings.SLOPED_TOLERANCE)
    found = _faults(recipe, sample, rows)
    if any(map(is_total, found)):
        return observations, [*faults, SlopeFault(np.nan)]
    observations, faults = _with(observations, found), faults + found
    if (sample := _sample(observations, rows)).slopes is None or sample.size == observations.only(rows).size:
        return observations, faults
    model = sample.job(recipe)().expansion
    checked = np.isin(rows, rows[: len(sample.y)][np.isfinite(sample.slopes).any(axis=1)])
    if len(odd := rows[~checked][_missed(model, observations.only(rows[~checked]))]):
        rows = np.append(odd, rows[~np.isin(rows, odd)])
        # Rows that were picked for their misses do not speak for the solver.
        found = [one for one in _faults(recipe, _sample(observations, rows, len(odd)), rows) if one.row is not None]
        observations, faults = _with(observations, found), faults + found
    return observations, faults


def is_total(fault: SlopeFault) -> bool:
    return fault.kind == "dropped" and fault.row is None and fault.column is None


def sloped_share(model: Stack) -> float:
    return float(model.weights @ [one.n_slopes > 0 for one in model.expansions])


def slope_noise(observations: Observations, fit: Stacked) -> float:
    """By what share the model misses the slopes, if it predicts the values too well to be the one at fault."""
    rows, y = observations.head(settings.CHECKED_ROWS), observations.y
    if rows.slopes is None or not np.ptp(y):
        return 0.0
    misfit = float(fit.model.weights @ [slope_misfit(one, rows.X, rows.slopes) for one in fit.model.expansions])
    return (
        misfit if misfit > settings.NOISE_OVER_ERROR * rms(fit.predicted - y[: len(fit.predicted)]) / y.std() else 0.0
    )


def _sample(observations: Observations, rows: np.ndarray, further: int = 0) -> Observations:
    d = observations.X.shape[1]
    count = np.clip(settings.LEAST_CHECKED_ROWS * d, settings.CHECKED_SLOPES, settings.MOST_CHECKED_SLOPES)
    return observations.only(rows[: settings.CHECKED_ROWS]).thinned(min(count + further * d, 2 * count))


def _with(observations: Observations, faults: list[SlopeFault]) -> Observations:
    assert observations.slopes is not None
    slopes = mended(observations.slopes, *faults)
    return replace(observations, slopes=slopes if np.isfinite(slopes).any() else None)


def _faults(recipe: Centred, sample: Observations, rows: np.ndarray) -> list[SlopeFault]:
    """A single row's slopes are left out, never mended: it may have been right, and across a corner from the rest."""
    assert sample.slopes is not None
    faults = slope_faults(recipe, sample.X, sample.y, sample.slopes)[1]
    single = sorted({int(rows[one.row]) for one in faults if one.row is not None})
    # Many such rows are a feature of the response.
    if len(single) > settings.MOST_ODD * np.isfinite(sample.slopes).any(axis=1).sum():
        single = []
    return [one for one in faults if one.row is None] + [SlopeFault(np.nan, row=row) for row in single]


def _plain_faults(observations: Observations, rows: np.ndarray) -> list[SlopeFault]:
    """Those that would mislead the model that looks for the others: zeros that stand for gaps, and absurd sizes."""
    assert observations.slopes is not None
    rows = rows[np.isfinite(observations.slopes[rows]).any(axis=1)]
    y, slopes = observations.y[rows], np.nan_to_num(observations.slopes[rows])
    if len(rows) < 2 or not (span := np.ptp(observations.y)):
        return []
    sizes = np.linalg.norm(slopes * np.ptp(observations.X, axis=0), axis=1)
    given = np.isfinite(observations.slopes[rows]).sum(axis=1)
    # Rows on a plateau share their value.
    _, levels, counts = np.unique(y, return_inverse=True, return_counts=True)
    flat = ~slopes.any(axis=1) & (counts[levels] == 1) & (given > min(1, observations.X.shape[1] - 1))
    if not slopes.any() and flat.all():
        return [SlopeFault(np.nan)]
    # A steep row of a response that spans decades has a large value too.
    absurd = sizes > settings.ABSURD_SLOPE * span
    for measure in (sizes, sizes / (np.abs(y - np.median(y)) + np.median(np.abs(y - np.median(y))) + 1e-300)):
        absurd &= measure > settings.ABSURD_SLOPE * np.quantile(measure, 0.75)
    return [SlopeFault(np.nan, row=int(row)) for row in rows[absurd | (flat & (flat.sum() > 1))]]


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
