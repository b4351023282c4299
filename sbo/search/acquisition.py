"""The cheap problem that stands in for the expensive one during one step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.search.geometry import Region, coordinates
from sbo.search.goals import Goals
from sbo.search.models import Models

# The violation of a design that breaks a cheap constraint, and so can never be proposed.
FORBIDDEN = 1e9


class Cuts(NamedTuple):
    """Planes that stand in for the `kinked` goals, as `Composite.tangent` gives them."""

    kinked: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Objectives at mean − `optimism`·std, and constraints with `caution`·std to spare.

    known    the coordinates of the runs that the models have seen
    pending  those of the designs whose results are still to come
    columns  the goals that matter
    """

    space: Space
    region: Region
    models: Models
    goals: Goals
    cheap: CheapConstraints | None
    optimism: float
    caution: float
    known: np.ndarray
    pending: np.ndarray
    columns: np.ndarray
    cuts: Cuts | None = None

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the optimistic objectives, and the constraints without their margins."""
        F, C = self.pieces(U)
        return F.max(axis=1), C.max(axis=1)

    def pieces(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same as (n, pieces, ·), of which the largest counts. Without cuts there is one piece."""
        n_obj, cuts, composite = self.goals.n_obj, self.cuts, self.models.composite
        if cuts and composite:
            smooth = self.models.mean(U, self.columns[~cuts.kinked[self.columns]])[:, None]
            planes = cuts.heights + np.moveaxis(cuts.slopes @ composite.places(U).T, -1, 0)
            Y = np.where(cuts.kinked, planes, smooth)
        else:
            Y = self.models.mean(U, self.columns)[:, None]
        F = Y[..., :n_obj]
        if self.optimism:
            F = F - (self.models.hope(U, self.optimism) * self._unanswered(U))[:, None]
        return F, self.goals.constraints(Y.reshape(-1, Y.shape[2])).reshape(*Y.shape[:2], -1)

    def margins(self, U: np.ndarray) -> np.ndarray:
        return self.goals.margins(self.caution * self.models.std(U, self.columns[self.goals.n_obj :]))

    def violation(self, U: np.ndarray, C: np.ndarray) -> np.ndarray:
        """Half of each margin is enough here, so that a polished point that sits on the whole of it passes."""
        margins = self.margins(U)
        violation = self.goals.violation(C + margins - 0.5 * np.abs(margins))
        violation += np.maximum(self.models.risk(U) - 1e-3, 0).sum(axis=1)
        if self.cheap:
            violation[~self.cheap.hold(self.space.from_unit(U))] = FORBIDDEN
        return violation

    def _unanswered(self, U: np.ndarray) -> np.ndarray | float:
        """The share of the uncertainty that will be left when the pending runs are in. A heuristic."""
        if not len(self.pending):
            return 1.0
        P = coordinates(self.space, U)
        pending, known = (cdist(P, others, "sqeuclidean").min(axis=1) for others in (self.pending, self.known))
        return np.sqrt(pending / (pending + known + 1e-300))[:, None]
