"""The rows of a table as runs: designs with results, designs still pending, and failures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sbo.space import Space, Variable
from sbo.tables.cells import FAILURE, GAP, NOT_A_NUMBER, is_word, to_number
from sbo.tables.columns import loose, matching_columns, numbers, texts
from sbo.tables.placeholders import placeholder_rows
from sbo.tables.reader import Tables, load_tables
from sbo.tables.table import Table

TRUTHS = {"true": 1, "yes": 1, "y": 1, "on": 1, "x": 1, "1": 1, "false": 0, "no": 0, "n": 0, "off": 0, "0": 0}
STATUS_COLUMNS = ("status", "state")
WAITING = re.compile(r"(?i)pending|running|queued|waiting|interrupted|todo")


@dataclass(frozen=True, eq=False)
class Runs:
    """X is in the numeric form of `sbo.space`; Y is as the user wrote it, and NaN in failed and pending rows."""

    X: np.ndarray
    Y: np.ndarray
    pending: np.ndarray
    notes: list[str]


def read_runs(
    source: Tables,
    space: Space,
    outputs: Sequence[str],
    units: Mapping[str, str] | None = None,
    failed_values: Sequence[float] | None = None,
) -> Runs:
    """Take a study's variables and outputs from a table by name. `units` are the study's, and must be the table's."""
    table = load_tables(source)
    X, labels = read_designs(table, space, units or {})
    output_labels = [table.column(name, (units or {}).get(name, "")) for name in outputs]
    Y, pending = read_results(table, X, labels, output_labels, failed_values, "taken as")
    return Runs(X, Y, pending, table.report)


def read_designs(table: Table, space: Space, units: Mapping[str, str]) -> tuple[np.ndarray, list[Any]]:
    """Return X and the label of each variable's column, and cut the table down to the rows that are whole designs."""
    labels = [_label(table, variable, units.get(variable.name, "")) for variable in space.variables]
    X = np.column_stack([_encoded(table, label, v) for label, v in zip(labels, space.variables, strict=True)])
    usable = np.isfinite(X).all(axis=1)
    table.leave_out(table.frame.index[~usable], "a variable is empty, or is none of its options")
    if len(X) and not usable.any():
        name = space.names[np.isfinite(X).sum(axis=0).argmin()]
        raise ValueError(f"{table.source}: no row is a whole design; check the values of {name!r} against the study")
    table.frame = table.frame[usable]
    return X[usable], labels


