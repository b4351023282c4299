"""A table, with what its reader has to say about it."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sbo.core.space import Space
from sbo.tables.columns import Spellings, loose, texts, unit_in_name


class TableWarning(UserWarning):
    """Rows of a table were left out, or something in it had to be interpreted."""


def warn(notes: Sequence[str]) -> None:
    """Pass the notes on to whoever called the public function that calls this."""
    for note in notes:
        warnings.warn(note, TableWarning, stacklevel=3)


@dataclass
class Table:
    """The index of `frame` says where each row stands in its source, counted in `place`s: lines, rows or designs.

    `lost` repeats the notes on rows that were left out though they hold numbers.
    `declared` is the space of the study that names the columns, and the rows as its designs if it has conditions.
    """

    frame: pd.DataFrame
    source: str = "the table"
    place: str = "row"
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: int = 0
    lost: list[str] = field(default_factory=list)
    earlier_report: tuple[str, ...] = ()
    declared: tuple[Space, np.ndarray] | None = field(default=None, repr=False, compare=False)
    _spellings: Spellings | None = field(default=None, repr=False, compare=False)

    @property
    def spellings(self) -> Spellings:
        if self._spellings is None or not self._spellings.labels.is_(self.frame.columns):
            self._spellings = Spellings(self.frame.columns)
        return self._spellings

    def column(self, name: str, unit: str = "") -> Any:
        """Return the label of the column that the user means, unless it is in another unit than the one expected."""
        try:
            label = self.spellings.find(name)
        except ValueError as error:
            across = self.frame.shape[1] and loose(name) in map(loose, texts(self.frame.iloc[:1000, 0]))
            hint = ". That name is in the first column, so the designs seem to be in columns: transpose the table"
            raise ValueError(f"{self.source}: {error}{hint if across else ''}") from None
        given, expected = self.units.get(label, ""), unit or unit_in_name(name)
        if given and expected and _spelt(given) != _spelt(expected):
            raise ValueError(
                f"{self.source}: column {label!r} is in {given!r}, where {expected!r} is expected; "
                "convert it, or spell the two alike if they are the same unit"
            )
        return label

    @property
    def report(self) -> list[str]:
        return [*self.earlier_report, *(f"{self.source}: {note}" for note in self.notes)]

    def where(self, places: Sequence[int] | np.ndarray | pd.Index) -> str:
        listed = ", ".join(map(str, places[:5])) + (", …" if len(places) > 5 else "")
        return f"{self.place}{'s' * (len(places) > 1)} {listed}"

    def place_of(self, row: int | str) -> str:
        return ", line ".join(row.rsplit(":", 1)) if isinstance(row, str) else f"{self.source}, {self.place} {row}"

    def note_rows(self, places: Sequence[int] | np.ndarray | pd.Index, verdict: str, reason: str) -> None:
        if len(places):
            rows = f"{len(places):,} row{'s' * (len(places) > 1)}"
            self.notes.append(f"{rows} {verdict} ({self.where(places)}): {reason}")

    def leave_out(self, places: Sequence[int] | np.ndarray | pd.Index, reason: str, numeric: bool = True) -> None:
        self.left_out += len(places)
        self.note_rows(places, "left out", reason)
        self.lost += self.notes[-1:] if numeric and len(places) else []

    def bad_cells(self, label: Any, bad: np.ndarray, problem: str) -> ValueError:
        """The error for a column's cells that cannot be used, which shows the first of them."""
        cell = texts(self.frame[label][bad].iloc[:1])[0]
        return ValueError(f"{self.source}, {self.where(self.frame.index[bad])}: {cell!r} in column {label!r} {problem}")


def joined(tables: Sequence[Table]) -> Table:
    """Stack tables by the names of their columns. A row's place then names its table too, as `runs.csv:7` does."""
    if len(tables) == 1:
        return tables[0]
    labels: list[str] = []
    frames, units = [], dict[str, str]()
    for number, table in enumerate(tables, 1):
        known = [name for name in labels if name not in table.frame and table.spellings.matching(name)]
        known += [name for name in labels if name in table.frame]
        names = {table.column(name, units.get(name, "")): name for name in known}
        source = f"table {number}" if table.source == Table.source else table.source
        frames.append(table.frame.rename(columns=names).set_axis([f"{source}:{row}" for row in table.frame.index]))
        labels = list(dict.fromkeys([*labels, *frames[-1].columns]))
        units = {names.get(label, label): unit for label, unit in table.units.items()} | units
    # As objects, so that the column of an empty table has no say in the type.
    frame = pd.concat([frame.astype(object) for frame in frames]).infer_objects()
    report = tuple(note for table in tables for note in table.report)
    return Table(frame, "the tables", "line", units, left_out=sum(t.left_out for t in tables), earlier_report=report)


def _spelt(unit: str) -> str:
    unit = re.sub(r"[*·^.()-]", "", loose(unit).replace("μ", "u"))
    return re.sub("degrees?|°", "deg", unit)
