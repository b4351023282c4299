"""The cheap problem that stands in for the expensive one during one step."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.search.geometry import Region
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

    columns  the goals that matter
    """

    space: Space
    region: Region
    models: Models
    goals: Goals
    cheap: CheapConstraints | None
    optimism: float
    caution: float
    columns: np.ndarray
    cuts: Cuts | None = None

    @classmethod
    def of(cls, models: Models, optimism: float = 0.0, caution: float = 0.0, **more: Any) -> Self:
        landscape, columns = models.landscape, np.arange(models.n_goals)
        return cls(
            models.space,
            models.region,
            models,
            landscape.goals,
            landscape.task.cheap,
            optimism,
            caution,
            columns,
            **more,
        )

    @property
    def cornered(self) -> np.ndarray:
        """Flag the goals whose `pieces` differ."""
        return self.cuts.kinked if self.cuts else np.isin(np.arange(self.models.n_goals), list(self.models.facets))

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
            Y = self.models.pieces(U, self.columns)
        if (backoff := self.models.backoff(U)) is not None:
            Y = Y + backoff[:, None]
        F = Y[..., :n_obj]
        if self.optimism:
            F = F - self.models.hope(U, self.optimism)[:, None]
        return F, self.goals.constraints(Y.reshape(-1, Y.shape[2])).reshape(*Y.shape[:2], -1)

    def margins(self, U: np.ndarray) -> np.ndarray:
        return self.goals.margins(self.caution * self.models.std(U, self.columns[self.goals.n_obj :]))

    def assess(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the objectives, the inequalities and the violation.

        Half of each margin is enough here, so that a polished point that sits on the whole of it passes.
        """
        (F, C), margins = self.predict(U), self.margins(U)
        violation = self.goals.violation(C + margins - 0.5 * np.abs(margins))
        violation += np.maximum(self.models.risk(U) - 1e-3, 0).sum(axis=1)
        return F, C[:, : self.goals.n_ieq], self.forbid(U, violation)

    def forbid(self, U: np.ndarray, violation: np.ndarray) -> np.ndarray:
        return np.where(self.cheap.hold(self.space.from_unit(U)), violation, FORBIDDEN) if self.cheap else violation
