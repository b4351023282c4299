"""Which lines of a file are the table.

Lines with a number in some cell come in runs, between comments and lines of words. Each run either starts a section
under a header of its own or continues one. The largest section is the table, and every other line is accounted for.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from sbo.tables.cells import FAILURE, GAP, clean_text, is_number
from sbo.tables.header import COMMENT, RULE, Header, Shape, count_wanted, find_header, is_units, numbered_header
from sbo.tables.splitting import SEPARATORS, SPACE, extent, extents, has_number, is_spaced, split

SAMPLE_LINES = 300
SHAPE_ROWS = 20
# Of very long rows, fewer are sampled.
SAMPLE_CHARACTERS, LEAST_SHAPE_ROWS = 500_000, 5
# Nothing, a rule, a fence, or the second line of Abaqus's names.
EMPTY = re.compile(r'[\s,;|"]*$|[\s|:+,;]*[-=_*~#]{3}[-=_*~#\s|:+,;]*$|```|[^@\d]*+@Loc \d')
TEXT = "text without numbers"


@dataclass
class Section:
    """Rows, as indices of lines, that share a header or the lack of one."""

    header: Header | None
    shape: Shape
    rows: list[int] = field(default_factory=list)
    header_lines: list[int] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.header.names) if self.header else self.shape.width

    @property
    def weight(self) -> float:
        # Squared, so that a long list of settings does not outweigh a short, wide table.
        return len(self.rows) * len(self.shape.numeric) ** 2 * (1 if self.header else 0.5) / self.shape.width**0.5


def choose_separator(lines: Sequence[str]) -> str:
    """The separator that finds the numbers, then fits the header, then gives rows of equal length."""
    sample = lines if len(lines) <= 2 * SAMPLE_LINES else [*lines[:SAMPLE_LINES], *lines[-SAMPLE_LINES:]]
    text = "\n".join(sample)
    present = [mark for mark in SEPARATORS if mark in text or mark == ";" or (is_spaced(mark) and "\t" in text)]
    found = {mark: section for mark in present if (section := find_table(sample, mark))}
    if not found:
        first = next(iter(content(sample)), 0)
        return max(SEPARATORS[:4], key=sample[first].count)
    digits = {mark: _digits(sample, section, mark) for mark, section in found.items()}

    def merit(mark: str) -> tuple[float, ...]:
        section = found[mark]
        header, several = section.header, section.width > 1
        fits = 1 + header.exact if header else 0
        plausible = 2 * digits[mark] >= max(digits.values()) and (several or not header or "," not in header.names[0])
        cells = [split(sample[index], mark) for index in _spread(sample, section.rows, 5 * SHAPE_ROWS)]
        regular = sum(
            section.width == len(row) or extent(row) in (section.width, section.shape.width) for row in cells
        ) / len(cells)
        deliberate = bool(header) and several and mark in SEPARATORS[:3]
        return plausible, fits, round(regular, 2), deliberate, several, digits[mark]

    return max(found, key=merit)


def find_table(lines: Sequence[str], separator: str, header: int | None = None) -> Section | None:
    """The largest section or, given the index of its header, the first that is more than settings."""
    sections: list[Section] = []
    for above, rows in _runs(lines, separator):
        if rows:
            _place(lines, above, rows, separator, sections)
        elif sections and not is_spaced(separator):
            sections[-1].rows += _wordy_rows(lines, above, sections[-1], separator)
    if header is not None and (tabular := [each for each in sections if 2 * len(each.shape.numeric) > each.width]):
        under = [each for each in sections if each.header and header in each.header.fitting]
        return min(under or tabular, key=lambda section: section.rows[0])
    return max(reversed(sections), key=lambda section: section.weight, default=None)


def table_without_numbers(lines: Sequence[str], separator: str) -> Section:
    """A bare header, or choices whose results are all still to come."""
    filled = content(lines)
    rows = [split(lines[index], separator) for index in filled[:SAMPLE_LINES]]
    if not rows or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("it holds no table: no line has numbers between commas, semicolons, tabs or spaces")
    shape, top = Shape(lines[filled[0]], len(rows[0]), len(rows[0]), ()), 1 + (len(rows) > 1 and is_units(rows[1]))
    return Section(find_header(lines, filled[:top], shape, separator), shape, filled[top:], filled[:top])


def bare_header(lines: Sequence[str], section: Section | None, wanted: Sequence[str | int]) -> list[str]:
    """The names that close a file, if they are its table's: all else is at most settings, or lacks the wanted names."""
    first = max(section.rows[-1] + 1 if section else 0, len(lines) - SHAPE_ROWS)
    tail = {i: _bare_names(lines[i]) for i in range(first, len(lines)) if not EMPTY.match(lines[i])}
    named = [
        index for index, cells in tail.items() if not is_units(cells) or len(tail) == 1 or count_wanted(cells, wanted)
    ]
    if not named or (section and section.header and count_wanted(section.header.names, wanted)):
        return []
    names, below = tail[named[-1]], "".join(lines[named[-1] + 1 : named[-1] + 2])
    ruled = RULE.fullmatch(below) and (not section or 2 * len(section.shape.numeric) <= section.shape.width)
    alone = not section and content(lines)[:1] in ([], named[-1:])
    return names if count_wanted(names, wanted) or ruled or alone else []


