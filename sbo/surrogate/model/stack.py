"""The model of one output: a weighted mean of expansions, with weights and intervals set on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from sbo.surrogate.model.expansion import Expansion, Known


@dataclass(frozen=True, eq=False)
class Stack:
    """The prediction is Σ weight × expansion. `calibration` scales its deviation; `deviation` is the output's own."""

    expansions: tuple[Expansion, ...]
    weights: np.ndarray
    calibration: float
    deviation: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.weights @ np.array([expansion.predict(X, known) for expansion, known in self._sharing()])

    def predict_with_std(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = [expansion.unwarped(*expansion.moments(X, known)) for expansion, known in self._sharing()]
        means, deviations = np.array(moments).swapaxes(0, 1)
        deviation = self.calibration * joint_deviation(self.weights, means, deviations)
        return self.weights @ np.ascontiguousarray(means), deviation

    def std(self, X: np.ndarray) -> np.ndarray:
        return self.predict_with_std(X)[1]

    def interval(self, X: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The ends (2, n) of an interval that would be ± `reach` but for the warps, which make it lopsided."""
        ends = np.zeros((2, len(X)))
        for weight, (expansion, known) in zip(self.weights, self._sharing(), strict=True):
            ends += weight * expansion.warp.interval(expansion.warped(expansion.inputs.forward(X), known), reach)
        return ends

    def gradient(self, X: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights, [expansion.gradient(X) for expansion in self.expansions], axes=1)

    def _sharing(self) -> Iterator[tuple[Expansion, Known]]:
        """Neighbours that end in the same atoms, as the corrections of one coarse model do, compute those once."""
        for _, expansions in groupby(self.expansions, lambda expansion: expansion.terms[-1].atoms):
            known: Known = {}
            yield from ((expansion, known) for expansion in expansions)


@dataclass(frozen=True, eq=False)
class Validation:
    """Some of the training rows, their outputs, and the predictions made without them: a column for each output."""

    codes: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Suspect:
    """A value that was left out of the fit as wrong.

    row       its place among the rows that were given, from 0
    codes     its inputs
    nearness  the distance within which it may yet be the tip of a peak, in ranges of the inputs
    place     its run, or its file and line, where those are known
    """

    output: int
    row: int
    codes: np.ndarray
    actual: float
    expected: float
    nearness: float
    place: str = ""

    def sentence(self, output: str) -> str:
        place = self.place or f"row {self.row}"
        return f"{place}: {output} is {self.actual:.6g}, where the other rows give {self.expected:.4g}"

    def doubt(self, codes: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The deviation that keeps the value within the intervals at its own design."""
        distances = np.linalg.norm((codes - self.codes) / widths, axis=1)
        return (
            abs(self.actual - self.expected)
            / 1.9
            * np.maximum(1 - distances / (self.nearness + 1e-300), 0)
            * (self.nearness > 0)
        )


@dataclass(frozen=True, eq=False)
class SuspectSlopes:
    """Gradients of one output that contradict its values.

    verdict   what is wrong with them and what was done, to follow "the slopes"
    input     the name of the one input that they are along, if not all are at fault
    row       the place of the one row that has them, from 0, if not all do
    fidelity  the coarse one that they are of, if any
    """

    output: int
    verdict: str
    input: str | None = None
    row: int | None = None
    fidelity: str = ""
    place: str = ""

    def sentence(self, output: str) -> str:
        place = f"{self.place or f'row {self.row}'}: " * (self.row is not None)
        by, at = f" by {self.input}" * bool(self.input), f" at fidelity {self.fidelity}" * bool(self.fidelity)
        return f"{place}the slopes of {output}{by}{at} {self.verdict}"


def joint_deviation(weights: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    return np.sqrt(weights @ (deviations**2 + (means - weights @ means) ** 2))
