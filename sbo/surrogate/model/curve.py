"""The model of a curve or a field: y = warp⁻¹(centre + c(x) @ shapes), with a model of each mode's coefficient in c."""

from dataclasses import dataclass, replace

import numpy as np

from sbo.surrogate.model.modes import Modes, SharedExpansion
from sbo.surrogate.model.stack import Stack
from sbo.surrogate.model.warps import OutputWarp


@dataclass(frozen=True, eq=False)
class Curve:
    """The outputs at `columns`. The `leading` modes have a model each, and the others share atoms in `bands`.

    Before the warp, a column's error has the deviation calibration × √(Σ the modes' variances + remainder).

    name       the pattern of the columns' names, such as `trace_*`
    remainder  the variance of the modes that have no model
    deviation  each column's own standard deviation
    """

    name: str
    columns: np.ndarray
    modes: Modes
    warp: OutputWarp
    leading: tuple[Stack, ...]
    bands: tuple[SharedExpansion, ...]
    remainder: float
    calibration: np.ndarray
    deviation: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.warp.inverse(self._warped(X))[0]

    def predict_with_std(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances = [stack.std(X) ** 2 for stack in self.leading]
        variances += [band.spread(X) ** 2 * np.square(band.scatter).sum() for band in self.bands]
        mean, slope = self.warp.inverse(self._warped(X))
        return mean, np.abs(slope) * np.outer(np.sqrt(np.sum(variances, axis=0) + self.remainder), self.calibration)

    def interval(self, X: np.ndarray, reach: np.ndarray) -> np.ndarray:
        return self.warp.interval(self._warped(X), reach)

    def gradient(self, X: np.ndarray) -> np.ndarray:
        """(n, m, d)."""
        slopes = [stack.gradient(X) for stack in self.leading]
        for band in self.bands:
            Z, inner = band.inputs.forward(X), band.inputs.slope(X)
            slopes += [inner * sum(atoms.gradient(Z, w) for atoms in band.posterior.kernel) for w in band.weights.T]
        return self.modes.shapes.T @ np.stack(slopes, axis=1) * self.warp.inverse(self._warped(X))[1][:, :, None]

    def only(self, outputs: np.ndarray) -> "Curve":
        """Its columns among the sorted `outputs`, numbered by their places there."""
        kept = np.isin(self.columns, outputs)
        return replace(
            self,
            columns=np.searchsorted(outputs, self.columns[kept]),
            modes=Modes(self.modes.centre[kept], self.modes.shapes[:, kept]),
            calibration=self.calibration[kept],
            deviation=self.deviation[kept],
        )

    def _warped(self, X: np.ndarray) -> np.ndarray:
        coefficients = [stack.predict(X) for stack in self.leading] + [band.predict(X) for band in self.bands]
        return self.modes.values(np.column_stack(coefficients))


def single_columns(curves: tuple[Curve, ...], count: int) -> np.ndarray:
    """Those of `count` outputs that belong to no curve."""
    single = np.ones(count, bool)
    for curve in curves:
        single[curve.columns] = False
    return np.flatnonzero(single)
