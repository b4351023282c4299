"""How a table was laid out, and so what a new design would lack. It depends on the inputs alone.

A row is easy to predict from the same design at the next load, from its replicate, or from the step before it.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import qmc

from sbo.surrogate.fit.groups import Groups

# A column repeats if this share of its values do. Another is tied to it if it agrees in so many of those pairs.
REPEATING, TIED = 0.4, 0.8
# Beside variables that range freely, fewer sets of tied values than this are options, such as materials.
LEAST_DESIGNS = 5
# Fewer designs than this are no fair sample of their ranges: they seldom touch the corner where the error lies.
SAMPLE_DESIGNS = 20
# In a study of one variable at a time, most columns have their baseline in at least this share of the rows.
BASELINE = 0.45
# Clusters are half as wide as the gap that WIDE_SHARE of the rows, and at least WIDE_GAPS, keep from the rest. They
# count if they leave at most CLUSTERED of the rows apart. Finding them costs rows².
WIDE_SHARE, WIDE_GAPS, CLUSTERED, MOST_CLUSTERED_ROWS = 0.04, 4, 0.7, 2000
UNSEEN = 256
# Holding out a line hides less than a new design does, which moves several variables; holding out a level hides far
# more. Set by `benchmarks/models/honesty.py`.
LINE_CAUTION, GRID_CAUTION = 1.5, 0.5
# Values that agree to so many digits of their range are one.
DIGITS = 7
# Levels lie at least this share of an even spacing apart.
SAME_LEVEL = 0.05


def find_groups(X: np.ndarray) -> Groups:
    """Rows of X (n, d), in a random order."""
    U = np.round((X - X.min(axis=0)) / (np.ptp(X, axis=0) + 1e-300), DIGITS)
    levels = np.array([_levels(column) for column in U.T])
    # A new design has new values, but for flags and options.
    real = levels.max(axis=1) > 1
    designs = np.unique(U, axis=0, return_inverse=True)[1].ravel()
    grid = _grid(X, levels, real)
    layouts = (
        _sweep(X, levels, real, 3 if grid else LEAST_DESIGNS),
        _one_at_a_time(X, levels, real),
        grid,
        _clusters(X, U, real),
    )
    return next((found for found in layouts if found and found.count > 2), None) or Groups.of(designs)


def _levels(column: np.ndarray) -> np.ndarray:
    """The rank of each value. Those that lie far closer than by chance, as measured settings do, share one."""
    values, ranks = np.unique(column, return_inverse=True)
    return np.append(0, np.cumsum(np.diff(values) > SAME_LEVEL / len(column)))[ranks]


def _sweep(X: np.ndarray, levels: np.ndarray, real: np.ndarray, least: int) -> Groups | None:
    """Designs of several variables, each run under several conditions or several times."""
    counts, n = levels.max(axis=1) + 1, levels.shape[1]
    chance = np.array([np.square(np.bincount(column) / n).sum() for column in levels])
    for column in np.argsort(counts, kind="stable"):
        repeating = (np.bincount(levels[column]) > 1).mean() >= REPEATING
        if repeating and counts[column] >= least and chance[column] < 1.5 / least:
            ordered = levels[:, np.argsort(levels[column], kind="stable")]
            alike = np.diff(ordered, axis=1) == 0
            tied = alike[:, alike[column]].mean(axis=1) - chance >= TIED * (1 - chance)
            if (tied & (counts > 1)).sum() > 1:
                return Groups.of(levels[column], _anywhere(X, real) if counts[column] < SAMPLE_DESIGNS else None)
    return None


def _one_at_a_time(X: np.ndarray, levels: np.ndarray, real: np.ndarray) -> Groups | None:
    """Lines through a baseline, which show nothing of how the variables act together."""
    moved = np.array([column != np.bincount(column).argmax() for column in levels[real]]).reshape(-1, len(X))
    if (moved.mean(axis=1) <= 1 - BASELINE).sum() < max(2, 0.75 * real.sum()):
        return None
    return Groups.of(np.unique(moved.T, axis=0, return_inverse=True)[1].ravel(), _anywhere(X, real), LINE_CAUTION)


def _grid(X: np.ndarray, levels: np.ndarray, real: np.ndarray) -> Groups | None:
    """Few levels of every variable. A row is predicted without an inner level of its own; a corner does not count."""
    axes, tops = levels[real], levels[real].max(axis=1, keepdims=True)
    if not len(axes) or (3 * (tops + 1) > len(X)).any():
        return None
    random, unseen = np.random.default_rng(0), np.resize(X, (UNSEEN, X.shape[1]))
    for column in np.flatnonzero(real):
        values = X[np.unique(levels[column], return_index=True)[1], column]
        places = np.resize(levels[column], UNSEEN) + random.uniform(-0.5, 0.5, UNSEEN)
        inside = len(values) - 1 - np.abs(len(values) - 1 - np.abs(places))
        unseen[:, column] = np.interp(inside, np.arange(len(values)), values)
    inner = (axes > 0) & (axes < tops)
    judging = (inner + random.random(axes.shape)).argmax(axis=0)
    return Groups(axes + np.cumsum(tops + 1, axis=0) - tops - 1, judging, unseen, GRID_CAUTION, inner.any(axis=0))


def _clusters(X: np.ndarray, U: np.ndarray, real: np.ndarray) -> Groups | None:
    """Rows that crowd together, as an optimizer's do."""
    if not 3 * WIDE_GAPS <= len(U) <= MOST_CLUSTERED_ROWS or not real.any():
        return None
    # A variable that spans decades crowds its rows at one end, unless it is measured by its logarithm.
    logs = np.log(np.where(X.min(axis=0) > 0, X, 1))
    logs = (logs - logs.min(axis=0)) / (np.ptp(logs, axis=0) + 1e-300)
    U = np.where(np.ptp(np.quantile(logs, [0.25, 0.75], axis=0), axis=0) > 2 * U.std(axis=0), logs, U)[:, real]
    width = linkage(U, "single")[-max(WIDE_GAPS, int(WIDE_SHARE * len(U))), 2] / 2
    labels = fcluster(linkage(U, "average"), width, "distance")
    return Groups.of(labels, _anywhere(X, real)) if labels.max() <= CLUSTERED * len(U) else None


def _anywhere(X: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Designs spread evenly over the ranges of the rows, with the flags and options of some of those."""
    even = X.min(axis=0) + np.ptp(X, axis=0) * qmc.LatinHypercube(X.shape[1], rng=0).random(UNSEEN)
    return np.where(real, even, np.resize(X, even.shape))
