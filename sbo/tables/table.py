"""A table, with what its reader has to say about it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sbo.tables.columns import find_column, loose, texts


class TableWarning(UserWarning):
    """Rows of a table were left out, or something in it had to be interpreted."""


def warn(notes: Sequence[str]) -> None:
    """Pass the notes on to whoever called the public function that calls this."""
    for note in notes:
        warnings.warn(note, TableWarning, stacklevel=3)


@dataclass
class Table:
    """The index of `frame` says where each row stands in its source, counted in `place`s: lines, rows or designs."""

    frame: pd.DataFrame
    source: str = "the table"
    place: str = "row"
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: int = 0

    def column(self, name: str) -> Any:
        """Return the label of the column that the user means."""
        try:
            return find_column(self.frame.columns, name)
        except ValueError as error:
            across = self.frame.shape[1] and loose(name) in map(loose, texts(self.frame.iloc[:1000, 0]))
            hint = ". That name is in the first column, so the designs seem to be in columns: transpose the table"
            raise ValueError(f"{self.source}: {error}{hint if across else ''}") from None

    @property
    def report(self) -> list[str]:
        return [f"{self.source}: {note}" for note in self.notes]

    def where(self, places: Sequence[int] | np.ndarray | pd.Index) -> str:
        listed = ", ".join(map(str, places[:5])) + (", …" if len(places) > 5 else "")
        return f"{self.place}{'s' * (len(places) > 1)} {listed}"

    def note_rows(self, places: Sequence[int] | np.ndarray | pd.Index, verdict: str, reason: str) -> None:
        if len(places):
            rows = f"{len(places):,} row{'s' * (len(places) > 1)}"
            self.notes.append(f"{rows} {verdict} ({self.where(places)}): {reason}")

    def leave_out(self, places: Sequence[int] | np.ndarray | pd.Index, reason: str) -> None:
        self.left_out += len(places)
        self.note_rows(places, "left out", reason)

    def bad_cells(self, label: Any, bad: np.ndarray, problem: str) -> ValueError:
        """The error for a column's cells that cannot be used, which shows the first of them."""
        cell = texts(self.frame[label][bad].iloc[:1])[0]
        return ValueError(f"{self.source}, {self.where(self.frame.index[bad])}: {cell!r} in column {label!r} {problem}")