def read_results(
    table: Table,
    X: np.ndarray,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    failed_values: Sequence[float] | None,
    verdict: str,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs and which rows are pending, and note each kind of row that has no results.

    `failed_values` are the numbers that mark a failure; None has them recognized.
    """
    frame = table.frame
    Y, failed = np.empty((len(frame), len(outputs))), np.zeros(len(frame), bool)
    for index, label in enumerate(outputs):
        Y[:, index], marked = _output(table, label)
        failed |= marked
    others = frame.drop(columns=[label for label in (*inputs, *outputs) if label is not None])
    marked, waiting = _statuses(others)
    failed |= marked
    table.note_rows(frame.index[failed], f"{verdict} failed", "a word, an error or NaN marks the run")
    if failed_values is None:
        witnesses = others.select_dtypes("number", "complex").to_numpy(float, na_value=np.nan)
        placeholders = placeholder_rows(X, np.where(failed[:, None], np.nan, Y), witnesses)
    else:
        placeholders = {value: np.any(value == Y, axis=1) for value in failed_values}
    for value, rows in placeholders.items():
        doubt = "; if it is a true result, use --failed-value none" if failed_values is None else ""
        table.note_rows(frame.index[rows & ~failed], f"{verdict} failed", f"{value:g} stands in for a result{doubt}")
        failed |= rows
    pending = ~failed & (waiting | np.isnan(Y).any(axis=1))
    table.note_rows(frame.index[pending], f"{verdict} pending", "an output is missing")
    Y[failed | pending] = np.nan
    return Y, pending


def input_numbers(table: Table, label: Any, advice: str = "") -> np.ndarray:
    """A numeric input, with NaN where it is empty. Any other text is a slip that the user should put right."""
    values, words = _numbers_and_words(table, label)
    bad = np.array([not (GAP.fullmatch(w) or NOT_A_NUMBER.fullmatch(w)) for w in words], bool)
    if bad.any():
        raise table.bad_cells(label, _among(np.isnan(values), bad), f"is not a number{advice}")
    return np.where(np.isfinite(values), values, np.nan)


def option_indices(column: pd.Series, options: Sequence[Any]) -> np.ndarray:
    """The index of the option that each cell names, exactly or else loosely; NaN if it names none."""
    names = [str(option) for option in options]
    lookup: dict[Any, float] = {}
    for spelling in (loose, _value_or_text, str):
        keys = [spelling(name) for name in names]
        lookup |= {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    codes, cells = pd.factorize(texts(column))
    found = [lookup.get(cell, lookup.get(_value_or_text(cell), lookup.get(loose(cell), np.nan))) for cell in cells]
    return np.array(found, float)[codes]


def _label(table: Table, variable: Variable, unit: str) -> Any:
    if variable.lower == variable.upper and not matching_columns(table.frame.columns, variable.name):
        return None
    return table.column(variable.name, unit)


def _encoded(table: Table, label: Any, variable: Variable) -> np.ndarray:
    if label is None:
        return np.full(len(table.frame), variable.lower)
    if variable.kind == "choice":
        return option_indices(table.frame[label], variable.options)
    if variable.kind == "binary":
        return np.array([TRUTHS.get(cell.lower(), np.nan) for cell in texts(table.frame[label])], float)
    values = input_numbers(table, label)
    return np.where(np.isnan(values) & (variable.lower == variable.upper), variable.lower, values)


def _output(table: Table, label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return an output's values, and which cells mark a failure."""
    values, words = _numbers_and_words(table, label)
    marks = np.array([not GAP.fullmatch(word) for word in words], bool)
    # A word with digits, such as `~12` or `3 kg`, is more likely a result than a failure.
    slips = [bool(re.search(r"\d", w)) and not (FAILURE.search(w) or NOT_A_NUMBER.fullmatch(w)) for w in words]
    if any(slips):
        problem = "is not a number; correct it, empty the cell, or write 'failed'"
        raise table.bad_cells(label, _among(np.isnan(values), np.array(slips)), problem)
    if len(words) == len(values) and any(mark and is_word(word) for mark, word in zip(marks, words, strict=True)):
        raise table.bad_cells(label, marks, "is not a number, and an output needs numbers")
    return values, _among(np.isnan(values), marks) | np.isinf(values)


def _numbers_and_words(table: Table, label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the column's numbers, and the text of each cell that has none."""
    column = table.frame[label]
    values = numbers(column)
    if column.dtype.kind in "cO" and any(isinstance(cell, complex) and cell.imag for cell in column[np.isnan(values)]):
        problem = "is a complex number; give its real part, imaginary part or magnitude a column of its own"
        raise table.bad_cells(label, np.isnan(values) & column.notna().to_numpy(), problem)
    return values, texts(column[np.isnan(values)])


def _among(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Spread a mask over the selected rows to one over all rows."""
    mask = np.zeros(len(rows), bool)
    mask[rows] = chosen
    return mask


def _statuses(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows a `status`, `state` or `failed` column marks as failed, and which as waiting."""
    failed, waiting = np.zeros((2, len(frame)), bool)
    for label in frame.columns:
        if loose(label) in STATUS_COLUMNS:
            cells = texts(frame[label])
            failed |= np.array([bool(FAILURE.search(cell)) for cell in cells], bool)
            waiting |= np.array([bool(WAITING.fullmatch(cell)) for cell in cells], bool)
        elif loose(label) == "failed":
            failed |= np.array([TRUTHS.get(cell.lower()) == 1 for cell in texts(frame[label])], bool)
    return failed, waiting


def _value_or_text(text: str) -> float | str:
    value = to_number(text, ".")
    return text if value is None else value
