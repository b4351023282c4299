"""The band round an equality with zero, which has no size of its own to go by."""

from dataclasses import replace

import numpy as np

from sbo.core.description import EQUALITY_TOLERANCE, Description
from sbo.core.runs import Runs
from sbo.search import settings


def in_scale(runs: Runs) -> Description:
    """The description, with a narrower band for each such output that is small throughout, as one in farads is.

    A residual that the solver drives to zero is small too, and must keep its band. But it does not follow the design.
    """
    description, space = runs.description, runs.description.space
    unset = [i for i, o in enumerate(description.outputs) if o.is_equality and not (o.upper or o.tolerance)]
    if not unset or len(rows := np.flatnonzero(runs.succeeded)[: settings.FIRST_RUNS + 2 * len(space.free)]) < 2:
        return description
    outputs, terms = list(description.outputs), np.column_stack([np.ones(len(rows)), space.to_unit(runs.X[rows])])
    for index in unset:
        y = runs.outputs[rows, index]
        weights, _, rank, _ = np.linalg.lstsq(terms, y)
        unexplained = np.square(y - terms @ weights).sum() / max(len(y) - rank, 1)
        follows = len(y) > rank + 1 and unexplained < settings.UNEXPLAINED_EQUALITY * y.var()
        if follows and np.abs(y).max() < settings.SMALL_EQUALITY:
            outputs[index] = replace(outputs[index], tolerance=EQUALITY_TOLERANCE * float(np.abs(y).max()))
    return description if tuple(outputs) == description.outputs else replace(description, outputs=tuple(outputs))
