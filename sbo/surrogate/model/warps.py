"""Maps between the user's units and those in which a dictionary is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

_FORWARD: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda u: u,
    "log": np.log,
    "asinh": np.arcsinh,
    "fold": lambda u: u,
}


@dataclass(frozen=True, eq=False)
class InputWarp:
    """z = (x − centre) / radius, after x ← log(max(x, floor)) in the columns whose `floor` is positive."""

    floor: np.ndarray
    centre: np.ndarray
    radius: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, log: bool = False) -> "InputWarp":
        """Map the rows onto [−1, 1], with `log` through the logarithm of every column that is positive."""
        floor = np.maximum(X.min(axis=0), 0) * 1e-6 * log
        logged = cls(floor, np.zeros(X.shape[1]), np.ones(X.shape[1])).forward(X)
        low, high = logged.min(axis=0), logged.max(axis=0)
        return cls(floor, low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, np.maximum(np.abs(high), 1)))

    def forward(self, X: np.ndarray) -> np.ndarray:
        if self.floor.any():
            X = np.log(np.maximum(X, self.floor), out=X.astype(float), where=self.floor > 0)
        return (X - self.centre) / self.radius

    def slope(self, X: np.ndarray) -> np.ndarray:
        """dz/dx."""
        inner = np.divide(self.floor < X, np.maximum(X, self.floor), out=np.ones(X.shape), where=self.floor > 0)
        return inner / self.radius


@dataclass(frozen=True)
class OutputWarp:
    """t = (g((y − shift) / width) − centre) / spread, with g the identity, log or asinh. A fold is the identity
    with either sign: y is the size of something that passes through zero.

    A negative `width` turns the logarithm round, for outputs that are bounded above. Where g would pass the limits
    `low` and `high`, the inverse goes on as a straight line, so that no prediction blows up.
    """

    kind: Literal["identity", "log", "asinh", "fold"] = "identity"
    shift: float = 0.0
    width: float = 1.0
    centre: float = 0.0
    spread: float = 1.0
    low: float = -700.0
    high: float = 700.0

    def standardized(self, y: np.ndarray) -> "OutputWarp":
        """The same warp, with `y` mapped to zero mean and unit variance."""
        g = replace(self, centre=0.0, spread=1.0).forward(y)
        reach = 1 + 0.25 * float(np.ptp(g))
        low = -700.0 if self.kind == "log" else float(g.min()) - reach
        centre, spread = (float(g.mean()), float(g.std())) if np.ptp(g) else (float(g[0]), 0.0)
        return replace(self, centre=centre, spread=spread, low=low, high=float(g.max()) + reach)

    def forward(self, y: np.ndarray) -> np.ndarray:
        u = (y - self.shift) / self.width
        return (_FORWARD[self.kind](u) - self.centre) / (self.spread or 1.0)

    def inverse(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return y and dy/dt."""
        g = self.centre + self.spread * t
        if self.kind == "identity":
            return self.shift + self.width * g, np.full(np.shape(g), self.width * self.spread)
        if self.kind == "fold":
            return self.shift + self.width * np.abs(g), self.width * self.spread * np.where(g < 0, -1, 1)
        inside = np.minimum(np.maximum(g, self.low), self.high)
        u, slope = (np.exp(inside),) * 2 if self.kind == "log" else (np.sinh(inside), np.cosh(inside))
        return self.shift + self.width * (u + slope * (g - inside)), self.width * self.spread * slope

    def interval(self, t: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The ends, (2, ...), of the interval that is even about t and 2·`reach` wide in y."""
        y, slope = self.inverse(t)
        if self.kind == "log":
            # The ends are a factor above and below y, as seen from the pole.
            distance = np.abs(slope) / self.spread
            y = y + np.sign(self.width) * (np.hypot(distance, reach) - distance)
        return np.array([y - reach, y + reach])

    def tangent(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return t and dy/dt. A value that a logarithm does not reach is taken next to its pole."""
        if self.kind == "log":
            y = self.shift + self.width * np.maximum(
                (y - self.shift) / self.width, np.exp(self.centre - 10 * self.spread)
            )
        t = self.forward(y)
        return t, replace(self, spread=self.spread or 1.0).inverse(t)[1]

    @property
    def zeros(self) -> np.ndarray:
        """Rows of t and dy/dt, for each place at which y is zero."""
        return self.crossings(np.zeros(1))[:, :, 0]

    def crossings(self, y: np.ndarray) -> np.ndarray:
        """The same for each of these values, along a further axis."""
        t, slope = self.tangent(y)
        mirrored = [(-t - 2 * self.centre / self.spread, -slope)] if self.kind == "fold" else []
        return np.array([(t, slope), *mirrored])


@dataclass(frozen=True, eq=False)
class WarpedOutputs:
    """One output under several standardized warps: a row of `T` and a Σ log dt/dy for each."""

    warps: tuple[OutputWarp, ...]
    T: np.ndarray
    log_jacobians: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, warps: Sequence[OutputWarp]) -> "WarpedOutputs":
        fitted = tuple(warp.standardized(y) for warp in warps)
        T = np.array([warp.forward(y) for warp in fitted])
        slopes = np.abs([warp.inverse(t)[1] for warp, t in zip(fitted, T, strict=True)])
        return cls(fitted, T, -np.log(np.maximum(slopes, 1e-300)).sum(axis=1))


def power_warps(y: np.ndarray, constraint: bool = False) -> list[OutputWarp]:
    """The logarithms that would make `y` linear if it were a power law.

    Engineering outputs often nearly are, and constraints a power law over its limit, less one. A logarithm is left out
    where the output comes too near its pole, since one such row would win it the likelihood.
    """
    low, high, middle = float(y.min()), float(y.max()), float(np.median(y))
    return [
        OutputWarp("log", shift, sign)
        for shift, sign in [(0.0, 1.0), (0.0, -1.0), *([(-1.0, 1.0), (1.0, -1.0)] if constraint else [])]
        if 1e-6 * abs(middle - shift) < min(sign * (low - shift), sign * (high - shift)) < 1e6 * (high - low)
    ]


def skew_warps(y: np.ndarray, end: float, widths: Sequence[float]) -> list[OutputWarp]:
    """Logarithms about points beyond one `end` of `y`, by each of `widths` times its distance from the median."""
    span = float(np.median(y)) - end
    return [OutputWarp("log", end - width * span, width * span) for width in widths if abs(span) > 1e-9 * np.ptp(y)]


def likely_warps(y: np.ndarray) -> list[OutputWarp]:
    """The identity, then the warps worth trying on `y`."""
    skewed = skew_warps(y, float(y.min()), (2, 0.3)) + skew_warps(y, float(y.max()), (1,))
    return [OutputWarp(), *power_warps(y), *skewed]
