"""The runs' gradients as the search uses them: by the models' inputs, and mended where they contradict the values."""

from functools import cached_property, lru_cache

import numpy as np

from sbo.search import settings
from sbo.search.geometry import separated
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.slope_faults import SlopeFault, mended, slope_faults
from sbo.surrogate.selection.quick import usual_centred, usual_warps
from sbo.surrogate.selection.selector import Observations, Scalings


class Gradients:
    """`slopes` (runs, goals, inputs) has NaN where there is none. `faults` lists what was mended, by goal."""

    def __init__(self, slopes: np.ndarray, faults: dict[int, tuple[SlopeFault, ...]] | None = None) -> None:
        self.slopes, self.faults = slopes, faults or {}

    def checked(self, X: np.ndarray, Y: np.ndarray, P: np.ndarray, n_obj: int) -> "Gradients":
        """A wrong sign or unit is the solver's, so what a sample of the runs shows is mended in all of them."""
        rows, slopes, faults = np.flatnonzero(self.given.any(axis=(1, 2))), self.slopes.copy(), {}
        # Runs that are very close differ by little more than rounding.
        rows = separated(P, rows[: _milestone(len(rows))], settings.LAW_SEPARATION, settings.LAW_ROWS)
        for column, own in self.affordable(rows := rows[::-1][: settings.CHECKED_ROWS]).items():
            arrays = X[rows], Y[rows, column], own
            if found := _faults(*(array.tobytes() for array in arrays), column >= n_obj):
                faults[column], slopes[:, column] = found, mended(slopes[:, column], *found)
        return Gradients(slopes, faults)

    @cached_property
    def given(self) -> np.ndarray:
        return np.isfinite(self.slopes)

    def affordable(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """By goal, the slopes of as many of the leading `rows` as a fit can afford, and NaN for the others."""
        if not self.slopes.size:
            return {}
        counts = self.given[rows].sum(axis=2)
        near = counts.cumsum(axis=0) <= settings.MOST_SLOPES
        near |= (counts > 0).cumsum(axis=0) <= settings.LEAST_SLOPED_ROWS
        slopes = np.where(near[:, :, None], self.slopes[rows], np.nan)
        return {int(column): slopes[:, column] for column in np.flatnonzero(counts.any(axis=0))}


def _milestone(count: int) -> int:
    """The largest number up to `count` at which the slopes are checked anew."""
    milestone = 0
    while (following := max(milestone + 1, int(milestone * settings.CHECK_GROWTH))) <= count:
        milestone = following
    return milestone


# The arrays come as bytes, so that the next proposal need not repeat the check on the same rows.
@lru_cache(maxsize=512)
def _faults(inputs: bytes, outputs: bytes, slopes: bytes, constraint: bool) -> tuple[SlopeFault, ...]:
    y = np.frombuffer(outputs)
    X, given = (np.frombuffer(part).reshape(len(y), -1) for part in (inputs, slopes))
    observations = Observations(X, y, Scalings.of(X), constraint)
    recipe = usual_centred(observations, View(observations.scalings.plain, usual_warps(observations)))
    # One row's slopes differ from the rest at every corner of a goal, so none is blamed alone.
    return tuple(slope_faults(recipe, X, y, given, rows=False)[1])
