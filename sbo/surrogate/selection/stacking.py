"""Average the candidates for one output, with weights and intervals set on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri
from scipy.stats import rankdata

from sbo.surrogate.fit.recipe import rms
from sbo.surrogate.fit.update import with_bounded_warps
from sbo.surrogate.model.atoms import CONSTANT
from sbo.surrogate.model.expansion import Expansion, LinearPosterior, Term
from sbo.surrogate.model.stack import Stack, joint_deviation
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.selection import settings


@dataclass(frozen=True, eq=False)
class Candidate:
    """The mean of `expansions`, with its prediction and deviation at each scored row, made without that row."""

    expansions: tuple[Expansion, ...]
    predicted: np.ndarray
    deviations: np.ndarray
    handicap: float = 1.0

    def error(self, y: np.ndarray) -> float:
        return self.handicap * rms(self.predicted - y[: len(self.predicted)])


class Stacked(NamedTuple):
    """A model, with its predictions of the scored rows and their deviations, each made without that row."""

    model: Stack
    predicted: np.ndarray
    deviations: np.ndarray


def stacked(candidates: list[Candidate], X: np.ndarray, y: np.ndarray) -> Stacked:
    """The best blend of the candidates, drawn towards the mean as far as they fail to beat it."""
    mean = _mean_candidate(X, y)
    if not candidates:
        return _calibrated([mean], np.ones(1), y)
    candidates = [_bounded(candidate, X, y) for candidate in candidates]
    weights = blend(candidates, y, settings.MOST_MEMBERS)
    trust = _trust(weights @ np.array([candidate.predicted for candidate in candidates]), mean.predicted, y)
    return _calibrated([*candidates, mean], np.append(trust * weights, 1 - trust), y)


def blend(candidates: list[Candidate], y: np.ndarray, most: int) -> np.ndarray:
    """Weights that sum to one, at most `most` of them positive, for the least error on the scored rows."""
    errors = np.array([candidate.error(y) for candidate in candidates])
    alive = np.flatnonzero(errors <= 10 * errors.min())
    residuals = np.array([c.handicap * (c.predicted - y[: len(c.predicted)]) for c in candidates]).T
    unit = errors.min() + 1e-300
    while True:
        # A last row that asks for a sum of one gives the constrained minimum, up to a factor.
        ridge = np.diag(np.sqrt(settings.INDEPENDENCE * min(1, 100 / len(residuals))) * errors[alive] / unit)
        system = np.vstack([residuals[:, alive] / (unit * np.sqrt(len(residuals))), ridge, np.ones(len(alive))])
        found = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=1000)[0]
        found /= found.sum()
        if len(alive) <= most and found.min() >= settings.LEAST_WEIGHT:
            return np.bincount(alive, found, len(candidates))
        alive = np.delete(alive, found.argmin())


def calibration(scores: np.ndarray) -> np.ndarray:
    """The factor on deviations at which intervals hold 95% of each column. A score is an error over its deviation."""
    level = min(1, settings.COVERAGE * (1 + 1 / len(scores)))
    return np.quantile(scores, level, axis=0) / ndtri((1 + settings.COVERAGE) / 2)


def _calibrated(candidates: list[Candidate], weights: np.ndarray, y: np.ndarray) -> Stacked:
    """The stack, with intervals that hold 95% of the scored rows."""
    members, weights = [c for c, weight in zip(candidates, weights, strict=True) if weight], weights[weights > 0]
    means, deviations = np.array([(member.predicted, member.deviations) for member in members]).swapaxes(0, 1)
    predicted, joint = weights @ means, joint_deviation(weights, means, deviations)
    factor = float(np.clip(calibration(np.abs(predicted - y[: len(predicted)]) / (joint + 1e-300)), 0.1, 100))
    sizes = [len(member.expansions) for member in members]
    expansions = tuple(expansion for member in members for expansion in member.expansions)
    stack = Stack(expansions, np.repeat(weights / sizes, sizes), factor, float(y.std()))
    return Stacked(stack, predicted, factor * joint)


def _bounded(candidate: Candidate, X: np.ndarray, y: np.ndarray) -> Candidate:
    error = candidate.error(y) / candidate.handicap / y.std()
    return replace(
        candidate, expansions=tuple(with_bounded_warps(expansion, X, y, error) for expansion in candidate.expansions)
    )


def _mean_candidate(X: np.ndarray, y: np.ndarray) -> Candidate:
    n, warp = len(y), OutputWarp().standardized(y)
    posterior = LinearPosterior((CONSTANT,), np.full((1, 1), n**-0.5), 1.0)
    expansion = Expansion(InputWarp.fit(X), (Term(CONSTANT, np.zeros(1)),), warp, posterior)
    predicted = warp.centre - (y[: settings.SCORED_ROWS] - warp.centre) / max(n - 1, 1)
    return Candidate((expansion,), predicted, np.full(len(predicted), warp.spread))


def _trust(predicted: np.ndarray, by_mean: np.ndarray, y: np.ndarray) -> float:
    """From 0, where the best of many fits to pure noise would do as well, to 1.

    The log likelihood ratio against the mean is also taken on ranks, since one huge output can hide a good fit.
    """
    n, y = len(predicted), y[: len(predicted)]
    if n < 8 or not np.ptp(predicted) or not np.ptp(y):
        return 1.0
    agreement = max(np.corrcoef(rankdata(predicted), rankdata(y))[0, 1], 0)
    unexplained = min((rms(predicted - y) / rms(by_mean - y)) ** 2, 1 - agreement**2)
    return float(np.clip(-n / 2 * np.log(max(unexplained, 1e-300)) / min(3, n / 8) - 1, 0, 1))
