"""Measured values beside simulated ones, and what their differences say of the noise."""

from dataclasses import dataclass

import numpy as np

from sbo.calibration.measurements import positions
from sbo.core.description import Measurement
from sbo.core.runs import Runs

# Residuals are no noise if neighbours correlate by more than this many standard errors.
CORRELATION_SCORE = 2.5
# A data set with fewer points cannot show a noise or a pattern of its own.
LEAST_POINTS = 10


@dataclass(frozen=True, eq=False)
class Comparison:
    """One data set, without the points that have no weight.

    x          the axis, or each point's position along the longest axis of an array
    series     which curve of the array each point belongs to; a curve's points are together and in order
    simulated  (n, points): the response in each of the runs, the best first
    curve      the best run's x and y, on all of its own steps
    """

    measurement: Measurement
    x: np.ndarray
    series: np.ndarray
    measured: np.ndarray
    weights: np.ndarray
    simulated: np.ndarray
    curve: tuple[np.ndarray, np.ndarray] | None

    @property
    def residuals(self) -> np.ndarray:
        """Measured less simulated, in the best run."""
        return self.measured - self.simulated[0]


def compared(runs: Runs, rows: np.ndarray, measurements: tuple[Measurement, ...]) -> list[Comparison]:
    """Data whose response the runs lack, or have in another size, are left out."""
    (values, axes), found = runs.aligned(rows), []
    for one in (one for one in measurements if one.response in values):
        Y, axis = values[one.response].reshape(len(rows), -1), axes.get(one.response)
        if (one.x is None or axis is None) and Y.shape[1] != len(one.y):
            continue
        shape = values[one.response].shape[1:] if one.x is None and axis is None else (len(one.y),)
        array = np.arange(len(one.y)).reshape(shape or 1)
        table = np.moveaxis(array, np.argmax(array.shape), -1).reshape(-1, max(array.shape))
        weights = np.ones(len(one.y)) if one.weights is None else np.array(one.weights)
        series, place = np.nonzero(weights[table] > 0)
        order = table[series, place]
        x = np.array(one.x)[order] if one.x is not None else place if axis is None else axis[order]
        simulated, curve = Y[:, positions(one, axis)[order]], None if axis is None else (axis, Y[0])
        found.append(Comparison(one, x, series, np.array(one.y)[order], weights[order], simulated, curve))
    return [one for one in found if len(one.x)]


def titles(comparisons: list[Comparison]) -> list[str]:
    """A data set goes by its response, and by its own name too where several share one."""
    pairs = [(one.measurement.response, one.measurement.name) for one in comparisons]
    shared = [response for response, _ in pairs]
    return [response if shared.count(response) == 1 else f"{response} ({name})" for response, name in pairs]


def repetition(residuals: np.ndarray) -> float:
    """How many neighbouring residuals tell as much as one independent one: 1 if they pass for noise.

    That is (1 + ρ) / (1 − ρ) for a first-order autoregression. A fit absorbs the slow part of the error, so the
    correlation ρ of what is left is raised by its bias for a fitted mean and by one standard error.
    """
    m = len(residuals)
    rho = residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-300)
    if m < LEAST_POINTS or rho < CORRELATION_SCORE / np.sqrt(m):
        return 1.0
    rho += (1 + 3 * rho) / m + np.sqrt(max(1 - rho**2, 0) / m)
    return float(min((1 + rho) / max(1 - rho, 1e-12), m))
