"""Runs that no search made."""

import numpy as np

from sbo.core.description import Description, Output
from sbo.core.runs import Runs


def runs_of(space, X, Y, n_obj=1, pending=False, **description):
    """Y holds the objectives, and then the inequalities."""
    X, Y = np.array(X, float), np.array(Y, float)
    Y = Y[:, None] if Y.ndim == 1 else Y
    outputs = [Output(f"f{k}", "minimize") if k < n_obj else Output(f"g{k}", upper=0) for k in range(Y.shape[1])]
    return Runs.from_outputs(Description(space, tuple(outputs), **description), X, Y, pending)
