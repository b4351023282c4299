"""Find the outputs that a polynomial or a power law gives exactly, everywhere, as engineering formulas often are."""

from collections.abc import Iterator

import numpy as np

from sbo.search.geometry import features, thinned
from sbo.search.records import Records
from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import Fit
from sbo.surrogate.sparse import fit_sparse
from sbo.surrogate.warps import InputWarp, likely_warps

# Rows closer than this would confirm any smooth model.
SEPARATION = 0.002
LEAST_ROWS, MOST_ROWS = 4, 100
TOLERANCE = 1e-8


def find_laws(records: Records) -> list[Expansion | None]:
    """For each output, a model that matches every run and predicts the runs that it leaves out, or None."""
    usable = np.flatnonzero(records.usable)
    spread = thinned(records.P[usable], np.arange(len(usable)), SEPARATION, MOST_ROWS)
    if len(spread) < LEAST_ROWS:
        return [None] * records.Y.shape[1]
    X = features(records.space, records.U[usable])
    plain, logged = InputWarp.fit(X[spread]), InputWarp.fit(X[spread], log=True)

    def attempts(y: np.ndarray, constraint: bool) -> Iterator[Fit]:
        yield fit_sparse(X[spread], y, plain, linear=True)
        powers = [warp for warp in likely_warps(y, constraint) if warp.kind == "log" and abs(warp.width) == 1]
        if powers and logged.floor.any():
            yield fit_sparse(X[spread], y, logged, powers, linear=True)
        yield fit_sparse(X[spread], y, plain)

    def law(column: int) -> Expansion | None:
        y = records.Y[usable, column]
        tolerance = TOLERANCE * np.minimum(np.abs(y - np.median(y)) + records.scales[column], np.ptp(y))
        for fit in attempts(y[spread], column >= records.n_obj):
            predicts = (np.abs(fit.residuals) <= 100 * tolerance[spread]).all()
            if predicts and (np.abs(fit.expansion.predict(X) - y) <= tolerance).all():
                return fit.expansion
        return None

    return [law(column) for column in range(records.Y.shape[1])]