def _bare_names(line: str) -> list[str]:
    line = line[comment.end() :] if (comment := COMMENT.match(line)) else line
    return [clean_text(name) for name in split(line, next((s for s in SEPARATORS if s in line.strip()), SPACE))]


def other_lines(lines: Sequence[str], table: Section, separator: str) -> dict[str, list[int]]:
    """The lines outside the table that someone may have meant as rows, by the reason for which they are not."""
    outside = np.ones(len(lines), bool)
    outside[table.rows + table.header_lines] = False
    start = min(table.rows[:1] + table.header_lines)
    # Fortran fills a field with stars when a number does not fit, and in a single column that looks like a rule.
    below = [row + 1 for row in table.rows if row + 1 < len(lines)] if table.width == 1 else []
    reasons = {"a number that overflowed": [i for i in below if lines[i] == "*" * len(lines[i - 1])]}
    for index in (index for index in np.flatnonzero(outside).tolist() if not EMPTY.match(lines[index])):
        comment = COMMENT.match(lines[index])
        cells = [cell for cell in split(lines[index][comment.end() if comment else 0 :], separator) if cell]
        count = sum(map(is_number, cells))
        is_row = count > 1 and 2 * count > len(cells)
        if comment:
            reason = (
                "commented out" if is_row and index > start and table.shape.width <= len(cells) <= table.width else None
            )
        elif is_row or (count and index > start):
            reason = "under another header, or with other columns"
        else:
            reason = TEXT if index > start else None
        if reason:
            reasons.setdefault(reason, []).append(index)
    return reasons


