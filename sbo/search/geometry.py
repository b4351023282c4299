"""Distances between designs, the inputs that models see, and the box that one step searches."""

from dataclasses import dataclass

import numpy as np

from sbo.core.space import Space
from sbo.search import settings


def _choices(space: Space, U: np.ndarray, by_size: bool) -> list[np.ndarray]:
    """A 0/1 column for each option, or one where there are two; `by_size` keeps numbers, such as gauges."""
    blocks = []
    for axis in np.flatnonzero(~space.ordered):
        variable = space.variables[space.free[axis]]
        count = int(variable.upper) + 1
        index = np.clip(U[:, [axis]] * count, 0, count - 1).astype(int)
        if by_size and count > 2 and variable.is_numeric:
            blocks.append(np.array(variable.options, float)[index])
        else:
            blocks.append(index == np.arange(int(count == 2), count))
    return blocks


def coordinates(space: Space, U: np.ndarray, option_distance: float = settings.OPTION_DISTANCE) -> np.ndarray:
    """P: the unit cube, but with all options of a choice equally far apart."""
    return np.hstack([U[:, space.ordered], *(option_distance * block for block in _choices(space, U, False))])


def features(space: Space, U: np.ndarray) -> np.ndarray:
    """The user's values, so that power laws show; logarithms if log-scaled; then the choices."""
    return np.hstack([space.stretched(U)[:, space.ordered], *_choices(space, U, True)])


def unrounded(space: Space, U: np.ndarray, clip: bool = True) -> np.ndarray:
    """Rows of X with valid discrete values, but without the rounding of reals that would hide a small step."""
    X = space.from_unit(U, snap=False)
    X = space.canonical(np.where(space.spacing > 0, space.nearest(X), X))
    return X.clip(space.lower, space.upper) if clip else X


def onto_bounds(U: np.ndarray) -> np.ndarray:
    """Points of a unit box, on the bounds that they graze."""
    return np.where(U < 1e-10, 0, np.where(U > 1 - 1e-10, 1, U))


def snapped(space: Space, U: np.ndarray) -> np.ndarray:
    """Move points to where they would be run: onto discrete values, the solver's digits, and bounds that they graze."""
    U = onto_bounds(U)
    rounded = space.discrete | [space.variables[column].digits is not None for column in space.free]
    rounded |= bool(space.conditions or space.repair)
    return np.where(rounded, space.to_unit(space.from_unit(U)), U) if rounded.any() else U


def active_axes(space: Space, u: np.ndarray) -> np.ndarray:
    """For each axis, whether its variable counts at this point."""
    return space.active(unrounded(space, u[None]))[0, space.free] if space.conditions else np.ones(len(u), bool)


def separated(P: np.ndarray, rows: np.ndarray, separation: float, most: int) -> np.ndarray:
    """The first `most` of `rows` that keep `separation` from the earlier ones along some axis."""
    kept: list[int] = []
    leading = settings.LEADING_ROWS
    rows = np.concatenate([rows[:leading], rows[leading :: 1 + len(rows) // leading]])
    while len(rows) and len(kept) < most:
        kept.append(rows[0])
        rows = rows[1:][np.abs(P[rows[1:]] - P[rows[0]]).max(axis=1) >= separation]
    return np.array(kept, int)


def model_rows(d: int, width: int) -> int:
    """How many runs the models of a region see."""
    return int(np.clip(0.75 * (d + 1) * (d + 2), settings.LEAST_ROWS, max(settings.MOST_ROWS, 2 * d))) + width - 1


@dataclass(frozen=True, eq=False)
class Region:
    """A box in the unit cube about the row `focus`, and the `rows` that its models are fitted to."""

    focus: int
    radius: float
    lower: np.ndarray
    upper: np.ndarray
    rows: np.ndarray

    @classmethod
    def about(cls, space: Space, U: np.ndarray, focus: int, radius: float, rows: np.ndarray) -> "Region":
        # A discrete variable can always reach its neighbours, and a choice all of its options.
        centre, X = np.clip(U[focus], 0, 1), space.from_unit(U[[focus]])
        neighbours = np.vstack([X - space.spacing, X + space.spacing]).clip(space.lower, space.upper)
        steps = np.abs(space.to_unit(neighbours) - centre).max(axis=0)
        reach = np.where(space.ordered, np.maximum(radius, 1.4 * steps * space.discrete), 1)
        return cls(focus, radius, np.maximum(centre - reach, 0), np.minimum(centre + reach, 1), rows)

    def holds(self, U: np.ndarray) -> np.ndarray:
        return ((self.lower - 1e-12 <= U) & (self.upper + 1e-12 >= U)).all(axis=1)
