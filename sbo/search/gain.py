"""The expected gain of a run: its improvement on the objective, times its chance of being feasible and not failing.

The models' errors are taken as logistic, since real solvers surprise more often than a normal curve allows. The
expected improvement is then a softplus, and each chance a sigmoid, whose logarithms keep their slope far out.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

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


class Frontier(NamedTuple):
    """What the runs have attained, along k rays through the first m objectives. One objective has one ray.

    values   (k, m) the objectives at which each ray leaves the dominated volume
    steps    (k, m) by how much they fall for a unit along it
    reached  (k,) how many units from the reference point that is
    weight   the power to which the gain counts beside the chances
    """

    values: np.ndarray
    steps: np.ndarray
    reached: np.ndarray
    weight: float = 1.0

    @classmethod
    def at(cls, level: float, weight: float = 1.0) -> "Frontier":
        return cls(np.array([[level]]), np.ones((1, 1)), np.zeros(1), weight)


@dataclass(frozen=True, eq=False)
class ExpectedGain(Acquisition):
    """Its objective is minus the logarithm of the gain. Inequalities count through that, and only equalities bind."""

    frontier: Frontier = field(kw_only=True)

    def prospects(self, U: np.ndarray) -> Prospects:
        m, (owners, limits, slopes) = self.frontier.values.shape[1], self.limits
        mean, deviation = self.models.outlook(U, np.append(np.arange(m), owners))
        deviation *= settings.DOUBT
        cost = -self.frontier.weight * self._log_gain(mean[:, :m], (1 + self.optimism) * deviation[:, :m])
        hazard = self.models.hazard(U)
        cost -= settings.FAILURE_WEIGHT * log_ndtr(-hazard).sum(axis=1)
        cost += settings.RISK_COST * np.square(np.maximum(hazard + self.models.wariness, 0)).sum(axis=1)
        if len(owners) and (backoff := self.models.backoff(U)) is not None:
            crossings = [self.models.warp(column).crossings(-backoff[:, column]) for column in np.unique(owners)]
            limits, slopes = np.concatenate(crossings).transpose(1, 2, 0)
        least = settings.LEAST_DOUBT * self.goals.scales[owners]
        return Prospects(cost, (mean[:, m:] - limits) * slopes, deviation[:, m:] * abs(slopes) + least)

    def _log_gain(self, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """Along a ray: the chance that every objective is better, times how far the least better one is then."""
        frontier, m, log_chance, nearness = self.frontier, mean.shape[1], 0.0, 0.0
        for column, (limits, slopes) in enumerate(self._attained):
            scale = deviation[:, [column]] / STEEPNESS * abs(slopes) + settings.LEAST_DOUBT * self.goals.scales[column]
            z = (limits - mean[:, [column]]) * slopes / scale
            odds = np.exp(-np.minimum(np.abs(z), 30))
            tail = np.log1p(odds)
            log_chance += np.minimum(z, 0) - tail
            nearness += frontier.steps[:, column] / (scale * (1 + odds) * np.where(z > 0, z + tail, tail / odds))
        logs = log_chance - np.log(nearness) + (m - 1) * np.log(frontier.reached + 0.5 / nearness)
        largest = logs.max(axis=1)
        return largest + np.log(np.exp(logs - largest[:, None]).mean(axis=1))

    @cached_property
    def _attained(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self.models.warp(column).tangent(values) for column, values in enumerate(self.frontier.values.T)]

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The goal that each belongs to, where it lies under that goal's warp, and the slope there."""
        goals = self.goals
        inequalities = self.columns[(self.columns >= goals.n_obj) & (self.columns < goals.n_obj + goals.n_ieq)]
        rows = [(column, *zero) for column in inequalities for zero in self.models.warp(column).zeros]
        owners, limits, slopes = np.reshape(rows, (-1, 3)).T
        return owners.astype(int), limits, slopes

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
        violation += np.maximum(self.models.risk(U) - settings.MOST_RISK, 0).sum(axis=1)
        np.maximum.at(G.T, self.limits[0] - goals.n_obj, (excess + settings.SURE_CLEARANCE * deviation).T)
        return np.repeat(cost[:, None], goals.n_obj, axis=1), G, self.forbid(U, violation)
