"""Average the candidates for one output, with weights and intervals set on held-out rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit
from scipy.stats import rankdata

from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.recipe import rms
from sbo.surrogate.fit.update import left_out, with_bounded_warps
from sbo.surrogate.model.atoms import CONSTANT
from sbo.surrogate.model.expansion import Expansion, LinearPosterior, Term
from sbo.surrogate.model.stack import Stack, joint_deviation
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.selection import settings
from sbo.surrogate.selection.selector import Observations


@dataclass(frozen=True, eq=False)
class Candidate:
    """The mean of `expansions`, with its prediction and deviation at each scored row, made without that row.

    carried  if it corrects a coarse model, the error that it has from that one, as the coarse rows show it
    """

    expansions: tuple[Expansion, ...]
    predicted: np.ndarray
    deviations: np.ndarray
    handicap: float = 1.0
    carried: float | None = None

    def error(self, observations: Observations) -> float:
        return self.handicap * float(observations.groups.rms(self.predicted - observations.y[: len(self.predicted)]))


class Stacked(NamedTuple):
    """A model, with its predictions of the scored rows and their deviations, each made without that row's group.

    Its error is no less than that `carried` from coarse models, though a few true rows may not show it.
    """

    model: Stack
    predicted: np.ndarray
    deviations: np.ndarray
    carried: float = 0.0


def stacked(candidates: list[Candidate], observations: Observations) -> Stacked:
    """The best blend of the candidates, drawn towards the mean as far as they fail to beat it."""
    mean = _mean_candidate(observations)
    if not candidates:
        return _calibrated([mean], np.ones(1), observations)
    candidates = [_bounded(c, observations) if c.carried is None else c for c in candidates]
    weights = blend(candidates, observations, settings.MOST_MEMBERS)
    trust = _trust(
        weights @ np.array([candidate.predicted for candidate in candidates]), mean.predicted, observations.y
    )
    return _calibrated([*candidates, mean], np.append(trust * weights, 1 - trust), observations)


def blend(candidates: list[Candidate], observations: Observations, most: int) -> np.ndarray:
    """Weights that sum to one, at most `most` of them positive, for the least error on the scored rows."""
    errors = np.array([candidate.error(observations) for candidate in candidates])
    alive = np.flatnonzero(errors <= 10 * errors.min())
    scored = observations.head(len(candidates[0].predicted))
    residuals = (
        np.array([c.handicap * (c.predicted - scored.y) for c in candidates]) * np.sqrt(scored.groups.weights)
    ).T
    unit = errors.min() + 1e-300
    while True:
        # A last row that asks for a sum of one gives the constrained minimum, up to a factor.
        ridge = np.diag(np.sqrt(settings.INDEPENDENCE * min(1, 100 / scored.groups.count)) * errors[alive] / unit)
        system = np.vstack([residuals[:, alive] / (unit * np.sqrt(len(residuals))), ridge, np.ones(len(alive))])
        found = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=1000)[0]
        found /= found.sum()
        if len(alive) <= most and found.min() >= settings.LEAST_WEIGHT:
            return np.bincount(alive, found, len(candidates))
        alive = np.delete(alive, found.argmin())


def calibration(scores: np.ndarray, groups: Groups) -> np.ndarray:
    """The factor on deviations at which intervals hold 95% of each column. A score is an error over its deviation.

    A few groups say little of the tail, so they also count as a normal sample, whose next draw is Student's.
    """
    scores = np.minimum(scores, 1e100)  # of an exact model, whose deviation is zero
    groups, level = groups[: len(scores)], (1 + settings.COVERAGE) / 2
    tail = np.quantile(scores, settings.COVERAGE, axis=0, weights=groups.weights, method="inverted_cdf")
    body = np.minimum(groups.rms(scores) * ndtri(level), settings.BODY_SHARE * tail)
    return (
        groups.caution
        * np.maximum(tail, body)
        * stdtrit(max(groups.count * settings.FREEDOM, 1), level)
        / ndtri(level) ** 2
    )


def _calibrated(candidates: list[Candidate], weights: np.ndarray, observations: Observations) -> Stacked:
    """The stack, with intervals that hold 95% of the scored rows."""
    members, weights = [c for c, weight in zip(candidates, weights, strict=True) if weight], weights[weights > 0]
    means, deviations = np.array([(member.predicted, member.deviations) for member in members]).swapaxes(0, 1)
    predicted, joint, y = weights @ means, joint_deviation(weights, means, deviations), observations.y
    scores = np.abs(predicted - y[: len(predicted)]) / (joint + 1e-300)
    # The doubt about a coarse model was calibrated on more rows than these.
    carried, least = weights @ [(member.carried or 0, member.carried is not None) for member in members]
    factor = float(np.clip(calibration(scores, observations.groups), max(least, 0.1), 100))
    sizes = [len(member.expansions) for member in members]
    expansions = tuple(expansion for member in members for expansion in member.expansions)
    stack = Stack(expansions, np.repeat(weights / sizes, sizes), factor, float(y.std()))
    return Stacked(stack, predicted, factor * joint, float(carried))


def _bounded(candidate: Candidate, observations: Observations) -> Candidate:
    X, y = observations.X, observations.y
    error = candidate.error(observations) / candidate.handicap / y.std()
    return replace(
        candidate, expansions=tuple(with_bounded_warps(expansion, X, y, error) for expansion in candidate.expansions)
    )


def _mean_candidate(observations: Observations) -> Candidate:
    X, y, scored = observations.X, observations.y, slice(settings.SCORED_ROWS)
    warp = OutputWarp().standardized(y)
    posterior = LinearPosterior((CONSTANT,), np.full((1, 1), len(y) ** -0.5), 1.0)
    expansion = Expansion(InputWarp.fit(X), (Term(CONSTANT, np.zeros(1)),), warp, posterior)
    return Candidate((expansion,), *left_out(expansion, X, y, scored, observations.groups))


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
