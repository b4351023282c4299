"""How the rows scatter about the true response, as centred atoms are told it.

Row i has the noise variance σ² (ν sᵢ + floor), where the evidence tunes ν. A likelihood that is not Gaussian is
approximated by a series of Gaussian ones, each revised from the fit under the one before.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from sbo.surrogate.fit.recipe import Fit
from sbo.surrogate.fit.update import JITTER, LARGEST_WEIGHTS

# The prior mean of log ν for a solver that repeats itself, and for one that has been seen not to. Heuristic.
EXACT_LOG_NOISE, NOISY_LOG_NOISE = -9.0, -3.0
# That of the farthest row in a local fit, and the share of it that the nearest has.
LOCAL_LOG_NOISE, NEAREST_SHARE = -4.0, 1e-3


class Likelihood(Protocol):
    @property
    def log_noise(self) -> float:
        """The start, and the prior mean, of log ν."""

    @property
    def floor(self) -> float: ...

    def shares(self, n_rows: int) -> np.ndarray:
        """Each row's s."""

    def revised(self, fit: Fit) -> "Likelihood | None":
        """The likelihood to tune again with, or None if this fit stands."""


@dataclass(frozen=True)
class Gaussian:
    """The same noise in every row."""

    log_noise: float = EXACT_LOG_NOISE
    floor: float = 0.0

    def shares(self, n_rows: int) -> np.ndarray:
        return np.ones(n_rows)

    def revised(self, fit: Fit) -> Likelihood | None:
        return None


class BoundedGaussian(Gaussian):
    """Gaussian, with as much noise as keeps the weights small enough to export.

    That costs far less accuracy when the lengths are tuned with the noise than when it comes after.
    """

    def revised(self, fit: Fit) -> Likelihood | None:
        excess = float(np.linalg.norm(fit.expansion.terms[0].weights)) / LARGEST_WEIGHTS
        return Gaussian(self.log_noise, 10 * JITTER * excess**1.5) if excess > 2 else None


@dataclass(frozen=True, eq=False)
class Local(Gaussian):
    """Noise that grows with a row's distance from the place of interest, so that far rows bend the fit less there."""

    log_noise: float = LOCAL_LOG_NOISE
    distances: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def shares(self, n_rows: int) -> np.ndarray:
        return NEAREST_SHARE + (self.distances / (self.distances.max() or 1)) ** 4
