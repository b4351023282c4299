"""The error to expect of a new design, and how far that figure can be trusted."""

import numpy as np

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.model.curve import Curve
from sbo.surrogate.model.stack import Stack

# The variance of the logarithm of a stated error that its groups' scatter does not show, times their number; and that
# which no number of them removes, without and with `unseen` designs. Set by `benchmarks/models/honesty.py`.
HIDDEN, FLOOR, UNSEEN_FLOOR = 2.0, 0.01, 0.1
# The least and most error between the levels of a grid, over that without a whole level.
BETWEEN_LEVELS = 0.15, 1.0
# The range in those deviations. Errors have a long tail that few rows seldom meet, so it reaches further up.
BELOW, ABOVE = 1.5, 2.2


def stated_error(model: Stack | Curve, errors: np.ndarray, deviations: np.ndarray, groups: Groups) -> np.ndarray:
    """The root mean square error, then the ends of its range, down the first axis. `errors` are of the leading rows.

    Where new designs lie nearer to the rows or further than held-out ones, the model's own doubt says by how much.
    """
    groups, floor = groups[: len(errors)], FLOOR
    error = groups.rms(errors)
    order = np.argsort(groups.own, kind="stable")
    squares = (np.square(errors / (error + 1e-300)).T * groups.weights).T[order]
    means = np.add.reduceat(squares, np.unique(groups.own[order], return_index=True)[1]) * groups.count / len(errors)
    if groups.unseen is not None:
        doubt = np.sqrt(np.mean(model.predict_with_std(groups.unseen)[1] ** 2, axis=0))
        ratio = doubt / (groups.rms(deviations) + 1e-300)
        error, floor = (
            error * (np.clip(ratio, *BETWEEN_LEVELS) if len(groups.labels) > 1 else np.maximum(ratio, 1)),
            UNSEEN_FLOOR,
        )
    spread = np.sqrt((means.var(axis=0) / 4 + HIDDEN) / groups.count + floor)
    return error * np.exp(np.multiply.outer([0, -BELOW, ABOVE], spread))
