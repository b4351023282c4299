"""Design variables, and the three forms that a design takes.

design  a mapping from names to the user's values
X       a row of numbers for each design: the value itself, 0 or 1 for a binary, the option's index for a choice
U       a row in the unit cube over the variables that are free; each discrete value owns an equal cell
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["real", "integer", "binary", "choice"]
# The most different texts that one input of a model may have.
MOST_CATEGORIES = 200


def significant(values: np.ndarray, digits: int) -> np.ndarray:
    return np.char.mod(f"%.{digits}g", values).astype(float)


@dataclass(frozen=True)
class Variable:
    """One design variable. Binaries and choices take their bounds from their kind.

    `was` is its value, as a number of X, in the runs and tables from before it became a variable.
    `digits` is the number of significant digits that a real value is rounded to, for solvers that read short numbers.
    With a `step`, it takes only the values that lie so far apart, from its lower bound on.
    `start` is its value in the user's present design, as a number of X.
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

    def starting_at(self, value: Any) -> "Variable":
        """The same variable, with the user's `value` as its start."""
        name = f"the start of {self.name!r}"
        if self.kind != "choice" and not isinstance(value, Real | np.bool_):
            raise ValueError(
                f"{name} must be {'true or false' if self.kind == 'binary' else 'a number'}, not {value!r}"
            )
        start = self.encode(value)
        if not self.lower <= start <= self.upper:
            raise ValueError(f"{name}, {start:g}, is outside its bounds, {self.lower:g} to {self.upper:g}")
        if self.kind != "real" and start % 1:
            raise ValueError(f"{name}, {start:g}, is not a whole number")
        return replace(self, start=start)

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


@dataclass(frozen=True)
class Space:
    """An ordered set of variables."""

    variables: tuple[Variable, ...]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def lower(self) -> np.ndarray:
        return np.array([variable.lower for variable in self.variables], float)

    @cached_property
    def upper(self) -> np.ndarray:
        return np.array([variable.upper for variable in self.variables], float)

    @cached_property
    def free(self) -> np.ndarray:
        """The columns of X that have a column in U."""
        return np.flatnonzero(self.lower < self.upper)

    @cached_property
    def discrete(self) -> np.ndarray:
        """For each column of U, whether it takes whole values only."""
        return np.array([self.variables[column].kind != "real" for column in self.free], bool)

    @cached_property
    def ordered(self) -> np.ndarray:
        """For each column of U, whether it is a real or an integer, whose values lie on a line."""
        return np.array([self.variables[column].kind in ("real", "integer") for column in self.free], bool)

    @cached_property
    def logged(self) -> np.ndarray:
        """For each column of U, whether it is log-scaled."""
        return np.array([self.variables[column].log for column in self.free], bool)

    @property
    def has_start(self) -> bool:
        return any(variable.start is not None for variable in self.variables)

    @property
    def centre(self) -> np.ndarray:
        """One row of X: the user's present design, and the middle of the range of each variable that has no start."""
        starts = np.array([[np.nan if v.start is None else v.start for v in self.variables]])
        middle = self.from_unit(np.full((1, len(self.free)), 0.5))
        return self.rounded(np.where(np.isnan(starts), middle, starts)).clip(self.lower, self.upper)

    @property
    def size(self) -> float:
        """The number of distinct designs: infinite unless every free variable is discrete."""
        if not self.discrete.all():
            return math.inf
        return math.prod((self.upper - self.lower + 1)[self.free].tolist())

    def encode(self, designs: Iterable[Mapping[str, Any]]) -> np.ndarray:
        rows = [[variable.encode(design[variable.name]) for variable in self.variables] for design in designs]
        return np.array(rows, float).reshape(-1, len(self.variables))

    def decode(self, X: np.ndarray) -> list[dict[str, Any]]:
        return [{v.name: v.decode(number) for v, number in zip(self.variables, row, strict=True)} for row in X]

    def to_frame(self, X: np.ndarray) -> "pd.DataFrame":
        """The designs as a table of the user's values."""
        import pandas as pd

        columns = {}
        for variable, values in zip(self.variables, X.T, strict=True):
            if variable.kind == "choice":
                options = pd.Series(list(variable.options), dtype=object)
                columns[variable.name] = options.iloc[values.astype(int)].reset_index(drop=True)
            else:
                whole = variable.kind != "real" and not (values % 1).any()
                columns[variable.name] = values.astype(
                    {"integer": int, "binary": bool}[variable.kind] if whole else float
                )
        return pd.DataFrame(columns)

    def contains(self, X: np.ndarray) -> np.ndarray:
        """Whether each row is a design that the search could have proposed."""
        whole = X[:, self.free[self.discrete]]
        return ((self.lower <= X) & (self.upper >= X)).all(axis=1) & (whole == np.round(whole)).all(axis=1)

    def to_unit(self, X: np.ndarray) -> np.ndarray:
        start, width = self._edges
        return (self._stretch(X[:, self.free]) - start) / width

    def stretched(self, U: np.ndarray) -> np.ndarray:
        """The values of the free variables, unrounded, and as logarithms where log-scaled."""
        start, width = self._edges
        return start + U * width

    def from_unit(self, U: np.ndarray, snap: bool = True) -> np.ndarray:
        """Return valid designs or, without `snap`, the smooth map that leaves discrete values fractional."""
        values = self.stretched(U)
        values[:, self.logged] = np.exp(values[:, self.logged])
        X = np.tile(self.lower, (len(U), 1))
        if not snap:
            X[:, self.free] = values
            return X
        values = np.where(U <= 0, self.lower[self.free], np.where(U >= 1, self.upper[self.free], values))
        # A value that is zero but for rounding must count as none.
        values[np.abs(values) < 1e-15 * np.abs(self.lower[self.free])] = 0
        X[:, self.free] = np.where(self.discrete, np.round(values) + 0.0, values)
        return np.clip(self.rounded(X), self.lower, self.upper)

    def rounded(self, X: np.ndarray) -> np.ndarray:
        """The designs on the steps and with the digits that the solver is given."""
        X = X.copy()
        for column, variable in enumerate(self.variables):
            if variable.step:
                steps = np.round((X[:, column] - variable.lower) / variable.step)
                # As typed: 0.1 + 2 × 0.1 is not 0.3.
                X[:, column] = (
                    np.round(variable.lower + steps * variable.step, 3 - math.floor(math.log10(variable.step))) + 0.0
                )
            if variable.digits and variable.kind == "real":
                X[:, column] = significant(X[:, column], variable.digits)
        return X

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        margin = 0.5 * self.discrete
        start, end = self._stretch(np.array([self.lower[self.free] - margin, self.upper[self.free] + margin]))
        return start, end - start

    def _stretch(self, values: np.ndarray) -> np.ndarray:
        # Earlier data may lie outside the bounds, even at zero on a log scale.
        return np.log(np.maximum(values, np.finfo(float).tiny), out=values.astype(float), where=self.logged)
