"""Tables as CSV, TSV or xlsx, in which text stays text."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from sbo.core.files import PathLike, check_output, whole_file
from sbo.tables.cells import NEEDS_APOSTROPHE

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".dat": "\t"}
SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384


def check_table_output(path: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    if path is None:
        return
    check_output(path, inputs)
    if Path(path).suffix.lower() not in (*SEPARATORS, ".xlsx"):
        raise ValueError(f"cannot write {path}: a table's name must end in {', '.join(SEPARATORS)} or .xlsx")


def write_table(table: pd.DataFrame, path: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Write the columns in the format that the path's ending names or, without a path, as CSV to standard output."""
    check_table_output(path, inputs)
    if path is None:
        _guarded(table).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    ending = Path(path).suffix.lower()
    with whole_file(path) as draft:
        if ending == ".xlsx":
            _write_sheet(table, draft)
        else:
            # Excel takes a file for UTF-8 only if it has a byte-order mark; other programs do better without one.
            text = _guarded(table).to_csv(sep=SEPARATORS[ending], index=False, lineterminator="\n")
            draft.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    # Columns of numbers stay in their blocks, which pandas writes many times faster than thousands of single ones.
    table = table.copy()
    for place in [place for place, dtype in enumerate(table.dtypes) if dtype.kind not in "biufc"]:
        table.isetitem(place, table.iloc[:, place].map(_guard))
    return table.set_axis([_guard(name) for name in table.columns], axis=1)


def _guard(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")
    return f"'{cell}" if NEEDS_APOSTROPHE.match(cell) else cell


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > SHEET_ROWS:
        raise ValueError(f"an xlsx sheet holds {SHEET_ROWS:,} rows, not {len(table):,}; write a .csv file")
    if table.shape[1] > SHEET_COLUMNS:
        raise ValueError(f"an xlsx sheet holds {SHEET_COLUMNS:,} columns, not {table.shape[1]:,}; write a .csv file")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(value: Any) -> Any:
        if pd.isna(value):
            return None
        if isinstance(value, bool):
            return value
        # openpyxl would take "=…" for a formula, and would keep only 16 of a float's 17 digits.
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
        cell.data_type = "n" if pd.api.types.is_number(value) and abs(value) < float("inf") else "s"
        return cell

    sheet.append([typed(str(name)) for name in table.columns])
    for row in table.itertuples(index=False):
        sheet.append([typed(value) for value in row])
    book.save(path)
