"""A text file or a spreadsheet as lines of text, within the stated limits."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from sbo.core.files import decoded
from sbo.tables.cells import AMBIGUOUS
from sbo.tables.header import COMMENT
from sbo.tables.splitting import join_quoted

MAX_BYTES = 2 * 2**30
MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_LINE = 100 * MAX_COLUMNS
MAX_SHEET_CELLS = 100_000_000
SHEET_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_lines(path: Path, sheet: str | None, encoding: str | None, notes: list[str]) -> tuple[list[str], str | None]:
    """Return the lines, and their separator if the file settles it."""
    if path.is_dir() or path.is_char_device():
        raise ValueError("it is a folder or a device, not a table")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**30} GiB; split it or drop columns")
    if path.suffix.lower() in SHEET_ENDINGS:
        return _sheet_lines(path, sheet, notes), "\t"
    if sheet is not None:
        raise ValueError(f"it is a text file, so it has no sheet {sheet!r}")
    return _text_lines(path, encoding), None


def _text_lines(path: Path, encoding: str | None) -> list[str]:
    data = _unzipped(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    if not data.strip():
        raise ValueError("the file is empty")
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
        raise ValueError(f"it has more lines than the limit of {MAX_ROWS:,}; split it")
    text = decoded(data, encoding).rstrip("\0\x1a")
    if "\0" in text:
        raise ValueError(
            "it is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; "
            "give its encoding (--encoding, encoding), save it as UTF-8 CSV, or name it .xlsx"
        )
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE:
        raise ValueError(f"it has a line longer than the limit of {MAX_LINE:,} characters ({MAX_COLUMNS:,} columns)")
    if '"' in text:
        join_quoted(lines)
    # Runs may be labelled #1, #2, …; one such line among plain numbers is a row commented out.
    if "\n#1" in text and not re.search(r"\n *[-+.\d]", text):
        lines = [f"'{line}" if re.match(r"#\d", line) else line for line in lines]
    return lines


def _unzipped(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            # Seeking unpacks without keeping, so a file past the limit takes no memory.
            if file.seek(MAX_BYTES + 1) > MAX_BYTES:
                raise ValueError(f"unpacked, it is larger than the limit of {MAX_BYTES // 2**30} GiB; split it")
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged, or not a gzip file ({error})") from error


def _sheet_lines(path: Path, name: str | None, notes: list[str]) -> list[str]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if name is not None and name not in book.sheet_names:
                raise ValueError(f"it has no sheet {name!r}; its sheets are {book.sheet_names}")
            names = book.sheet_names
            visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            wanted = visible if name is None else [name]
            sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in wanted]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is damaged, locked by a password, or not a spreadsheet ({error})") from error
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise ValueError(f"the sheets {wanted} are empty; it has {names}, and a hidden one is read only by --sheet")
    sheet = max(filled, key=_numbers_in)
    if name is None and (len(filled) > 1 or visible != names):
        notes.append(f"of the sheets {names}, read {sheet.name!r}, the visible one with the most numbers")
    text = io.StringIO()
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_row_text, rows))
    return text.getvalue().split("\n")


def _numbers_in(sheet: Any) -> float:
    """An estimate from the first rows."""
    rows = sheet.to_python(nrows=200, preserve_errors=True)
    return sum(isinstance(value, float) for row in rows for value in row) * sheet.height / len(rows)


def _row_text(row: list[Any]) -> list[str]:
    cells = [_cell_text(value) for value in row]
    # Beside true numbers, `#4 bar` is a label and starts no comment.
    if COMMENT.match(cells[0]) and any(isinstance(value, float) for value in row):
        cells[0] = f"'{cells[0]}"
    return cells


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        # An error cell has its text, such as #NUM!, as its value.
        return str(getattr(value, "value", value)).replace("\r", "").replace("\n", " ")
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps a true 1.234 from being read as a thousand among cells typed with decimal commas.
    return text + "0" if len(text) < 9 and AMBIGUOUS.fullmatch(text) else text


def _check_unpacked_size(path: Path) -> None:
    """A small archive can unpack to gigabytes, and one stray cell far from the table makes a sheet as large."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is larger than the limit of {MAX_BYTES // 2**30} GiB; save it as CSV")
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            # The stated corner counts cells that are merely formatted, so only filled ones may condemn the sheet.
            if corner and _area([corner.groups()]) > MAX_SHEET_CELLS:
                filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                if filled and _area(filled) > MAX_SHEET_CELLS:
                    raise ValueError(f"a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells; delete strays")


def _area(addresses: list[Any]) -> int:
    letters = max((letters for letters, _ in addresses), key=lambda letters: (len(letters), letters))
    columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return columns * max(int(row) for _, row in addresses)
