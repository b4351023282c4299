"""One design variable, and the values that it may take."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, Literal

import numpy as np

from sbo.core.scatter import Scatter

Kind = Literal["real", "integer", "binary", "choice"]
# A grid's values have at most so many significant digits. One within this share of a step from a value stands for it.
GRID_DIGITS, GRID_TOLERANCE = 12, 1e-6


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    return np.char.mod(f"%.{digits}g", values).astype(float)


@lru_cache(maxsize=1024)
def _decimals(number: float) -> int:
    """The places that it was typed with."""
    return -int(Decimal(repr(float(number))).as_tuple().exponent)


@dataclass(frozen=True)
class Variable:
    """One design variable. Binaries and choices take their bounds from their kind.

    `was` is its value, as a number of X, in the runs and tables from before it became a variable.
    A real value is rounded to `digits` significant digits and `decimals` places, for solvers that read short numbers.
    With a `step`, it takes only the values that lie so far apart, from its lower bound on.
    `start` is its value in the user's present design, as a number of X.
    `when` is the condition under which it is active, as `sbo.core.conditions` reads it.
    `scatter` is the error in its value as built.
    """

    name: str
    kind: Kind = "real"
    lower: float = 0.0
    upper: float = 1.0
    log: bool = False
    options: tuple[Any, ...] = ()
    digits: int | None = None
    step: float | None = None
    start: float | None = None
    was: float | None = None
    decimals: int | None = None
    when: str | None = None
    scatter: Scatter | None = None

    def __post_init__(self) -> None:
        if self.kind == "choice" and not self.options:
            raise ValueError(f"variable {self.name!r} is a choice with no options")
        if self.kind in ("binary", "choice"):
            object.__setattr__(self, "lower", 0.0)
            object.__setattr__(self, "upper", len(self.options) - 1.0 if self.kind == "choice" else 1.0)
        self._check_bounds()
        if self.kind == "integer":
            if math.ceil(self.lower) > self.upper:
                raise ValueError(f"variable {self.name!r} has no integer in its bounds [{self.lower}, {self.upper}]")
            object.__setattr__(self, "lower", float(math.ceil(self.lower)))
            object.__setattr__(self, "upper", float(math.floor(self.upper)))
        if self.step is not None:
            self._check_step(self.step)
            top = self.lower + (self.levels - 1) * self.step
            object.__setattr__(self, "upper", float(self.nearest(np.array(top))))
            self._check_printed()

    @property
    def spacing(self) -> float:
        """The distance between its values; 0 if it is continuous."""
        return self.step or float(self.kind != "real")

    @property
    def levels(self) -> float:
        """How many values it can take."""
        if not self.spacing:
            return math.inf if self.lower < self.upper else 1.0
        return math.floor((self.upper - self.lower) / self.spacing + GRID_TOLERANCE) + 1.0

    @property
    def values(self) -> np.ndarray:
        """All of them, unless it is continuous."""
        return self.nearest(self.lower + self.spacing * np.arange(self.levels))

    def nearest(self, numbers: np.ndarray) -> np.ndarray:
        """The nearest values that it can take."""
        if self.step:
            steps = np.round((numbers - self.lower) / self.step)
            # As typed: 0.1 + 2 × 0.1 is not 0.3.
            numbers = np.where(steps <= 0, self.lower, np.round(self.lower + steps * self.step, self._places))
        elif self.spacing:
            numbers = np.round(numbers)
        return np.clip(numbers, self.lower, self.upper) + 0.0

    @property
    def _places(self) -> int:
        size = math.floor(math.log10(max(abs(self.lower), abs(self.upper)))) + 1
        return min(max(_decimals(self.lower), _decimals(self.spacing)), GRID_DIGITS - size)

    def tidied(self, numbers: np.ndarray) -> np.ndarray:
        """Those that miss its grid by rounding alone are put on it."""
        nearest = self.nearest(numbers)
        return np.where(np.abs(numbers - nearest) <= GRID_TOLERANCE * (self.step or 0), nearest, numbers)

    def printed(self, numbers: np.ndarray) -> np.ndarray:
        """With the digits that the solver is given."""
        if self.decimals is not None:
            size, origin = 10.0**-self.decimals, 0.0 if self.step else self.lower
            numbers = np.round(origin + np.round((numbers - origin) / size) * size, 3 + self.decimals) + 0.0
        return significant(numbers, self.digits) if self.digits and self.kind == "real" else numbers

    def fault(self, number: float) -> str:
        """Why it cannot take this value, as the rest of a sentence; empty if it can."""
        number = float(self.tidied(np.array(number)))
        if not self.lower <= number <= self.upper:
            return f"is outside the bounds, {self.lower:g} to {self.upper:g}"
        if (nearest := float(self.nearest(np.array(number)))) == number:
            return ""
        if not self.step:
            return "is not a whole number"
        return f"is off its steps of {self.step:g} from {self.lower:g}; the nearest value is {nearest:.12g}"

    def stepping(self, step: Any) -> "Variable":
        """The same variable, with the user's `step`."""
        if isinstance(step, bool) or not isinstance(step, Real):
            raise ValueError(f"the step of {self.name!r} must be a positive number, not {step!r}")
        stepped = replace(self, step=float(step))
        return stepped if self.start is None else stepped.starting_at(self.start)

    def scattering(self, scatter: Scatter | None) -> "Variable":
        """The same variable, with this error as built. A fixed whole number takes fractions then."""
        if scatter and self.kind != "real" and not (self.kind == "integer" and self.lower == self.upper):
            remedy = "; make it a real with a step of 1" * (self.kind == "integer")
            raise ValueError(
                f"{self.name!r} has a tolerance, but a variable of type {self.kind} cannot scatter{remedy}"
            )
        if scatter and scatter.relative and self.lower == self.upper == 0:
            raise ValueError(f"the tolerance of {self.name!r} is a share of its value, which is 0; give an amount")
        return replace(self, kind="real" if scatter else self.kind, scatter=scatter)

    def starting_at(self, value: Any) -> "Variable":
        """The same variable, with the user's `value` as its start."""
        name = f"the start of {self.name!r}"
        if self.kind != "choice" and not isinstance(value, Real | np.bool_):
            raise ValueError(
                f"{name} must be {'true or false' if self.kind == 'binary' else 'a number'}, not {value!r}"
            )
        start = self.encode(value)
        if fault := self.fault(start):
            raise ValueError(f"{name}, {start:.12g}, {fault}")
        return replace(self, start=float(self.nearest(np.array(start))))

    def _check_step(self, step: float) -> None:
        name, size = f"the step of {self.name!r}", max(abs(self.lower), abs(self.upper))
        if self.kind in ("binary", "choice"):
            raise ValueError(f"variable {self.name!r} is a {self.kind}, which takes no step")
        if not step > 0:
            raise ValueError(f"{name} must be a positive number, not {step:g}")
        if self.kind == "integer" and step % 1:
            raise ValueError(f"{name}, {step:g}, is not a whole number, as an integer's must be")
        if (self.upper - self.lower) / step < 1 - GRID_TOLERANCE:
            raise ValueError(f"{name}, {step:g}, exceeds its range, {self.lower:g} to {self.upper:g}")
        if step * GRID_TOLERANCE < size * 10.0 ** -(GRID_DIGITS + 2):
            raise ValueError(f"{name}, {step:g}, is too fine for values as large as {size:g}; leave it out")

    def _check_printed(self) -> None:
        """A solver that is given fewer digits than the grid has would see values off it."""
        ends = self.spacing * np.arange(10)
        values = self.nearest(np.concatenate([self.lower + ends, self.upper - ends]))
        for value, shown in zip(values.tolist(), self.printed(values).tolist(), strict=True):
            if abs(shown - value) > max(GRID_TOLERANCE * self.spacing, 10.0 ** (1 - GRID_DIGITS) * abs(value)):
                raise ValueError(
                    f"the step of {self.name!r} gives the value {value:.12g}, which its digits or a template round to "
                    f"{shown:.12g}; print it with more"
                )

    def _check_bounds(self) -> None:
        name, bounds = f"variable {self.name!r}", f"[{self.lower}, {self.upper}]"
        if self.lower is None or self.upper is None:
            raise ValueError(f"{name} has missing bounds {bounds}; give it a lower and an upper bound")
        if not (math.isfinite(self.lower) and math.isfinite(self.upper)):
            raise ValueError(f"{name} has infinite or NaN bounds {bounds}; give it finite ones")
        if self.lower > self.upper:
            raise ValueError(f"{name} has reversed bounds {bounds}; the lower bound must not exceed the upper")
        if self.log and self.lower <= 0:
            raise ValueError(f"{name} is log-scaled, so its bounds {bounds} must be positive")

    def encode(self, value: Any) -> float:
        if self.kind != "choice":
            return float(value)
        for index, option in enumerate(self.options):
            # An option may be an array, such as a section's dimensions, whose == is no truth value.
            if option is value or (
                np.array_equal(option, value) if isinstance(option, np.ndarray) else option == value
            ):
                return float(index)
        raise ValueError(f"{value!r} is not an option of variable {self.name!r}: {list(self.options)}")

    def formerly(self, value: Any) -> "Variable":
        """The same variable, with the user's `value` as what it `was`. That may lie outside the bounds."""
        if self.kind != "choice" and not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
            raise ValueError(f"was: must be {'true or false' if self.kind == 'binary' else 'a number'}, not {value!r}")
        if self.kind == "binary" and value not in (0, 1):
            raise ValueError(f"was: must be true or false, not {value!r}")
        return replace(self, was=self.encode(value))

    def decode(self, number: float) -> Any:
        if self.kind == "choice":
            return self.options[int(number)]
        # In earlier data an integer variable may hold a fraction, which must not be rounded away.
        if self.kind == "real" or number % 1:
            return float(number)
        return int(number) if self.kind == "integer" else bool(number)

    def numbers(self, codes: np.ndarray) -> np.ndarray:
        """The values behind a column of X, if the variable `is_numeric`."""
        return np.array(self.options, float)[codes.astype(int)] if self.kind == "choice" else codes

    @property
    def is_numeric(self) -> bool:
        """Whether its values have sizes, as all but a choice's do, and a choice among stock gauges does too."""
        return all(isinstance(option, Real) and math.isfinite(option) for option in self.options)
