"""How a variable scatters as built: an error that is added to its nominal value.

z  a standard normal score. Each kind of scatter is a rising map from z to the error, so all share one kind of draw.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

# A distribution is kept as its quantiles at these scores, since a store holds no code. Rarer ones count as the last.
SCORES = np.linspace(-7, 7, 281)
MOST_RELIABILITY = 1 - 1e-9


@dataclass(frozen=True)
class Scatter:
    """`size` is a normal error's standard deviation or half a uniform band: an amount, or a share if `relative`."""

    kind: Literal["normal", "uniform", "quantiles"]
    size: float = 1.0
    relative: bool = False
    quantiles: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "quantiles", tuple(self.quantiles))

    @classmethod
    def of(cls, given: Any, place: str, kind: Literal["normal", "uniform"] = "normal") -> "Scatter | None":
        """From a number, a share such as "2%" or a SciPy distribution; None for no scatter. `place` names it."""
        if given is None:
            return None
        if inverse := getattr(given, "ppf", None) or getattr(given, "icdf", None):
            return cls("quantiles", quantiles=_quantiles(inverse, place))
        relative = isinstance(given, str) and given.strip().endswith("%")
        try:
            size = float(given.strip()[:-1]) / 100 if relative else given
        except ValueError:
            size = None
        if isinstance(size, bool) or not isinstance(size, Real) or not math.isfinite(size):
            raise ValueError(f'{place} must be a number, or a share such as "2%", not {given!r}')
        if size < 0:
            raise ValueError(f"{place} is {given}, but a deviation cannot be negative")
        return cls(kind, float(size), relative) if size else None

    def error(self, z: np.ndarray, nominal: np.ndarray | float) -> np.ndarray:
        if self.kind == "uniform":
            from scipy.special import erf

            z = erf(z / math.sqrt(2))
        elif self.kind == "quantiles":
            z = np.interp(z, SCORES, self.quantiles)
        return z * self.size * (np.abs(nominal) if self.relative else 1)

    def deviation(self, nominal: float) -> float:
        """Half the width of the middle 68%, which for a normal error is its standard deviation."""
        return float(np.ptp(self.error(np.array([-1.0, 1.0]), nominal))) / 2

    def text(self, unit: str = "") -> str:
        size = f"{100 * self.size:.3g}%" if self.relative else f"{self.size:.3g} {unit}".rstrip()
        if self.kind == "quantiles":
            low, high = self.error(np.array([-1.96, 1.96]), 0)
            return f"95% within {low:+.3g} to {high:+.3g} {unit}".rstrip()
        return f"std {size}" if self.kind == "normal" else f"+/- {size}"


def _quantiles(inverse: Any, place: str) -> tuple[float, ...]:
    from scipy.special import ndtr

    try:
        values = np.asarray(inverse(ndtr(SCORES)), float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{place} must be one distribution with its parameters, as in norm(0, 0.05): {error}"
        ) from None
    if values.shape != SCORES.shape or not np.isfinite(values).all() or not np.ptp(values):
        raise ValueError(f"{place} is a distribution without finite quantiles; its scale must be a positive number")
    low, high = np.interp([-2.5, 2.5], SCORES, values)
    if max(low, -high) > (high - low) / 10:
        raise ValueError(
            f"{place} is a distribution from about {low:.3g} to {high:.3g}, but it is that of the error which is "
            "added to the nominal value; move it to about zero, as in norm(0, 0.05) or uniform(-0.1, 0.2)"
        )
    return tuple(values.tolist())


def checked_reliability(reliability: Any) -> float:
    """A share, or text such as "99.9%"."""
    share = reliability
    if isinstance(share, str) and (text := share.strip()).endswith("%") and text[:-1].replace(".", "", 1).isdigit():
        share = float(text[:-1]) / 100
    if not isinstance(share, Real) or not 0.5 <= float(share) <= MOST_RELIABILITY:
        raise ValueError(
            f'reliability must be a share from 0.5 to just below 1, such as 0.95 or "99.9%", not {reliability!r}'
        )
    return float(share)
