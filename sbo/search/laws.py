"""Find the outputs that a polynomial or a power law gives exactly, everywhere, as engineering formulas often are."""

from collections.abc import Iterator
from functools import lru_cache
from math import comb

import numpy as np

from sbo.search.geometry import features, thinned
from sbo.search.records import Records
from sbo.surrogate.expansion import Expansion
from sbo.surrogate.kernel import Fit
from sbo.surrogate.sparse import HIGHEST_DEGREE, SPARE_ROWS, fit_sparse
from sbo.surrogate.warps import InputWarp, likely_warps

# Rows closer than this would confirm any smooth model.
SEPARATION = 0.002
MOST_SPARSE_ROWS, MOST_ROWS = 100, 260
# A law is sought in each of these numbers of leading rows, then in all. So one that was found stays found.
MILESTONES = (6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100)
TOLERANCE = 1e-8


def find_laws(records: Records) -> list[Expansion | None]:
    """For each output, a model that matches every run and predicts the runs that it leaves out, or None."""
    usable = np.flatnonzero(records.usable)
    spread = thinned(records.P[usable], np.arange(len(usable)), SEPARATION, MOST_ROWS)
    X = features(records.space, records.U[usable])
    sizes = [size for size in MILESTONES if size < len(spread)] + [len(spread)] * (len(spread) > 3)
    inputs = [X[spread[:size]].tobytes() for size in sizes]

    def law(column: int) -> Expansion | None:
        y = records.Y[usable, column]
        for size, leading in zip(sizes, inputs, strict=True):
            found = _law(leading, y[spread[:size]].tobytes(), column >= records.n_obj)
            if found and (np.abs(found.predict(X) - y) <= _tolerance(y)).all():
                return found
        return None

    return [law(column) for column in range(records.Y.shape[1])]


def _tolerance(y: np.ndarray) -> np.ndarray:
    deviations = np.abs(y - np.median(y))
    return TOLERANCE * (deviations + np.median(deviations[: MILESTONES[2]]) + 1e-4 * deviations.max())


# The arrays come as bytes, so that the next proposal need not repeat the search on the same rows.
@lru_cache(maxsize=2048)
def _law(inputs: bytes, outputs: bytes, constraint: bool) -> Expansion | None:
    y = np.frombuffer(outputs)
    fits = _attempts(np.frombuffer(inputs).reshape(len(y), -1), y, constraint)
    return next((fit.expansion for fit in fits if (np.abs(fit.residuals) <= 100 * _tolerance(y)).all()), None)


def _attempts(X: np.ndarray, y: np.ndarray, constraint: bool) -> Iterator[Fit]:
    (n, d), plain, logged = X.shape, InputWarp.fit(X), InputWarp.fit(X, log=True)
    yield fit_sparse(X, y, plain, degree=1)
    powers = [warp for warp in likely_warps(y, constraint) if warp.kind == "log" and abs(warp.width) == 1]
    if powers and logged.floor.any():
        yield fit_sparse(X, y, logged, powers, degree=1)
    if n <= MOST_SPARSE_ROWS:
        yield fit_sparse(X, y, plain)
    degree = sum(comb(d + degree, d) + SPARE_ROWS <= n for degree in range(1, HIGHEST_DEGREE + 1))
    if degree > 1:
        yield fit_sparse(X, y, plain, degree=degree)
