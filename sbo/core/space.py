"""A set of variables, and the three forms that a design takes.

design  a mapping from names to the user's values
X       a row of numbers for each design: the value itself, 0 or 1 for a binary, the option's index for a choice
U       a row in the unit cube over the variables that are free; each discrete value owns an equal cell
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from sbo.core.conditions import Conditions
from sbo.core.variable import Variable

if TYPE_CHECKING:
    import pandas as pd

# The most different texts that one input of a model may have.
MOST_CATEGORIES = 200
# Past this many settings of the variables that conditions read, designs are counted as if there were no conditions.
MOST_SETTINGS = 100_000


@dataclass(frozen=True)
class Space:
    """An ordered set of variables. `repair` is the user's map from rows of X to those that may be run."""

    variables: tuple[Variable, ...]
    repair: Callable[[np.ndarray], np.ndarray] | None = field(default=None, compare=False)

    def checked(self) -> "Space":
        """Refuse a faulty condition now, and not where it is first needed."""
        self.active(self.lower[None])
        return self

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.variables)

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
        """For each column of U, whether it takes separate values only."""
        return self.spacing[self.free] > 0

    @cached_property
    def spacing(self) -> np.ndarray:
        """For each column of X, the distance between its values; 0 if it is continuous."""
        return np.array([variable.spacing for variable in self.variables], float)

    @cached_property
    def stepped(self) -> np.ndarray:
        """For each column of X, whether it has a step."""
        return np.array([bool(variable.step) for variable in self.variables], bool)

    @cached_property
    def levels(self) -> np.ndarray:
        """For each column of U, how many values it can take."""
        return np.array([self.variables[column].levels for column in self.free], float)

    @cached_property
    def ordered(self) -> np.ndarray:
        """For each column of U, whether it is a real or an integer, whose values lie on a line."""
        return self.differentiable[self.free]

    @cached_property
    def differentiable(self) -> np.ndarray:
        """The same for each column of X. Only these have slopes."""
        return np.array([variable.kind in ("real", "integer") for variable in self.variables], bool)

    @cached_property
    def logged(self) -> np.ndarray:
        """For each column of U, whether it is log-scaled."""
        return np.array([self.variables[column].log for column in self.free], bool)

    @cached_property
    def scattered(self) -> np.ndarray:
        """The columns of X that scatter as built."""
        return np.flatnonzero([variable.scatter is not None for variable in self.variables])

    @cached_property
    def between(self) -> np.ndarray:
        """Those of them that then take values which no design has: the fixed ones, and those with a step."""
        return self.scattered[((self.lower == self.upper) | self.stepped)[self.scattered]]

    @property
    def has_start(self) -> bool:
        return any(variable.start is not None for variable in self.variables)

    @cached_property
    def resting(self) -> np.ndarray:
        """The value that each variable keeps while it is inactive: its start, or else the middle of its range."""
        middle = self._values(np.full((1, len(self.free)), 0.5))[0]
        starts = self._or(middle, [variable.start for variable in self.variables])
        return self._printed(starts)[0].clip(self.lower, self.upper)

    @property
    def centre(self) -> np.ndarray:
        """One row of X: the user's present design, or the middle of the space.

        A variable that was added later and has no start keeps the value that it had, if it can.
        """
        former = [
            v.was if v.was is not None and v.start is None and not v.fault(v.was) else None for v in self.variables
        ]
        X = self._or(self.resting, former) if self.has_start else self.resting[None]
        return self.rounded(X).clip(self.lower, self.upper)

    @cached_property
    def size(self) -> float:
        """The number of distinct designs: infinite unless every free variable is discrete."""
        if not self.discrete.all():
            return math.inf
        return self.count([variable.levels for variable in self.variables], lambda k: self.variables[k].values)

    def count(self, sizes: Sequence[float], axis: Callable[[int], np.ndarray]) -> float:
        """The number of `combinations` of axes of these sizes. Only those that a condition reads are asked for."""
        parents, X = self.conditions.parents, self.resting[None]
        for column in filter(parents.__contains__, self.conditions.order):
            if len(X) * sizes[column] > MOST_SETTINGS:
                return math.prod(sizes)
            X = self._branched(X, column, axis(column))
        if not parents:
            return math.prod(sizes)
        others = [1.0 if column in parents else size for column, size in enumerate(sizes)]
        with np.errstate(over="ignore"):
            return float(np.where(self.active(X), others, 1.0).prod(axis=1).sum())

    def combinations(self, axes: Sequence[np.ndarray]) -> np.ndarray:
        """Every distinct design with these values. Without conditions, the last axis changes fastest."""
        X = self.resting[None]
        for column in self.conditions.order:
            X = self._branched(X, column, axes[column])
        return X

    def active(self, X: np.ndarray) -> np.ndarray:
        """For each cell of X, whether that variable counts in that design."""
        return self.conditions.active(self._tidied(X))

    def inactive(self, design: Mapping[str, Any]) -> list[str]:
        """The names of the variables that do not count in this design."""
        return list(compress(self.names, ~self.active(self.encode([design]))[0])) if self.conditions else []

    def canonical(self, X: np.ndarray) -> np.ndarray:
        """The one form that equal designs share: exactly on a grid that they graze, and inactive variables at rest."""
        X = self._tidied(X)
        return np.where(self.conditions.active(X), X, self.resting) if self.conditions else X

    def redundant(self, X: np.ndarray) -> np.ndarray:
        """Flag the rows that differ from an earlier one, but only in variables that are inactive."""
        if not self.conditions:
            return np.zeros(len(X), bool)
        _, first, groups = np.unique(self.canonical(X) + 0.0, axis=0, return_index=True, return_inverse=True)
        given = np.nan_to_num(self._tidied(X), nan=np.inf)
        return np.asarray((given != given[first[groups.ravel()]]).any(axis=1))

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
        X = self.canonical(X)
        return np.asarray((self.nearest(X) == X).all(axis=1))

    def at_fixed_values(self, X: np.ndarray) -> np.ndarray:
        fixed = self.lower == self.upper
        return np.asarray(np.isclose(X[:, fixed], self.lower[fixed], rtol=1e-9, atol=0).all(axis=1))

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Within the bounds, and each discrete variable at the nearest of its values."""
        X = np.where((self.spacing == 1) & ~self.stepped, np.round(X) + 0.0, X).clip(self.lower, self.upper)
        for column in np.flatnonzero(self.stepped):
            X[:, column] = self.variables[column].nearest(X[:, column])
        return X

    def to_unit(self, X: np.ndarray) -> np.ndarray:
        start, width = self._edges
        return (self._stretch(X[:, self.free]) - start) / width

    def stretched(self, U: np.ndarray) -> np.ndarray:
        """The values of the free variables, unrounded, and as logarithms where log-scaled."""
        start, width = self._edges
        return start + U * width

    def from_unit(self, U: np.ndarray, snap: bool = True) -> np.ndarray:
        """Return valid designs or, without `snap`, the smooth map that leaves discrete values fractional."""
        X = self._values(U, snap)
        return self.repaired(self.rounded(X).clip(self.lower, self.upper)) if snap else X

    def repaired(self, X: np.ndarray) -> np.ndarray:
        """Valid designs as the user's repair leaves them, and valid still."""
        if self.repair is None or not len(X):
            return X
        return self.rounded(self.nearest(self.repair(X))).clip(self.lower, self.upper)

    def rounded(self, X: np.ndarray) -> np.ndarray:
        """The designs as the solver is given them: canonical, and with its digits."""
        return self.canonical(self._printed(X))

    def _values(self, U: np.ndarray, snap: bool = True) -> np.ndarray:
        values = self.stretched(U)
        values[:, self.logged] = np.exp(values[:, self.logged])
        X = np.tile(self.lower, (len(U), 1))
        if not snap:
            X[:, self.free] = values
            return X
        values = np.where(U <= 0, self.lower[self.free], np.where(U >= 1, self.upper[self.free], values))
        # A value that is zero but for rounding must count as none.
        values[np.abs(values) < 1e-15 * np.abs(self.lower[self.free])] = 0
        X[:, self.free] = values
        return self.nearest(X)

    def _printed(self, X: np.ndarray) -> np.ndarray:
        X = X.copy()
        for column, variable in enumerate(self.variables):
            if (variable.digits or variable.decimals is not None) and not variable.step:
                X[:, column] = variable.printed(X[:, column])
        return X

    def _tidied(self, X: np.ndarray) -> np.ndarray:
        X = X.copy() if self.stepped.any() else X
        for column in np.flatnonzero(self.stepped):
            X[:, column] = self.variables[column].tidied(X[:, column])
        return X

    def _branched(self, X: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
        """Each row once for each value, if that variable is active in it."""
        active = self.active(X)[:, column]
        copies = np.where(active, len(values), 1)
        X = np.repeat(X, copies, axis=0)
        X[np.repeat(active, copies), column] = np.tile(values, active.sum())
        return X

    @staticmethod
    def _or(row: np.ndarray, own: Sequence[float | None]) -> np.ndarray:
        """A row of X with these values, and else those of `row`."""
        return np.array([[other if value is None else value for value, other in zip(own, row, strict=True)]], float)

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        lower, margin = self.lower[self.free], 0.5 * self.spacing[self.free]
        # A log scale cannot reach down to zero.
        below = np.where(self.logged, np.minimum(margin, lower / 2), margin)
        start, end = self._stretch(np.array([lower - below, self.upper[self.free] + margin]))
        return start, end - start

    def _stretch(self, values: np.ndarray) -> np.ndarray:
        # Earlier data may lie outside the bounds, even at zero on a log scale.
        return np.log(np.maximum(values, np.finfo(float).tiny), out=values.astype(float), where=self.logged)
