"""Lines into cells, under each separator that a table may have."""

import csv
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from sbo.tables.cells import NUMBER, is_number

SPACE, WIDE_SPACE = " ", "  "
# In order of preference, when they explain a file equally well.
SEPARATORS = ("\t", ";", "|", ",", SPACE, WIDE_SPACE)
QUOTED_LINES = 100

_WORDS = re.compile(r'"[^"]*"|\S+')
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_VECTORS = re.compile(r"[-+\d.eE\s()]+")
# Fortran lets a minus sign take the place of the space between two numbers.
_FUSED = re.compile(r"-(?<=\d-)(?=\d*\.(?:\d*+[EeDd][-+]\d++|\d{3,}+)(?![ijEeDd]))")


def is_spaced(separator: str) -> bool:
    return separator in (SPACE, WIDE_SPACE)


def split(line: str, separator: str) -> list[str]:
    """Return the trimmed cells of a line."""
    if is_spaced(separator):
        line = plain(line)
        cells = _WORDS.findall(line) if separator == SPACE else _WIDE_GAP.split(line.strip())
        return [cell.strip('"').strip() for cell in cells]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def plain(line: str) -> str:
    """Drop from a whitespace line its trailing comment and the brackets of its vectors, as in `0.1 (1 0 0) # start`."""
    line = line.partition(" # ")[0]
    if "(" in line and _VECTORS.fullmatch(line):
        line = line.replace("(", " ").replace(")", " ")
    return _FUSED.sub(" -", line)


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1]), 0)


def extents(lines: Sequence[str], separator: str) -> np.ndarray:
    """`extent` of each line, without splitting those that need no care."""
    if separator == WIDE_SPACE:
        counts = [len(split(line, separator)) for line in lines]
    elif separator == SPACE:
        counts = [len(split(line, SPACE) if '"' in line else plain(line).split()) for line in lines]
    else:
        tail = separator + " \t"
        counts = [
            extent(split(line, separator)) if '"' in line else line.rstrip(tail).count(separator) + 1 for line in lines
        ]
    return np.array(counts, int)


def has_number(line: str, separator: str) -> bool:
    return (
        bool(_number_cell(separator).search(line)) if '"' not in line else any(map(is_number, split(line, separator)))
    )


@cache
def _number_cell(separator: str) -> re.Pattern[str]:
    if separator == SPACE:
        return re.compile(rf"(?<!\S)(?:{NUMBER.pattern})(?!\S)")
    if separator == WIDE_SPACE:
        return re.compile(rf"(?:^ ?|\s\s|\t)(?:{NUMBER.pattern})(?:\s\s|\t| ?$)")
    edge = re.escape(separator)
    return re.compile(rf"(?:^|{edge})[^\S{edge}]*+(?:{NUMBER.pattern})[^\S{edge}]*+(?:{edge}|$)")


def join_quoted(lines: list[str]) -> None:
    """Join, in place, the lines of a quoted cell that holds line breaks. Empty lines keep the numbering."""
    for first, line in enumerate(lines):
        if line.count('"') % 2 and re.search(r'(?:^|[,;\t]) ?"(?:[^"]|"")*$', line):
            following = range(first + 1, min(first + QUOTED_LINES, len(lines)))
            last = next((index for index in following if lines[index].count('"') % 2), None)
            if last and re.match(r'(?:[^"]|"")*"(?:[,;\t]|$)', lines[last]):
                lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)


def column_spans(lines: Sequence[str]) -> list[tuple[int, int]]:
    """The stretches of a fixed-width table that lie between positions blank in every line."""
    used = np.zeros(max(map(len, lines)) + 2, bool)
    for line in lines:
        used[1 : len(line) + 1] |= np.frombuffer(line.encode("ascii", "replace"), np.uint8) != ord(" ")
    edges = np.flatnonzero(np.diff(used)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
