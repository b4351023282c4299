"""Columns: their types, and how a name that the user typed finds one."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from sbo.core.wording import did_you_mean
from sbo.tables.cells import COMPLEX, QUANTITY, UNIT, clean_text, is_word, to_number, usual_mark

SAMPLE_CELLS = 1000
MOST_LISTED = 40
UNIT_IN_NAME = re.compile(r"(?:\(([^()]*)\)|\[([^][]*)\])$")


def typed_column(column: pd.Series, mark: str) -> tuple[pd.Series, str]:
    """Turn a column of text into numbers if it is mostly numbers. Return it, and the unit that its cells carried.

    Words among the numbers stay as they are, since `failed` and an empty cell mean different things.
    """
    codes, distinct = pd.factorize(column)
    written = [str(cell).strip() for cell in distinct.tolist()]
    values, unit = _values(written, mark)
    counts = np.bincount(codes[codes >= 0], minlength=len(written))
    unread = [index for index, value in enumerate(values) if value is None]
    found = counts.sum() - counts[unread].sum()
    if not found or found <= sum(counts[index] for index in unread if is_word(written[index])):
        unread, unit = list(range(len(written))), ""
    for index in unread:
        values[index] = clean_text(written[index]) or np.nan
    # The code of an empty cell is −1, which picks the NaN at the end.
    return pd.Series(np.array([*values, np.nan], object)[codes], column.index).infer_objects(), unit


def _values(cells: list[str], mark: str) -> tuple[list[Any], str]:
    """Each cell's number or None, and a unit that all of the numbers carry. Mixed units are left as words."""
    own_mark = usual_mark(cells[:SAMPLE_CELLS]) or mark
    values: list[Any] = [to_number(cell, own_mark) for cell in cells]
    unread = {index: cell for index, cell in enumerate(cells) if values[index] is None}
    quantities = {index: found for index, cell in unread.items() if (found := QUANTITY.fullmatch(cell))}
    units = {quantity[2].strip(" []") for quantity in quantities.values()}
    if len(units) == 1 and not any(values):
        bare = [quantities[index][1] if index in quantities else cell for index, cell in enumerate(cells)]
        return _values(bare, mark)[0], units.pop()
    # 3i alone is more likely a label than a number.
    if any(COMPLEX.fullmatch(cell) and re.search(r"\d[-+]", cell) for cell in unread.values()):
        values = [_to_complex(unread[index]) if index in unread else value for index, value in enumerate(values)]
    return values, ""


def _to_complex(cell: str) -> complex | None:
    try:
        return complex(cell.replace("i", "j"))
    except ValueError:
        return None


def numbers(column: pd.Series) -> np.ndarray:
    """The column as floats, with NaN for every cell that is not a real number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return np.array([cell if type(cell) is float else _real(cell) for cell in column.tolist()], float)


def _real(cell: Any) -> float | None:
    if isinstance(cell, str):
        return to_number(cell.strip(), ".")
    if isinstance(cell, complex):
        return None if cell.imag else cell.real
    return float(cell) if pd.api.types.is_number(cell) or pd.api.types.is_bool(cell) else None


def texts(column: pd.Series) -> np.ndarray:
    """The column as labels: 7075.0 reads `7075`, and an empty cell reads as the empty text."""
    codes, distinct = pd.factorize(column)
    labels = [repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in distinct]
    return np.array([*labels, ""], object)[codes]


def loose(name: Any) -> str:
    """A name without its case, its spaces and a closing period."""
    return re.sub(r"[\s_]+|\.$", "", unicodedata.normalize("NFKC", str(name)).casefold())


def unit_in_name(name: str) -> str:
    """The unit in `width [mm]` or `width (mm)`, but not the remark in `width (inner)`."""
    found = UNIT_IN_NAME.search(name)
    unit = (found[1] or found[2] or "").strip() if found else ""
    return unit if UNIT.fullmatch(unit) and unit != "1" else ""


class Spellings:
    """Finds labels by a name that the user typed, in a time that does not grow with their number."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.labels = labels if isinstance(labels, pd.Index) else pd.Index(list(labels), object)
        self._indices: dict[Callable[[Any], str], dict[str, list[Any]]] = {}

    def matching(self, name: str) -> list[Any]:
        """The labels that match the name as typed; failing that, loosely; failing that, without a unit in brackets."""
        return (
            self._spelt(str, name)
            or self._spelt(loose, loose(name))
            or self._spelt(_bare, _bare(name) if unit_in_name(name) else loose(name))
        )

    def find(self, name: str) -> Any:
        found, labels = self.matching(name), self.labels
        if len(found) > 1:
            raise ValueError(f"{name!r} could be any of the columns {few(found)}; rename them or give the full name")
        if not found:
            hint = (close := did_you_mean(name, map(str, labels))) and f" ({close})"
            raise ValueError(f"there is no column {name!r}{hint}; the columns are {few(labels)[1:-1]}")
        return found[0]

    def _spelt(self, spelling: Callable[[Any], str], wanted: str) -> list[Any]:
        if spelling not in self._indices:
            index = self._indices[spelling] = {}
            for label in self.labels.tolist():
                index.setdefault(spelling(label), []).append(label)
        return list(self._indices[spelling].get(wanted, ()))


def _bare(label: Any) -> str:
    return loose(UNIT_IN_NAME.sub("", str(label)))


def matching_columns(labels: Iterable[Any], name: str) -> list[Any]:
    return Spellings(labels).matching(name)


def find_column(labels: Iterable[Any], name: str) -> Any:
    return Spellings(labels).find(name)


def few(labels: Iterable[Any]) -> str:
    """The labels as a list in a message, cut short if they are many."""
    labels = list(labels)
    return f"[{', '.join(map(repr, labels[:MOST_LISTED]))}{', …' * (len(labels) > MOST_LISTED)}]"
