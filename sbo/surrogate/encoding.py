"""The columns of a user's table as numbers, with one indicator column for each category of a text column."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from sbo.core.space import MOST_CATEGORIES
from sbo.surrogate.activity import Condition, rest_inactive

MOST_INPUTS, UNKNOWN = 1000, -1
# An input is outside the data once it is beyond their range by this share of it.
OUTSIDE_MARGIN = 0.02

Categories = tuple[str, ...] | None


def labels_of(column: Any) -> np.ndarray:
    """The cells as text, with 2 and 2.0 alike, since one table may hold as floats what another holds as integers."""
    return np.array([repr(float(cell)).removesuffix(".0") if isinstance(cell, Real) else str(cell) for cell in column])


def find_categories(X: Any) -> tuple[Categories, ...]:
    """For each column of a DataFrame, its sorted labels if it is of a category type or holds text, else None."""
    found: list[Categories] = []
    for name, column in X.items():
        if column.dtype.kind in "mM":
            raise ValueError(f"Input {name!r} holds dates or durations. Convert it to numbers, or leave it out.")
        cells = column.dropna().unique() if column.dtype.kind == "O" else []
        words = [cell for cell in cells if isinstance(cell, str) and not _is_number(cell)]
        if column.dtype.name != "category" and not words:
            found.append(None)
        elif column.dtype.name != "category" and len(cells) > max(10, 5 * len(words)):
            raise ValueError(
                f"Input {name!r} holds numbers and also the text {words[0]!r}. Correct that cell, "
                'or make the column categorical with astype("category").'
            )
        elif len(cells) > MOST_CATEGORIES:
            raise ValueError(
                f"Input {name!r} has {len(cells):,} categories; the limit is {MOST_CATEGORIES}. "
                "If it only labels the rows, leave it out."
            )
        else:
            found.append(tuple(np.unique(labels_of(cells)).tolist()))
    return tuple(found)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def numbered(X: Any, names: tuple[str, ...], categories: tuple[Categories, ...]) -> Any:
    """The table with each category replaced by its index, a new one by `UNKNOWN`, and an empty cell by NaN."""
    if not any(categories):
        return X
    import pandas as pd

    frame = X.copy() if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object))
    if frame.shape[1] != len(names):
        raise ValueError(f"X has {frame.shape[1]} columns, but the model was fitted on {len(names)}: {list(names)}.")
    if all(isinstance(label, str) for label in frame.columns) and tuple(frame.columns) != names:
        raise ValueError(f"X has the columns {list(frame.columns)}; the model needs {list(names)}, in the same order.")
    for position, (name, known) in enumerate(zip(names, categories, strict=True)):
        if known:
            found, cells = pd.factorize(frame.iloc[:, position])
            labels = labels_of(cells).tolist()
            if unseen := [label for label in labels if label not in known]:
                message = f"Input {name!r} has the category {unseen[0]!r}; the model knows only {list(known)}"
                warnings.warn(f"{message}, and predicts their average with a wide interval.", stacklevel=2)
            indices = [known.index(label) if label in known else UNKNOWN for label in labels]
            frame.isetitem(position, np.array([*indices, np.nan])[found])
    return frame


@dataclass(frozen=True, eq=False)
class Encoding:
    """For each input: its name, its categories or None, the range of its codes, and whether it has only the ends.

    A study adds, by column: the `kinds` of its integers and binaries, its `starts`, and when an input is active.
    """

    names: tuple[str, ...]
    categories: tuple[Categories, ...]
    low: np.ndarray
    high: np.ndarray
    two_valued: np.ndarray | bool = False
    kinds: dict[int, str] = field(default_factory=dict)
    starts: dict[int, float] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()

    @cached_property
    def width(self) -> np.ndarray:
        """The range of each input or, for a constant one, its size."""
        return np.where(self.high > self.low, self.high - self.low, np.abs(self.high) + (self.high == 0))

    @property
    def spans(self) -> list[int]:
        """How many inputs of an expansion each one takes."""
        return [len(known) if known else 1 for known in self.categories]

    @cached_property
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """Inputs are drawn in to within a billion ranges of the data, so that no power of them overflows."""
        return self.low - 1e9 * self.width, self.high + 1e9 * self.width

    def codes(self, X: Any) -> np.ndarray:
        """The table as floats, with the index of each category."""
        return np.asarray(numbered(X, self.names, self.categories), dtype=float)

    def rested(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes with each inactive input at its resting value, and 1 or 0 for whether each cell is active."""
        if not self.conditions:
            return codes, np.ones(codes.shape)
        rested, active = rest_inactive(self.conditions, list(codes.T), np.equal, np.ones(len(codes)))
        return np.column_stack(rested), np.column_stack(active)

    def expand(self, codes: np.ndarray) -> np.ndarray:
        """The inputs of an expansion: each categorical column is replaced, in place, by its indicators."""
        if not any(self.categories):
            return codes
        columns = zip(codes.T[:, :, None], self.categories, strict=True)
        return np.hstack(
            [(x == np.arange(len(known))) + (x == UNKNOWN) / len(known) if known else x for x, known in columns]
        )

    def contract(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient in the expanded columns as one in the user's, with zero for the categorical ones."""
        last = np.cumsum(self.spans) - 1
        return np.where([known is None for known in self.categories], gradient[..., last], 0.0)

    def decode(self, codes: np.ndarray) -> Any:
        """The inverse of `codes`: a DataFrame if the inputs have names or categories, else the array itself."""
        if not any(self.categories) and self.names == default_names("x", len(self.names)):
            return codes
        import pandas as pd

        columns = zip(self.names, codes.T, self.categories, strict=True)
        return pd.DataFrame({name: np.array(known)[x.astype(int)] if known else x for name, x, known in columns})


def at_ends(codes: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each input, whether it has no value inside its range."""
    return ((codes == low) | (codes == high)).all(axis=0)


def given_names(y: Any) -> tuple[str, ...] | None:
    """The names that a DataFrame or a Series gives the outputs."""
    labels = getattr(y, "columns", [getattr(y, "name", None)])
    return tuple(labels) if all(isinstance(label, str) for label in labels) else None


def default_names(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}{index}" for index in range(count))
