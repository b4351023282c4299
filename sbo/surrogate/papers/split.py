"""Validation rows spread evenly among the training rows: Algorithm 2 of Belyaev and Burnaev.

A regression tree cuts the rows into leaves of 8 to 15. In each leaf a fifth of the rows, rounded up, is held out,
chosen by full search to minimize the paper's criterion (3):

    U = mean of 1/|zᵢ − zⱼ| over pairs on the same side − the same mean over pairs on opposite sides
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from math import ceil

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.tree import DecisionTreeRegressor

SMALLEST_LEAF = 8
HELD_OUT = 0.2


def tree_split(Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Mark the validation rows, given inputs `Z` (n, d) scaled to [−1, 1] and outputs `Y` (n, m).

    Repeats of a point count once and stay on one side. Criterion (3) is infinite for them, and in the limit it would
    part them, so that the model would be validated on its own training rows.
    """
    points, owner = _distinct(Z)
    means = np.column_stack([np.bincount(owner, y) / np.bincount(owner) for y in Y.T])
    held = np.zeros(len(points), dtype=bool)
    if len(points) * HELD_OUT >= 1:
        for leaf in leaves(points, means):
            held[leaf] = most_uniform(points[leaf])
    return held[owner]


def random_split(rows: int, rng: np.random.Generator) -> np.ndarray:
    """Mark a random fifth of the rows, as the paper's baseline does."""
    return rng.permutation(rows) < int(HELD_OUT * rows)


def folds(Z: np.ndarray, count: int) -> np.ndarray:
    """The fold of each row for cross-validation: always the same, and one fold for all repeats of a point."""
    points, owner = _distinct(Z)
    return np.random.default_rng(0).permutation(len(points))[owner] % count


def _distinct(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points, and the number of each row's point."""
    points, owner = np.unique(Z.round(9), axis=0, return_inverse=True)
    return points, owner.ravel()


def leaves(Z: np.ndarray, Y: np.ndarray) -> Iterator[np.ndarray]:
    """The row numbers in each leaf of the regression tree."""
    label = DecisionTreeRegressor(min_samples_leaf=SMALLEST_LEAF, random_state=0).fit(Z, Y).apply(Z)
    order = np.argsort(label, kind="stable")
    for leaf in np.split(order, np.flatnonzero(np.diff(label[order])) + 1):
        yield from _halved(Z, leaf)


def _halved(Z: np.ndarray, leaf: np.ndarray) -> Iterator[np.ndarray]:
    """Ties and constant outputs leave the tree with large leaves: cut those across their widest input."""
    if len(leaf) < 2 * SMALLEST_LEAF:
        yield leaf
        return
    along = Z[leaf, np.ptp(Z[leaf], axis=0).argmax()]
    for half in np.array_split(leaf[np.argsort(along, kind="stable")], 2):
        yield from _halved(Z, half)


def most_uniform(points: np.ndarray) -> np.ndarray:
    """Mark the held-out points of one leaf. With their number fixed, U falls as the sum over opposite pairs grows."""
    choices = _choices(len(points))
    across = ((choices @ squareform(1 / pdist(points))) * ~choices).sum(axis=1)
    return choices[across.argmax()]


@cache
def _choices(size: int) -> np.ndarray:
    """Every way to hold out a fifth of `size` points, as rows of flags."""
    chosen = np.array(list(combinations(range(size), ceil(HELD_OUT * size))))
    return (chosen[:, :, None] == np.arange(size)).any(axis=1)
