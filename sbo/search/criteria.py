"""What a step wants of the predicted objectives: a low value, or a gain in hypervolume."""

import moocore
import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from sbo.search import settings
from sbo.search.gain import Frontier


class Minimum:
    """The criterion for one objective, and for the first of several until a run is feasible."""

    def cost(self, F: np.ndarray) -> np.ndarray:
        return F[:, 0]

    def to_beat(self, at_focus: np.ndarray) -> float:
        """The cost of standing still, given the objectives that are predicted at the focus."""
        return float(at_focus[0])


class Hypervolume:
    """The criterion for several objectives, with the volume written as an integral over rays from the reference point.

    A point reaches min((reference − f) / w) along the ray w, and the dominated volume is proportional to the mean over
    rays of the longest reach to the power m. A dominated point costs its least shortfall, which leads it to the front.
    """

    def __init__(self, F: np.ndarray, everything: np.ndarray, far: bool, random: np.random.Generator) -> None:
        m, front = F.shape[1], F[moocore.is_nondominated(F)]
        fallback = np.where(np.ptp(everything, axis=0) > 0, np.ptp(everything, axis=0), 1)
        scaled = front / np.maximum(np.ptp(front, axis=0), 1e-3 * fallback)
        proper = front[moocore.is_nondominated(scaled + settings.LEAST_TRADE_OFF * scaled.sum(axis=1, keepdims=True))]
        span = np.ptp(proper, axis=0)
        self.span = np.where(span > 1e-6 * fallback, span, 0.1 * fallback)
        self.reference = proper.max(axis=0) + (settings.REFERENCE_MARGIN + 1 / len(proper)) * self.span
        self.far = far
        if far:
            first, third, worst = np.quantile(everything, [0.25, 0.75, 1], axis=0)
            self.reference = np.maximum(self.reference, np.minimum(worst, third + 3 * (third - first)))
            self.span = self.reference - front.min(axis=0)
        if m == 2:
            angles = (np.arange(settings.RAYS) + random.uniform(0.01, 0.99)) / settings.RAYS * np.pi / 2
            self.rays = np.column_stack([np.cos(angles), np.sin(angles)])
        else:
            rays = ndtri(0.5 + 0.5 * qmc.Sobol(m, rng=random).random(settings.RAYS).clip(1e-6, 1 - 1e-6))
            self.rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        self.reached = np.maximum(self._reach(front).max(axis=0), 0)

    @property
    def frontier(self) -> Frontier:
        steps = self.rays * self.span
        return Frontier(self.reference - self.reached[:, None] * steps, steps, self.reached)

    def _reach(self, F: np.ndarray) -> np.ndarray:
        room = (self.reference - F) / self.span
        reach = room[:, :1] / self.rays[:, 0]
        for objective in range(1, F.shape[1]):
            np.minimum(reach, room[:, [objective]] / self.rays[:, objective], out=reach)
        return reach

    def cost(self, F: np.ndarray) -> np.ndarray:
        reach, m = self._reach(F), F.shape[1]
        shortfall = (self.reached - reach).min(axis=1)
        ahead = shortfall < 0
        shortfall[ahead] = -(np.maximum(reach[ahead], self.reached) ** m - self.reached**m).mean(axis=1)
        return shortfall

    def to_beat(self, at_focus: np.ndarray) -> float:
        return 0.0
