"""The one reader of results tables: it finds the rows, lets pandas parse them, and says what it left out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sbo.core.failures import marked
from sbo.core.files import PathLike
from sbo.tables import layout
from sbo.tables.cells import AMBIGUOUS, GAP, NOT_A_NUMBER, is_number, usual_mark
from sbo.tables.columns import texts, typed_column, unit_in_name
from sbo.tables.source import MAX_COLUMNS, SHEET_ENDINGS, read_lines
from sbo.tables.splitting import SPACE, column_spans, extent, is_spaced, plain, split
from sbo.tables.table import Table, joined, warn

SAMPLE_CELLS = 10_000
SUMMARY = re.compile(
    r"(?i)(?:(?:grand )?totals?|sum|mean|average|avg|median|(?:min|max)(?:imum)?|range|count|variance|cv|s\.?d|std"
    r"|st(?:d|andard)?\.? ?dev(?:iation)?|summe|gesamt|mittelwert|somme|moyenne|promedio)[.:]?"
)
DESIGN_NAME = re.compile(r"(?i)(?:scenario|design(?: point)?|dp|run|case|sample|trial|experiment)[ _#]*\d+")
# Before 3.1, pandas may miss the last bit of a number unless told otherwise.
EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

TableLike: TypeAlias = PathLike | pd.DataFrame | Table
Tables: TypeAlias = TableLike | Sequence[TableLike]


def read_table(path: PathLike, *, sheet: str | None = None, decimal: str | None = None) -> pd.DataFrame:
    """Read a CSV, TSV, whitespace or spreadsheet table of results.

    Empty cells and spreadsheet errors become NaN; other words among numbers, such as `failed`, stay. A `TableWarning`
    tells of rows left out and of guesses made, and `attrs` holds `left_out` (a count), `notes` and `units`.

    Parameters
    ----------
    sheet : the name of a spreadsheet's sheet; by default that with the most numbers
    decimal : "." or ",", for a file whose numbers all read both ways, as 1,234 does
    """
    table = load_table(path, sheet=sheet, decimal=decimal)
    _blank_gaps(table)
    _note_markers(table)
    warn(table.report)
    frame = table.frame.reset_index(drop=True)
    frame.attrs = {"left_out": table.left_out, "notes": table.notes, "units": table.units}
    return frame


def load_table(source: TableLike, *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """Return a file or a DataFrame as a `Table`, in which every word is as written."""
    if isinstance(source, Table):
        return replace(source, notes=list(source.notes), lost=list(source.lost))
    if isinstance(source, pd.DataFrame):
        frame = source.set_axis(_distinct([str(name) for name in source.columns]), axis=1)
        return Table(frame.reset_index(drop=True), units=dict(source.attrs.get("units", {})))
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    path = Path(source)
    table = Table(pd.DataFrame(), str(path), "row" if path.suffix.lower() in SHEET_ENDINGS else "line")
    try:
        lines, separator = read_lines(path, sheet, table.notes)
        _fill(table, lines, separator or layout.choose_separator(lines), decimal)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return table


def load_tables(sources: Tables, *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """Load one table, or stack several."""
    listed: Any = sources if isinstance(sources, list | tuple) else [sources]
    return joined([load_table(source, sheet=sheet, decimal=decimal) for source in listed])


def _fill(table: Table, lines: list[str], separator: str, decimal: str | None) -> None:
    section = layout.find_table(lines, separator) or layout.table_without_numbers(lines, separator)
    if section.width > MAX_COLUMNS:
        raise ValueError(f"it has {section.width:,} columns, more than the limit of {MAX_COLUMNS:,}")
    header = section.header
    names, units = (list(header.names), header.units) if header else ([""] * section.width, ())
    named_designs = sum(bool(DESIGN_NAME.fullmatch(name)) for name in names)
    across = named_designs > max(2, len(names) / 2) and 0 not in section.shape.numeric
    if across:
        # A variable whose values are all text makes a line without numbers.
        span = range(section.rows[0], section.rows[-1])
        section.rows = sorted({*section.rows, *(i for i in span if extent(split(lines[i], separator)) >= len(names))})
    rows, body, body_separator = _body(table, lines, section, separator, strict=not across)
    for reason, indices in layout.other_lines(lines, section, separator).items():
        table.leave_out(np.array(indices) + 1, reason.value, numeric=reason is not layout.Stray.TEXT)
    if across:
        names, body = _transposed(names, body, body_separator)
        table.notes.append(f"the {len(body)} designs are in columns, so each line is a variable or an output")
        table.place, table.left_out, rows, body_separator, units = "design", 0, np.arange(len(body)), "\t", ()
    elif not header:
        table.notes.append(f"no line names the {len(names)} columns, so they are column_1, column_2, …")
    mark = decimal or _decimal_mark(table, body, body_separator)
    _set_columns(table, _parse(body, body_separator, len(names), mark).set_axis(rows + 1), names, units, mark)
    _drop_summaries(table)


def _set_columns(table: Table, parsed: pd.DataFrame, names: list[str], units: Sequence[str], mark: str) -> None:
    """Give the columns their names, types and units, and drop those with neither a name nor a value."""
    columns = {}
    for index, name in enumerate(_distinct(names)):
        column, unit = (parsed[index], "") if parsed[index].dtype.kind in "bif" else typed_column(parsed[index], mark)
        if names[index] or column.notna().any():
            columns[name] = column
            unit = unit or (units[index] if index < len(units) else "") or unit_in_name(names[index])
            if unit.strip("-–") and not re.fullmatch(r"(?i)1|units?:?|none|n/?a", unit):
                table.units[name] = unit
    table.frame = pd.DataFrame(columns)


def _body(
    table: Table, lines: list[str], section: layout.Section, separator: str, strict: bool
) -> tuple[np.ndarray, list[str], str]:
    """Return the rows that line up with the header: their indices, their text, and its separator."""
    rows, widths = layout.sort_rows(lines, section, separator)
    section.rows = rows.tolist()
    body = [lines[index] for index in section.rows]
    misfit = widths > section.width
    if is_spaced(separator):
        short = widths < section.width
        # Only fixed positions can tell which cell a short row lacks.
        spans = column_spans(list(compress(body, ~misfit))) if short.any() else []
        if len(spans) == section.width:
            body, separator = ["\t".join(line[start:end].strip() for start, end in spans) for line in body], "\t"
        elif separator == SPACE:
            body, misfit = [plain(line) for line in body], misfit | short
        else:
            body, separator, misfit = ["\t".join(split(line, separator)) for line in body], "\t", misfit | short
    elif misfit.any() and section.header and strict:
        raise ValueError(
            f"{table.where(rows[misfit] + 1)}: {widths[misfit][0]} cells stand under {section.width} names; "
            f"put quotes round a cell that holds {separator!r}, or name every column"
        )
    table.leave_out(rows[misfit] + 1, f"not {section.width} cells, so their columns cannot be told")
    return rows[~misfit], list(compress(body, ~misfit)), separator


def _transposed(names: list[str], body: list[str], separator: str) -> tuple[list[str], list[str]]:
    rows = [split(line, separator) + [""] * len(names) for line in body]
    text = io.StringIO()
    designs = [[name, *(row[i] for row in rows)] for i, name in enumerate(names) if DESIGN_NAME.fullmatch(name)]
    csv.writer(text, delimiter="\t").writerows(designs)
    return ["design", *(row[0] for row in rows)], text.getvalue().splitlines()


def _decimal_mark(table: Table, body: list[str], separator: str) -> str:
    """Take the mark that most cells prove. If none proves one, 1.234 has a decimal point and 1,234 needs more."""
    step = 1 + len(body) * len(split(body[0], separator)) // SAMPLE_CELLS if body else 1
    cells = [cell for line in body[::step] for cell in split(line, separator)]
    mark = usual_mark(re.sub(r"\s?%$|\s[^\d\s].*", "", cell) for cell in cells if is_number(cell))
    doubtful = [] if mark else [cell for cell in cells if AMBIGUOUS.fullmatch(cell)]
    commas = [cell for cell in doubtful if "," in cell]
    if commas and (separator != ";" or len(commas) < len(doubtful)):
        raise ValueError(
            f"the comma in {commas[0]!r} may mark decimals or thousands; give the decimal mark (--decimal)"
        )
    if mark == "," and len(split(body[0], separator)) == 1:
        table.notes.append(f"{cells[0]!r} was read as one number with a decimal comma, since there is one name")
    if doubtful and separator == ";":
        table.notes.append(f"{doubtful[0]!r} was read as having decimals, not thousands; --decimal overrules that")
    return mark or ("," if commas else ".")


def _parse(body: list[str], separator: str, width: int, mark: str) -> pd.DataFrame:
    # A first line of full length keeps pandas from refusing a table whose rows all stop short.
    text = "\n".join([separator.join(["x"] * width), *body])
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == SPACE else separator,
            header=0,
            names=range(width),
            usecols=range(width),
            index_col=False,
            decimal="." if separator == "," else mark,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
            **EXACT_FLOATS,
        )
    except pd.errors.ParserError:
        frame = None
    if frame is None or len(frame) != len(body):
        raise ValueError("a quotation mark opens a cell and is never closed")
    return frame


def _distinct(names: list[str]) -> list[str]:
    """Name the nameless columns, and number those that share a name, so that asking for it is seen to be ambiguous."""
    names = [name or f"column_{index + 1}" for index, name in enumerate(names)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} (column {index + 1})" for index, name in enumerate(names)]


def _drop_summaries(table: Table) -> None:
    """Leave out closing rows labelled Total, Mean and the like, unless earlier rows use those labels too."""
    frame = table.frame
    if frame.empty or (name := frame.iloc[-1].first_valid_index()) is None or frame[name].dtype.kind in "bifc":
        return
    labels = texts(frame[name])
    end = len(labels)
    while end and SUMMARY.fullmatch(labels[end - 1]):
        end -= 1
    if 0 < end < len(labels) and not any(SUMMARY.fullmatch(label) for label in set(labels[:end])):
        table.leave_out(frame.index[end:], "a summary of the rows above")
        table.frame = frame.iloc[:end].copy()
        table.frame[name] = typed_column(table.frame[name], ".")[0]


def _blank_gaps(table: Table) -> None:
    """In columns of numbers, turn errors and dashes into NaN, and note the words that remain."""
    frame = table.frame
    wordy, labels = np.zeros(len(frame), bool), []
    for label in [label for label, column in frame.items() if column.dtype.kind == "O"]:
        text = np.array([isinstance(cell, str) for cell in frame[label].tolist()], bool)
        if not frame[label][~text].notna().any():
            continue
        gaps = [cell for cell in set(frame[label][text]) if GAP.fullmatch(cell) or NOT_A_NUMBER.fullmatch(cell)]
        blank = frame[label].isin(gaps).to_numpy()
        frame[label] = frame[label].mask(blank).infer_objects()
        if (text & ~blank).any():
            wordy |= text & ~blank
            labels.append(label)
    table.note_rows(frame.index[wordy], "kept", f"words stand among the numbers of {labels}")


def _note_markers(table: Table) -> None:
    """Which columns are outputs is not known here, so the last two stand for them."""
    frame = table.frame
    varying = [column for _, column in frame.select_dtypes("number", "complex").items() if column.nunique() > 1]
    if len(varying) > 2:
        values = np.column_stack(varying)
        rows = marked(values[:, -2:], values[:, :-2], None).any(axis=1)
        table.note_rows(frame.index[rows], "kept", "the last columns hold a marker, as if those runs had failed")
