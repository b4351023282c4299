"""The names and units of a table, from the lines above its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sbo.tables.cells import UNIT, clean_text, is_number, is_word
from sbo.tables.splitting import extent, is_spaced, name_splits, split

# A mark that starts a cell such as #N/A or #DIV/0! starts no comment.
COMMENT = re.compile(r"\s*(?:#+(?!N/A|[A-Z/0]+[!?])|%+|!+|//+)")
HEADER_LINES = 8


@dataclass(frozen=True)
class Shape:
    """How many cells a typical row has, how many up to the last filled one, and which columns hold numbers."""

    cells: int
    width: int
    numeric: tuple[int, ...]

    @classmethod
    def of(cls, lines: Sequence[str], separator: str) -> "Shape":
        rows = [split(line, separator) for line in lines]
        votes: Counter[int] = Counter()
        for row in rows:
            votes[extent(row)] += sum(map(is_number, row)) ** 2
        width = votes.most_common(1)[0][0]
        rows = [row for row in rows if extent(row) == width]
        rows = rows[len(rows) // 2 :]  # The first may be names or units.
        columns = [[row[index] for row in rows] for index in range(width)]
        numeric = [i for i, cells in enumerate(columns) if sum(map(is_number, cells)) > sum(map(is_word, cells))]
        return cls(len(rows[0]), width, tuple(numeric))

    def words(self, cells: Sequence[str]) -> list[int]:
        """The numeric columns in which the cells hold a word."""
        return [index for index in self.numeric if index < len(cells) and is_word(cells[index])]

    def admits(self, cells: Sequence[str]) -> bool:
        """Whether cells without a number are a row nonetheless, as `steel,round,` is until its result comes."""
        labels = [cell for index, cell in enumerate(cells) if index not in self.numeric and cell.strip("-")]
        return len(cells) == self.cells and not self.words(cells) and bool(labels) and labels[0][0] not in "(["


@dataclass(frozen=True)
class Header:
    """`lines` are those that gave the names and units. An inexact header has more or fewer cells than the rows."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    lines: tuple[int, ...]
    exact: bool


def find_header(lines: Sequence[str], above: Sequence[int], shape: Shape, separator: str) -> Header | None:
    """Choose among the lines `above` the rows: names of the right count win, then plain lines over comments."""
    above = above[-HEADER_LINES:]
    fitting = {index: cells for index in above if (cells := _fitting(lines[index], shape, separator))}
    plain = [index for index in above if not COMMENT.match(lines[index])]
    if any(index in fitting and not is_units(fitting[index]) for index in plain):
        fitting = {index: cells for index, cells in fitting.items() if index in plain or is_units(cells)}
    # A title fills one cell, whereas names fill most, though perhaps not the first.
    full = [i for i, cells in fitting.items() if any(cells) and 2 * sum(map(bool, cells[1:])) + 2 > len(shape.numeric)]
    if full:
        return _choose(fitting, full)
    for index in reversed(plain):
        cells = [clean_text(cell) for cell in split(lines[index], separator)]
        if sum(map(bool, cells)) < 2 or any(map(is_number, cells)):
            continue
        # R and pandas leave their column of row labels without a name.
        below = lines[min(index + 1, len(lines) - 1)]
        aligned = is_spaced(separator) and lines[index].startswith(" ") and len(below) == len(lines[index])
        if len(cells) == shape.width - 1 and (below.startswith('"') or aligned):
            return Header(("", *cells), (), (index,), True)
        if not is_spaced(separator):
            return Header(tuple(cells), (), (index,), False)
    return None


def is_units(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in filled) > len(filled)


def _fitting(line: str, shape: Shape, separator: str) -> list[str] | None:
    if comment := COMMENT.match(line):
        line = line[comment.end() :].lstrip(" " if separator == "\t" and line.count("\t") < shape.cells else " \t")
    for cells in name_splits(line, separator):
        if len(cells) == shape.cells or extent(cells) == shape.width:
            is_row = bool(shape.numeric) and sum(map(is_number, cells)) >= len(shape.numeric) and not is_units(cells)
            return None if is_row else [clean_text(cell) for cell in cells]
    return None


def _choose(fitting: dict[int, list[str]], full: list[int]) -> Header:
    """Of adjacent lines, the one with the most distinct cells holds the names; units lie below it and groups above."""
    block = [full[-1]]
    while block[0] - 1 in full:
        block.insert(0, block[0] - 1)
    # Units may stand apart from their names, below a rule or an empty line.
    if len(full) > 1 and len(block) == 1 and is_units(fitting[block[0]]):
        block.insert(0, full[-2])
    rivals = [index for index in block if index == block[0] or not is_units(fitting[index])]
    line = max(reversed(rivals), key=lambda index: len(set(fitting[index]) - {""}))
    names, used = fitting[line], [line]
    filled = [name for name in names if name]
    if len(set(filled)) < len(filled) and line - 1 in fitting:
        group, groups = "", [*fitting[line - 1], *[""] * len(names)]
        names = [f"{(group := above or group)} {name}".strip() for above, name in zip(groups, names, strict=False)]
    below = [index for index in fitting if index > line]
    units = next((fitting[index] for index in below if is_units(fitting[index])), [])
    return Header(tuple(names), tuple(unit.strip("()[]") for unit in units), (*used, *below), True)
