"""Columns: their types, and how a name that the user typed finds one."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from sbo.tables.cells import COMPLEX, QUANTITY, UNIT, clean_text, is_word, to_number, usual_mark

SAMPLE_CELLS = 1000
UNIT_IN_NAME = re.compile(r"\s*(?:\(([^()]*)\)|\[([^][]*)\])$")


def typed_column(column: pd.Series, mark: str) -> tuple[pd.Series, str]:
    """Turn a column of text into numbers if it is mostly numbers. Return it, and the unit that its cells carried.

    Words among the numbers stay as they are, since `failed` and an empty cell mean different things.
    """
    codes, distinct = pd.factorize(column)
    texts = [clean_text(str(cell)) for cell in distinct]
    bare, unit = _without_unit(texts)
    mark = usual_mark(bare[:SAMPLE_CELLS]) or mark
    values: list[Any] = [to_number(cell, mark) for cell in bare]
    if any(
        value is None and re.search(r"\d[-+]", cell) and COMPLEX.fullmatch(cell)
        for value, cell in zip(values, bare, strict=True)
    ):
        values = [_to_complex(cell) if value is None else value for value, cell in zip(values, bare, strict=True)]
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    numeric = np.array([value is not None for value in values], bool)
    words = np.array([value is None and is_word(text) for value, text in zip(values, texts, strict=True)], bool)
    if counts[numeric].sum() <= counts[words].sum():
        values, unit = [None] * len(texts), ""
    cells = [value if value is not None else text or np.nan for value, text in zip(values, texts, strict=True)]
    # The code of an empty cell is −1, which picks the NaN at the end.
    return pd.Series(np.array([*cells, np.nan], object)[codes], column.index).infer_objects(), unit


def _without_unit(texts: list[str]) -> tuple[list[str], str]:
    """Strip a unit that every number of the column carries. Mixed units stay words, and are refused when used."""
    quantities = [QUANTITY.fullmatch(text) for text in texts]
    units = {quantity[2].strip(" []") for quantity in quantities if quantity}
    if len(units) != 1 or any(to_number(text, ".") for text in texts):
        return texts, ""
    return [quantity[1] if quantity else text for quantity, text in zip(quantities, texts, strict=True)], units.pop()


def _to_complex(cell: str) -> complex | None:
    try:
        return complex(cell.replace("i", "j"))
    except ValueError:
        return None


def numbers(column: pd.Series) -> np.ndarray:
    """The column as floats, with NaN for every cell that is not a real number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    return np.array([_real(cell) for cell in column], float)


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


def matching_columns(labels: Iterable[Any], name: str) -> list[Any]:
    """The labels that match the name as typed; failing that, loosely; failing that, without a unit in brackets."""
    labels = list(labels)
    spellings: list[Callable[[Any], str]] = [str, loose, lambda label: loose(UNIT_IN_NAME.sub("", str(label)))]
    for spelling, wanted in zip(spellings, [name, loose(name), loose(name)], strict=True):
        if found := [label for label in labels if spelling(label) == wanted]:
            return found
    return []


def find_column(labels: Iterable[Any], name: str) -> Any:
    labels = list(labels)
    found = matching_columns(labels, name)
    if len(found) > 1:
        raise ValueError(f"{name!r} could be any of the columns {found}; rename them or give the full name")
    if not found:
        close = difflib.get_close_matches(name, [str(label) for label in labels], n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        listed = ", ".join(repr(label) for label in labels[:40]) + (", …" if len(labels) > 40 else "")
        raise ValueError(f"there is no column {name!r}{hint}; the columns are {listed}")
    return found[0]
