"""What is wanted of a simulation's named outputs, and its translation to pymoo's F, G and H."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sbo.history import EQUALITY_TOLERANCE, History


@dataclass(frozen=True)
class Objective:
    name: str
    maximize: bool = False


@dataclass(frozen=True)
class Constraint:
    """lower ≤ output ≤ upper. Equal limits make an equality, which holds within `tolerance` (default: 0.01%)."""

    name: str
    lower: float = -math.inf
    upper: float = math.inf
    tolerance: float | None = None

    @property
    def equality(self) -> bool:
        return self.lower == self.upper

    def __str__(self) -> str:
        if self.equality:
            return f"{self.name} = {self.upper:g}"
        if self.lower == -math.inf:
            return f"{self.name} <= {self.upper:g}"
        if self.upper == math.inf:
            return f"{self.name} >= {self.lower:g}"
        return f"{self.lower:g} <= {self.name} <= {self.upper:g}"


@dataclass(frozen=True)
class Column:
    """One column of F, G or H: (output − offset) / scale. A negative scale turns the sense round."""

    name: str
    offset: float
    scale: float


@dataclass(frozen=True)
class Goals:
    """The objectives and constraints of a study. One output may be both."""

    objectives: tuple[Objective, ...]
    constraints: tuple[Constraint, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        """Each output once, in the order of the columns of `values` below."""
        return list(dict.fromkeys([goal.name for goal in self.objectives] + [goal.name for goal in self.constraints]))

    @property
    def n_obj(self) -> int:
        return len(self.objectives)

    @property
    def n_eq(self) -> int:
        return sum(constraint.equality for constraint in self.constraints)

    @property
    def n_ieq(self) -> int:
        return len(self.columns) - self.n_obj - self.n_eq

    @cached_property
    def columns(self) -> list[Column]:
        """F, G and H side by side. Limits are relative, so that pascals and metres weigh alike in a violation."""
        F = [Column(objective.name, 0.0, -1.0 if objective.maximize else 1.0) for objective in self.objectives]
        G, H = [], []
        for constraint in self.constraints:
            name, tolerance = constraint.name, constraint.tolerance
            if constraint.equality:
                scale = tolerance / EQUALITY_TOLERANCE if tolerance else abs(constraint.upper) or 1.0
                H.append(Column(name, constraint.upper, scale))
                continue
            for limit, sign in ((constraint.lower, -1), (constraint.upper, 1)):
                if math.isfinite(limit):
                    G.append(Column(name, limit, sign * (abs(limit) or 1.0)))
        return F + G + H

    def to_pymoo(self, values: np.ndarray) -> np.ndarray:
        """Turn rows of the user's outputs, (n, len(names)), into F, G and H side by side."""
        values = np.asarray(values, float).reshape(-1, len(self.names))
        return np.column_stack([(values[:, self.names.index(c.name)] - c.offset) / c.scale for c in self.columns])

    def history(self, X: np.ndarray, values: np.ndarray, pending: np.ndarray | None = None) -> History:
        """Build the search's view of rows with the user's outputs. NaN in a row that is not pending is a failure."""
        return History.of(X, self.to_pymoo(values), self.n_obj, self.n_ieq, pending)
