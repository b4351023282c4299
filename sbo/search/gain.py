"""The expected gain of a run: its improvement on the objective, times its chance of being feasible and not failing.

The models' errors are taken as logistic, since real solvers surprise more often than a normal curve allows. The
expected improvement is then a softplus, and each chance a sigmoid, whose logarithms keep their slope far out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sbo.search import settings
from sbo.search.acquisition import Acquisition

# A logistic curve of this steepness is nearest to the normal one.
STEEPNESS = 1.7


class Prospects(NamedTuple):
    """For n designs: minus the logarithm of the gain if all limits hold, and the constraints' means and deviations."""

    cost: np.ndarray
    excess: np.ndarray
    deviation: np.ndarray


def surprisal(clearance: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the chance that a limit holds, if the mean clears it by so many deviations."""
    return np.logaddexp(0, -STEEPNESS * clearance)


@dataclass(frozen=True, eq=False)
class ExpectedGain(Acquisition):
    """Its objective is minus the logarithm of the gain. Inequalities count through that, and only equalities bind.

    level  the objective to improve on; None while nothing is feasible, when the objective only breaks ties
    """

    level: float | None = None

    def prospects(self, U: np.ndarray) -> Prospects:
        goals, models = self.goals, self.models
        level = models.landscape.Y[self.region.rows, 0].max() if self.level is None else self.level
        limits = {0: level} | dict.fromkeys(self.inequalities.tolist(), 0.0)
        excess, deviation = models.excess(U, limits)
        deviation = settings.DOUBT * deviation + settings.LEAST_DOUBT * goals.scales[list(limits)]
        scale = self.optimism * deviation[:, 0] / STEEPNESS
        reach = -excess[:, 0] / scale
        cost = -np.log(scale) - np.where(reach < -30, reach, np.log(np.logaddexp(0, np.maximum(reach, -30))))
        if self.level is None:
            cost *= settings.TIE_BREAK
        cost += settings.FAILURE_WEIGHT * surprisal(-models.hazard(U)).sum(axis=1)
        return Prospects(cost, excess[:, 1:], deviation[:, 1:] * self.caution)

    @property
    def inequalities(self) -> np.ndarray:
        return self.columns[(self.columns >= self.goals.n_obj) & (self.columns < self.goals.n_obj + self.goals.n_ieq)]

    def equalities(self, U: np.ndarray) -> np.ndarray:
        """Both sides of each, as values that must not be positive."""
        goals = self.goals
        Y = self.models.mean(U, self.columns[self.columns >= goals.n_obj + goals.n_ieq])
        return goals.constraints(Y)[:, goals.n_ieq :]

    def assess(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        goals, (cost, excess, deviation) = self.goals, self.prospects(U)
        cost = cost + surprisal(-excess / deviation).sum(axis=1)
        G = np.full((len(U), goals.n_ieq), -np.inf)
        violation = goals.violation(np.hstack([G, self.equalities(U)]))
        G[:, self.inequalities - goals.n_obj] = excess + settings.SURE_CLEARANCE * deviation
        return np.repeat(cost[:, None], goals.n_obj, axis=1), G, self.forbid(U, violation)
