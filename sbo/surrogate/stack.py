"""The model of one output: a weighted mean of expansions, with weights and intervals set on held-out rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from sbo.surrogate.expansion import Expansion

LEAST_WEIGHT = 0.03
# Members are treated as a little less alike than they measure, which spreads the weight when the rows cannot tell.
INDEPENDENCE = 0.2
COVERAGE = 0.95


@dataclass(frozen=True, eq=False)
class Candidate:
    """The mean of `expansions`, with its prediction and deviation at each scored row, made without that row."""

    expansions: tuple[Expansion, ...]
    predicted: np.ndarray
    deviations: np.ndarray
    handicap: float = 1.0

    def error(self, y: np.ndarray) -> float:
        return self.handicap * rms(self.predicted - y[: len(self.predicted)])


@dataclass(frozen=True, eq=False)
class Stack:
    """The prediction is Σ weight × expansion. `calibration` scales its deviation; `deviation` is the output's own."""

    expansions: tuple[Expansion, ...]
    weights: np.ndarray
    calibration: float
    deviation: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.weights @ np.array([expansion.predict(X) for expansion in self.expansions])

    def predict_with_std(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, deviations = np.array([expansion.predict_with_std(X) for expansion in self.expansions]).swapaxes(0, 1)
        return self.weights @ np.ascontiguousarray(means), self.calibration * _joint_deviation(
            self.weights, means, deviations
        )

    def gradient(self, X: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, [expansion.gradient(X) for expansion in self.expansions], axes=1)


@dataclass(frozen=True, eq=False)
class Validation:
    """Some of the training rows, their outputs, and the predictions made without them: a column for each output."""

    codes: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _joint_deviation(weights: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return np.sqrt(weights @ (deviations**2 + (means - weights @ means) ** 2))


def blend(candidates: list[Candidate], y: np.ndarray, most: int) -> np.ndarray:
    """Weights that sum to one, at most `most` of them positive, for the least error on the scored rows."""
    errors = np.array([candidate.error(y) for candidate in candidates])
    alive = np.flatnonzero(errors <= 10 * errors.min())
    residuals = np.array([c.handicap * (c.predicted - y[: len(c.predicted)]) for c in candidates]).T
    unit = errors.min() + 1e-300
    while True:
        # A last row that asks for a sum of one gives the constrained minimum, up to a factor.
        ridge = np.diag(np.sqrt(INDEPENDENCE * min(1, 100 / len(residuals))) * errors[alive] / unit)
        system = np.vstack([residuals[:, alive] / (unit * np.sqrt(len(residuals))), ridge, np.ones(len(alive))])
        found = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=1000)[0]
        found /= found.sum()
        if len(alive) <= most and found.min() >= LEAST_WEIGHT:
            return np.bincount(alive, found, len(candidates))
        alive = np.delete(alive, found.argmin())


def stacked(candidates: list[Candidate], weights: np.ndarray, y: np.ndarray) -> tuple[Stack, np.ndarray]:
    """The stack, with intervals that hold 95% of the scored rows, and its predictions of those rows."""
    members, weights = [c for c, weight in zip(candidates, weights, strict=True) if weight], weights[weights > 0]
    means, deviations = np.array([(member.predicted, member.deviations) for member in members]).swapaxes(0, 1)
    predicted = weights @ means
    scores = np.abs(predicted - y[: len(predicted)]) / (_joint_deviation(weights, means, deviations) + 1e-300)
    level = min(1, COVERAGE * (1 + 1 / len(scores)))
    calibration = float(np.clip(np.quantile(scores, level) / ndtri((1 + COVERAGE) / 2), 0.1, 100))
    sizes = [len(member.expansions) for member in members]
    expansions = tuple(expansion for member in members for expansion in member.expansions)
    return Stack(expansions, np.repeat(weights / sizes, sizes), calibration, float(y.std())), predicted
