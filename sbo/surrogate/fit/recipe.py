"""What every way of tuning a dictionary takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.warps import InputWarp, OutputWarp


@dataclass(frozen=True, eq=False)
class View:
    """The units in which a dictionary sees the rows. Of several output `warps`, a fit takes the likeliest."""

    inputs: InputWarp
    warps: Sequence[OutputWarp] = (OutputWarp(),)


@dataclass(frozen=True, eq=False)
class Fit:
    """A tuned expansion, y less its leave-one-out predictions, and the log density of y, less the cost of tuning."""

    expansion: Expansion
    residuals: np.ndarray
    evidence: float


class Recipe(Protocol):
    """A dictionary with all of its settings. The same rows always give the same fit."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Fit: ...


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