def sort_rows(lines: Sequence[str], table: Section, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the table's rows and their extents, less remarks that hold a number, such as `Elapsed,12`."""
    rows = np.array(table.rows, int)
    widths = extents([lines[index] for index in table.rows], separator)
    keep = np.ones(len(rows), bool)
    for position in np.flatnonzero((widths < table.shape.width) | is_spaced(separator)).tolist():
        line = lines[table.rows[position]]
        if line.lstrip()[0].isalpha():
            keep[position] = 0 not in table.shape.words(split(line, separator)[:1])
    return rows[keep], widths[keep]


def content(lines: Sequence[str]) -> list[int]:
    return [index for index, line in enumerate(lines) if not (EMPTY.match(line) or COMMENT.match(line))]


def _runs(lines: Sequence[str], separator: str) -> Iterator[tuple[list[int], list[int]]]:
    """Yield each run of lines with numbers, after the lines that lead up to it."""
    above: list[int] = []
    filled = (index for index, line in enumerate(lines) if not EMPTY.match(line))
    for numeric, run in groupby(filled, lambda i: not COMMENT.match(lines[i]) and has_number(lines[i], separator)):
        if numeric:
            yield above, list(run)
            above = []
        else:
            above = list(run)
    yield above, []


def _place(lines: Sequence[str], above: list[int], rows: list[int], separator: str, sections: list[Section]) -> None:
    """Add a run to its section, and move that section to the end of the list."""
    shape = Shape.of([lines[index] for index in _spread(lines, rows, SHAPE_ROWS)], separator)
    interrupted = any(not COMMENT.match(lines[index]) for index in above)
    current = next((each for each in reversed(sections) if _continues(each, shape, separator, interrupted)), None)
    if current and current.header and not is_spaced(separator):
        wordy = _wordy_rows(lines, above, current, separator)
        above, rows = sorted(set(above) - set(wordy)), wordy + rows
    header = find_header(lines, above, shape, separator)
    if not (current and current.header and current.shape.width == shape.width):
        header, rows = _settle_start(lines, above, rows, shape, separator, header)
    if header and current and current.header and not _replaces(header, current.header, lines):
        header = None
    if header:
        named = (section for section in sections if section.header and section.header.names == header.names)
        current = next(named, None)
    section = current or Section(header, shape)
    if len(shape.numeric) > len(section.shape.numeric) and shape.width <= section.width:
        section.shape = shape
    section.rows += rows
    section.header_lines += header.lines if header else ()
    # The oldest of many sections are stray lines, and looking through them all would take quadratic time.
    others = [other for other in sections if other is not section]
    if len(others) > SAMPLE_LINES:
        others.remove(min(others, key=lambda other: other.weight))
    sections[:] = [*others, section]


def _settle_start(
    lines: Sequence[str], above: list[int], rows: list[int], shape: Shape, separator: str, header: Header | None
) -> tuple[Header | None, list[int]]:
    """Move the border between a header and its rows: names and units may hold numbers, and rows may hold none."""
    count = 0
    for index in rows[: min(len(rows) - 1, SAMPLE_LINES)]:
        cells = split(lines[index], separator)
        words = shape.words(cells)
        if header:
            is_row = not (words and is_units(cells) and all(cell == "1" for cell in cells if is_number(cell)))
        else:
            is_row = not words or (words[0] != shape.numeric[0] and 2 * len(words) < len(shape.numeric))
            is_row = is_row and (len(cells) == shape.cells or extent(cells) == shape.width)
        if is_row:
            break
        count += 1
    above, rows = above + rows[:count], rows[count:]
    header = find_header(lines, above, shape, separator) if count else header
    if not header and (header := numbered_header(lines, rows, separator)):
        return header, rows[1:]
    while above and not is_spaced(separator) and _is_wordy_row(lines[above[-1]], shape, separator):
        if not (earlier := find_header(lines, above[:-1], shape, separator)):
            break
        header, above, rows = earlier, above[:-1], above[-1:] + rows
    return header, rows


def _continues(section: Section, shape: Shape, separator: str, interrupted: bool) -> bool:
    """Whether rows of this shape may belong to the section. Below words, they must look more like its own."""
    if interrupted and (0 in shape.numeric) != (0 in section.shape.numeric):
        return False
    if section.header and not is_spaced(separator):
        return not interrupted or shape.cells >= section.shape.width
    return shape.width == section.width


def _replaces(header: Header, earlier: Header, lines: Sequence[str]) -> bool:
    """Whether a line amid the rows is a header. A remark may have the right number of words by chance."""
    names = [name for name in header.names if name]
    if 2 * len(set(names)) <= len(names):
        return False
    if set(names) & set(earlier.names):
        return True
    remark = COMMENT.match(lines[header.lines[0]]) or not header.exact or "" in header.names[1 : extent(header.names)]
    remark = remark or any("=" in name or ": " in name for name in names)
    return not remark or extent(header.names) > len(earlier.names)


def _wordy_rows(lines: Sequence[str], indices: list[int], section: Section, separator: str) -> list[int]:
    names = list(section.header.names) if section.header else None
    rows = [index for index in indices if _is_wordy_row(lines[index], section.shape, separator, amid=True)]
    return [index for index in rows if split(lines[index], separator) != names]


def _is_wordy_row(line: str, shape: Shape, separator: str, amid: bool = False) -> bool:
    """Whether a line without a number is a row nonetheless: `steel,round,` until its result comes, or `failed`."""
    cells = split(line, separator)
    numeric = set(shape.numeric)
    labels = [cell for index, cell in enumerate(cells) if index not in numeric and cell.strip("-")]
    marks = amid and all(FAILURE.match(cell) or GAP.fullmatch(cell) for cell in cells) and line.strip("-–.,; \t")
    fits = len(cells) == shape.cells and not shape.words(cells) and not COMMENT.match(line)
    return fits and bool(marks or (labels and labels[0][0] not in "(["))


def _digits(lines: Sequence[str], section: Section, separator: str) -> float:
    """Estimate how many digits of the file lie in the section's numbers."""
    rows = [split(lines[index], separator) for index in _spread(lines, section.rows, SHAPE_ROWS)]
    digits = sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if is_number(cell))
    return digits * len(section.rows) / len(rows)


def _spread(lines: Sequence[str], rows: list[int], count: int) -> list[int]:
    count = min(count, max(LEAST_SHAPE_ROWS, SAMPLE_CHARACTERS // max(len(lines[rows[0]]), 1)))
    return rows[:: -(-len(rows) // count)]
