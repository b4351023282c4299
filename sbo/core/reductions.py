"""Many values made one, along the last axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

REDUCTIONS: dict[str, Callable[[np.ndarray], Any]] = {
    "first": lambda values: values[..., 0],
    "last": lambda values: values[..., -1],
    "min": partial(np.min, axis=-1),
    "max": partial(np.max, axis=-1),
    "absmax": lambda values: np.abs(values).max(axis=-1),
    "mean": partial(np.mean, axis=-1),
    "sum": partial(np.sum, axis=-1),
}
# These have a kink where another value takes the lead, so the values are easier to model than the result.
KINKED = ("min", "max", "absmax")
