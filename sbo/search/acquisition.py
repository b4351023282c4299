"""The cheap problem that stands in for the expensive one during one step."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sbo.history import EQUALITY_TOLERANCE
from sbo.search.geometry import places
from sbo.search.models import Models

# The violation of a design that breaks a cheap constraint, and so can never be proposed.
FORBIDDEN = 1e9


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Objectives at mean − `optimism`·std, and constraints with `caution`·std to spare.

    `pending` holds the places of designs whose results are still to come, and `columns` the outputs that matter.
    """

    models: Models
    optimism: float
    caution: float
    pending: np.ndarray
    columns: np.ndarray

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the optimistic objectives, and the constraints without their margins."""
        records, Y = self.models.records, self.models.mean(U, self.columns)
        F = Y[:, : records.n_obj]
        if self.optimism:
            std = self.models.std(U, np.arange(records.n_obj))[:, : records.n_obj]
            F = F - self.optimism * std * self._unanswered(U)
        return F, records.constraints(Y)

    def _unanswered(self, U: np.ndarray) -> np.ndarray | float:
        """The share of the uncertainty that will be left when the pending runs are in. A heuristic."""
        if not len(self.pending):
            return 1.0
        P = places(self.models.space, U)
        pending = cdist(P, self.pending, "sqeuclidean").min(axis=1)
        known = cdist(P, self.models.records.P[self.models.region.rows], "sqeuclidean").min(axis=1)
        return np.sqrt(pending / (pending + known + 1e-300))[:, None]

    def margins(self, U: np.ndarray) -> np.ndarray:
        records = self.models.records
        # Even an exact model needs a margin, since pymoo forgives no rounding error.
        S = self.caution * self.models.std(U, self.columns[records.n_obj :]) + 1e-10 * records.scales
        G, H = S[:, records.is_inequality], S[:, records.n_obj + records.n_ieq :]
        H = np.minimum(H + 0.01 * EQUALITY_TOLERANCE, 0.9 * EQUALITY_TOLERANCE)
        return np.hstack([G, H, H])

    def violation(self, U: np.ndarray, C: np.ndarray) -> np.ndarray:
        """Half of each margin is enough here, so that a polished point that sits on the whole of it passes."""
        records, margins = self.models.records, self.margins(U)
        violation = records.violation(C + margins - 0.5 * np.abs(margins))
        violation += np.maximum(self.models.risk(U) - 1e-3, 0).sum(axis=1)
        if records.task.cheap:
            violation[~records.task.cheap.hold(records.space.from_unit(U))] = FORBIDDEN
        return violation
