"""The error to expect of a new design, and how far that figure can be trusted."""

import numpy as np

from sbo.surrogate.encoding import at_ends
from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.model.curve import Curve
from sbo.surrogate.model.stack import Stack

# The variance of the logarithm of a stated error that its groups' scatter does not show, times the root of their
# number; and what `unseen` designs add to it. Set by `benchmarks/models/honesty.py`.
HIDDEN, UNSEEN = 0.6, 0.1
# The least and most error between the levels of a grid, and anywhere in the ranges, over the held-out error.
BETWEEN_LEVELS, ELSEWHERE = (0.15, 1.0), (1.0, 100.0)
# The range in those deviations. Errors have a long tail that few rows seldom meet, so it reaches further up.
BELOW, ABOVE = 1.5, 2.5
# The error between the only two values of an input, over the output's deviation; a guess, since no row can tell.
BETWEEN_TWO = 0.3
# Fewer designs than this cannot test a model.
LEAST_TESTED = 4


def unknowable(X: np.ndarray, groups: Groups) -> np.ndarray:
    """The error that no held-out row can show, over the output's deviation; then the ends of its range.

    That is so of a factorial at two levels, unless all of its inputs are flags.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    factorial = at_ends(X, low, high).all() and ((low < high) & ((low != 0) | (high != 1))).any()
    return (1 if groups.count < LEAST_TESTED else BETWEEN_TWO * factorial) * np.array([1, 0, 2])


def stated_error(
    model: Stack | Curve, errors: np.ndarray, deviations: np.ndarray, groups: Groups, least: float = 0.0
) -> np.ndarray:
    """The root mean square error, then the ends of its range, down the first axis. `errors` are of the leading rows.

    Where new designs lie nearer to the rows or further than held-out ones, the model's own doubt says by how much.
    """
    groups = groups[: len(errors)]
    error = groups.rms(errors)
    order = np.argsort(groups.own, kind="stable")
    squares = (np.square(errors / (error + 1e-300)).T * groups.weights).T[order]
    means = np.add.reduceat(squares, np.unique(groups.own[order], return_index=True)[1]) * groups.count / len(errors)
    variance = means.var(axis=0) / (4 * groups.count) + HIDDEN / np.sqrt(groups.count)
    if groups.unseen is not None:
        doubt = np.sqrt(np.mean(model.predict_with_std(groups.unseen)[1] ** 2, axis=0))
        ratio = np.clip(
            doubt / (groups.rms(deviations) + 1e-300), *BETWEEN_LEVELS if len(groups.labels) > 1 else ELSEWHERE
        )
        error, variance = error * ratio * max(groups.caution, 1), variance + UNSEEN
    return np.maximum(error, least) * np.exp(np.multiply.outer([0, -BELOW, ABOVE], np.sqrt(variance)))
