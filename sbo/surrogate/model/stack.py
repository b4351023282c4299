"""The model of one output: a weighted mean of expansions, with weights and intervals set on held-out rows."""

from dataclasses import dataclass

import numpy as np

from sbo.surrogate.model.expansion import Expansion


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
        deviation = self.calibration * joint_deviation(self.weights, means, deviations)
        return self.weights @ np.ascontiguousarray(means), deviation

    def std(self, X: np.ndarray) -> np.ndarray:
        return self.predict_with_std(X)[1]

    def gradient(self, X: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, [expansion.gradient(X) for expansion in self.expansions], axes=1)


@dataclass(frozen=True, eq=False)
class Validation:
    """Some of the training rows, their outputs, and the predictions made without them: a column for each output."""

    codes: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


def joint_deviation(weights: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return np.sqrt(weights @ (deviations**2 + (means - weights @ means) ** 2))
