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

from sbo.core.files import PathLike
from sbo.tables import layout, summaries
from sbo.tables.cells import AMBIGUOUS, GAP, NOT_A_NUMBER, is_number, usual_mark
from sbo.tables.columns import few, typed_column, unit_in_name
from sbo.tables.header import Header, as_names
from sbo.tables.source import MAX_COLUMNS, SHEET_ENDINGS, read_lines
from sbo.tables.splitting import SPACE, column_spans, extent, is_spaced, plain, split
from sbo.tables.table import Table, joined, warn

SAMPLE_CELLS = 10_000
DESIGN_NAME = re.compile(r"(?i)(?:scenario|design(?: point)?|dp|run|case|sample|trial|experiment)[ _#]*\d+")
# Before 3.1, pandas may miss the last bit of a number unless told otherwise.
EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}

TableLike: TypeAlias = PathLike | pd.DataFrame | Table
Tables: TypeAlias = TableLike | Sequence[TableLike]


def read_table(
    path: PathLike,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, whitespace or spreadsheet table of results.

    Empty cells and spreadsheet errors become NaN; other words among numbers, such as `failed`, stay. A `TableWarning`
    tells of rows left out and of guesses made, and `attrs` holds `left_out` (a count), `notes` and `units`.

    Parameters
    ----------
    sheet : the name of a spreadsheet's sheet; by default the visible one with the most numbers
    decimal : "." or ",", for a file whose numbers all read both ways, as 1,234 does
    header : the number of the line that holds the names, from 1; 0 if none does
    encoding : that of a text file which is not in UTF-8 or Windows-1252, and has no byte-order mark
    """
    table = load_table(path, sheet=sheet, decimal=decimal, header=header, encoding=encoding)
    _blank_gaps(table)
    warn(table.report)
    frame = table.frame.reset_index(drop=True)
    frame.attrs = {"left_out": table.left_out, "notes": table.notes, "units": table.units}
    return frame


def load_table(
    source: TableLike,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    wanted: Sequence[str | int] = (),
) -> Table:
    """Return a file or a DataFrame as a `Table`, with every word as written. `wanted` columns show where names are."""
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
        lines, separator = read_lines(path, sheet, encoding, table.notes)
        if header is not None and not 0 <= header <= len(lines):
            raise ValueError(f"it has no {table.place} {header} to take the names from")
        lines, section, separator = _locate(table, lines, separator, header)
        if names := layout.bare_header(lines, section, wanted):
            table.frame = pd.DataFrame(columns=_distinct(names), dtype=float)
        else:
            section = section or layout.table_without_numbers(lines, separator)
            _name(section, lines, separator, header, wanted)
            _fill(table, lines, section, separator, decimal)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return table


def load_tables(sources: Tables, **options: Any) -> Table:
    """Load one table, or stack several. The options are those of `load_table`."""
    listed: Any = sources if isinstance(sources, list | tuple) else [sources]
    return joined([load_table(source, **options) for source in listed])


def _locate(
    table: Table, lines: list[str], separator: str | None, header: int | None
) -> tuple[list[str], layout.Section | None, str]:
    """Find the table with its summaries blanked, since in a short table they would outvote the rows."""
    top = header - 1 if header else None

    def without(indices: list[int]) -> tuple[list[str], layout.Section | None, str]:
        blank = {*indices, *range(top or 0)}
        rest = ["" if index in blank else line for index, line in enumerate(lines)]
        mark = separator or layout.choose_separator(rest)
        return rest, layout.find_table(rest, mark, top), mark

    labelled = summaries.labelled_lines(lines)
    rest, section, mark = without(labelled)
    found = summaries.summary_lines(lines, labelled, section, mark) if section else []
    table.leave_out(np.array(found) + 1, summaries.REASON, numeric=False)
    return (rest, section, mark) if found == labelled else without(found)


def _name(
    section: layout.Section, lines: list[str], separator: str, line: int | None, wanted: Sequence[str | int]
) -> None:
    """Settle the section's header, by the number of its line or else by the wanted names."""
    found = section.header
    if line is None:
        section.header = found and found.settled(lines, wanted)
    elif not line:
        section.header = None
    elif not (found and line - 1 == found.lines[0]):
        if not (names := as_names(lines[line - 1], section.shape, separator)):
            raise ValueError(f"line {line} has no name for each of the {section.shape.width} columns below it")
        section.header = Header.at(line - 1, (found.fitting if found else {}) | {line - 1: names})
        section.rows = [row for row in section.rows if row >= line]
    stale = found.lines if found else ()
    section.header_lines = [*set(section.header_lines) - set(stale), *(section.header.lines if section.header else ())]


def _fill(table: Table, lines: list[str], section: layout.Section, separator: str, decimal: str | None) -> None:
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
        table.leave_out(np.array(indices) + 1, reason, numeric=reason != layout.TEXT)
    if across:
        names, body = _transposed(names, body, body_separator)
        table.notes.append(f"the {len(body)} designs are in columns, so each line is a variable or an output")
        table.place, table.left_out, rows, body_separator, units = "design", 0, np.arange(len(body)), "\t", ()
    elif not header:
        table.notes.append(f"no line names the {len(names)} columns, so they are column_1, column_2, …")
    mark = decimal or _decimal_mark(table, body, body_separator)
    _set_columns(table, _parse(body, body_separator, len(names), mark).set_axis(rows + 1), names, units, mark)
    if (summary := summaries.summary_rows(table.frame)).any():
        table.leave_out(table.frame.index[summary], summaries.REASON, numeric=False)
        table.frame = table.frame[~summary].apply(lambda c: typed_column(c, ".")[0] if c.dtype == object else c)


def _set_columns(table: Table, parsed: pd.DataFrame, names: list[str], units: Sequence[str], mark: str) -> None:
    """Give the columns their names, types and units, and drop those with neither a name nor a value."""
    columns = {}
    for index, name in enumerate(_distinct(names)):
        column = parsed[index]
        column, unit = (column, "") if column.dtype.kind in "bif" else typed_column(column, mark)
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
    # Semicolons stand between cells where the comma marks decimals, and there the point may mark thousands.
    usual = "," if separator == ";" else "."
    if odd := [cell for cell in doubtful if usual not in cell]:
        raise ValueError(f"{odd[0]!r} may mark decimals or thousands; give the decimal mark (--decimal)")
    if mark == "," and len(split(body[0], separator)) == 1:
        table.notes.append(f"{cells[0]!r} was read as one number with a decimal comma, since there is one name")
    return mark or (usual if doubtful else ".")


def _parse(body: list[str], separator: str, width: int, mark: str) -> pd.DataFrame:
    # A first line of full length keeps pandas from refusing a table whose rows all stop short.
    # Its names differ, since pandas takes quadratic time to tell equal ones apart.
    text = "\n".join([separator.join(map(str, range(width))), *body])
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
    table.note_rows(frame.index[wordy], "kept", f"words stand among the numbers of {few(labels)}")
