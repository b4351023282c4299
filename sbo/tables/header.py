"""The names and units of a table, from the lines above its first row."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from sbo.tables.cells import UNIT, clean_text, is_number, is_word
from sbo.tables.columns import Spellings
from sbo.tables.splitting import SPACE, WIDE_SPACE, extent, is_spaced, split

# A mark that starts a cell such as #N/A or #DIV/0! starts no comment.
COMMENT = re.compile(r"\s*(?:#+(?!N/A|[A-Z/0]+[!?])|%+|!+|//+)")
# Names may come as `VARIABLES = "a", "b"`.
KEYWORD = re.compile(r"(?i)^\s*(?:variables|columns|fields|data)\s*[=:]")
# One word may lead a list of quoted names, which may go on over several lines.
QUOTED_LIST = re.compile(r'(?m)^[ (]*\w+(?![,\t]) *[=:]?((?:[\s,\\]*+"[^"\n]*")+)[ )]*$')
PROSE = re.compile(r"of|for|by|the|and|with|from|on|at|is|are|was|were|=")
SETTING = re.compile(r"((?:\w+ )?\w+) ?=")
RULE = re.compile(r"\s*[-=]+(?: +[-=]+)+\s*")
# A lone letter is more often a name than a unit, but for these.
UNIT_LETTERS = set("msgNVAKWJC-%1")
HEADER_LINES = 8


@dataclass(frozen=True)
class Shape:
    """A typical row, its count of cells, that count up to the last filled cell, and the columns that hold numbers."""

    row: str
    cells: int
    width: int
    numeric: tuple[int, ...]

    @classmethod
    def of(cls, lines: Sequence[str], separator: str) -> "Shape":
        rows = [(line, split(line, separator)) for line in lines]
        votes: Counter[int] = Counter()
        for _, row in rows:
            votes[extent(row)] += sum(map(is_number, row)) ** 2
        width = votes.most_common(1)[0][0]
        rows = [(line, row) for line, row in rows if extent(row) == width]
        rows = rows[1:] or rows  # The first may be names or units.
        columns = [[row[index] for _, row in rows] for index in range(width)]
        numeric = [index for index, cells in enumerate(columns) if _holds_numbers(cells)]
        line, row = rows[len(rows) // 2]
        return cls(line, len(row), width, tuple(numeric))

    def words(self, cells: Sequence[str]) -> list[int]:
        """The numeric columns in which the cells hold a word."""
        return [index for index in self.numeric if index < len(cells) and is_word(cells[index])]


@dataclass(frozen=True)
class Header:
    """`lines` are those that gave the names and units. An inexact header has more or fewer cells than the rows.

    `fitting` holds each line above the rows that has a cell for each column, and `rivals` those that may be the names.
    """

    names: tuple[str, ...]
    units: tuple[str, ...]
    lines: tuple[int, ...]
    exact: bool = True
    fitting: dict[int, list[str]] = field(default_factory=dict)
    rivals: tuple[int, ...] = ()

    @classmethod
    def at(cls, line: int, fitting: dict[int, list[str]]) -> "Header":
        """Units lie below the names, and groups above, which tell repeated names apart."""
        names = fitting[line]
        if _distinct(names) < sum(map(bool, names)) and line - 1 in fitting:
            group, groups = "", [*fitting[line - 1], *[""] * len(names)]
            names = [f"{(group := above or group)} {name}".strip() for above, name in zip(groups, names, strict=False)]
        below = [index for index in fitting if index > line and is_units(fitting[index])][:1]
        units = tuple(unit.strip("()[] ") for index in below for unit in fitting[index])
        return cls(tuple(names), units, (line, *below), fitting=fitting)

    def settled(self, lines: Sequence[str], wanted: Sequence[str | int]) -> "Header":
        """The one line that has the most of the wanted names gives them. Columns wanted by number need no names."""
        found = {line: count_wanted(cells, wanted) for line, cells in self.fitting.items()}
        best = [line for line, count in found.items() if count == max(found.values()) > 0]
        if len(best) == 1 and best[0] != self.lines[0]:
            return Header.at(best[0], self.fitting)
        if len(best) != 1 and len(self.rivals) > 1 and not any(isinstance(column, int) for column in wanted):
            shown = "".join(f"\n  line {index + 1}: {lines[index].strip()[:100]}" for index in self.rivals)
            raise ValueError(f"several lines could be the names; give the right one's number (--header, header){shown}")
        return self


def _holds_numbers(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(sum(map(is_word, others)), 1)


def count_wanted(names: Sequence[str], wanted: Sequence[str | int]) -> int:
    spellings = Spellings(names)
    return sum(bool(spellings.matching(name)) for name in wanted if isinstance(name, str))


def find_header(lines: Sequence[str], above: Sequence[int], shape: Shape, separator: str) -> Header | None:
    """The names among the lines `above` the rows. Of several rivals, the last stands in until they are settled."""
    if listed := _listed(lines, above[-shape.width - HEADER_LINES :], shape):
        return listed
    above = above[-HEADER_LINES:]
    fitting = {i: cells for i in above if (cells := _ruled(lines, i, shape) or as_names(lines[i], shape, separator))}
    named = [
        i for i, cells in fitting.items() if _could_name(cells, shape, separator in lines[i].strip(" "), separator)
    ]
    if rivals := _rivals(lines, named, fitting, separator):
        return replace(Header.at(rivals[-1], fitting), rivals=tuple(rivals))
    plain = [index for index in reversed(above) if not COMMENT.match(lines[index])]
    return next(filter(None, (_inexact(lines, index, shape, separator) for index in plain)), None)


def _rivals(lines: Sequence[str], named: list[int], fitting: dict[int, list[str]], separator: str) -> list[int]:
    """Strike out the lines that are plainly not the names."""
    named = [i for i in named if not is_units(fitting[i]) or i == named[0] or _may_be_names(lines, i, fitting[i])]
    named = [i for i in named if separator in lines[i]] or named
    named = [i for i in named if 2 * _distinct(fitting[i]) > extent(fitting[i])] or named

    def yields(upper: int, lower: int) -> bool:
        comment, set_off = COMMENT.match(lines[upper]), not all(line.strip(" \t,;") for line in lines[upper:lower])
        title = comment or (set_off and not COMMENT.match(lines[lower]))
        groups = _distinct(fitting[upper]) < max(_distinct(fitting[lower]), sum(map(bool, fitting[upper])))
        return fitting[upper] == fitting[lower] or bool((title or groups) and not is_units(fitting[lower]))

    return [upper for upper in named if not any(yields(upper, lower) for lower in named if lower > upper)]


def _distinct(cells: Sequence[str]) -> int:
    return len(set(cells) - {""})


def is_units(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(UNIT.fullmatch(cell)) for cell in filled) > len(filled)


def _may_be_names(lines: Sequence[str], index: int, cells: Sequence[str]) -> bool:
    """Whether units may as well be names, as `L,t,F` may, or any below a line that is spaced as a sentence."""
    letters = [cell for cell in cells if len(cell) == 1]
    sentence = ", " in lines[index - 1] and ", " not in lines[index] and not re.search(r"[(\[]", lines[index])
    return sentence or (2 * len(letters) >= sum(map(bool, cells)) and not UNIT_LETTERS.issuperset(letters))


def numbered_header(lines: Sequence[str], rows: Sequence[int], separator: str) -> Header | None:
    """pandas names nameless columns 0, 1, 2, …, which only the fractions below tell from a row."""
    cells = split(lines[rows[0]], separator)
    numbered = cells[1:] if not cells[0] else cells
    if len(rows) > 1 and len(cells) > 2 and numbered == list(map(str, range(len(numbered)))) and "." in lines[rows[1]]:
        return Header(tuple(cells), (), (rows[0],))
    return None


def _listed(lines: Sequence[str], above: Sequence[int], shape: Shape) -> Header | None:
    text = "\n".join(lines[index] for index in above)
    for found in QUOTED_LIST.finditer(text):
        if len(names := found[1].split('"')[1::2]) == shape.width > 1:
            span = above[text.count("\n", 0, found.start()) : text.count("\n", 0, found.end()) + 1]
            return Header(tuple(map(clean_text, names)), (), tuple(span))
    return None


def _ruled(lines: Sequence[str], index: int, shape: Shape) -> list[str] | None:
    """The names over a rule with a stroke for each. The last may belong to any of the cells that are left over."""
    if index + 1 == len(lines) or not RULE.fullmatch(lines[index + 1]):
        return None
    names = _by_position(lines[index], lines[index + 1])
    spare = shape.width - len(names)
    return names + names[-1:] * spare if 0 < 4 * spare < shape.width else None


def as_names(line: str, shape: Shape, separator: str) -> list[str] | None:
    """The line as one name for each column, if it can be read so."""
    for cells in _readings(line, shape, separator):
        if len(cells) == shape.cells or extent(cells) == shape.width:
            # Brackets may gather several names, as in `(Fx Fy Fz)`.
            return [clean_text(cell if cell.count("(") == cell.count(")") else cell.strip("()")) for cell in cells]
    return None


def _could_name(cells: Sequence[str], shape: Shape, separated: bool, separator: str) -> bool:
    """A title fills one cell, whereas names fill most, though perhaps not the first."""
    full = any(cells) and 2 * sum(map(bool, cells[1:])) + 2 > len(shape.numeric)
    is_row = bool(shape.numeric) and sum(map(is_number, cells)) >= len(shape.numeric) and not is_units(cells)
    return full and not is_row and not ((is_spaced(separator) or not separated) and _is_remark(cells))


def _is_remark(cells: Sequence[str]) -> bool:
    """Whether words, as many as the columns by chance, are a title or settings: `Results of run`, `Date: 3 May`."""
    if len(cells) < 2 or is_units(cells):
        return False
    # Names such as T=300, T=400 repeat their key, as names that are numbers come in series.
    keys = Counter(found[1] for cell in cells if (found := SETTING.match(cell)))
    labelled = cells[0].endswith(":") and not cells[-1].endswith(":")
    return labelled or 1 in keys.values() or sum(map(is_number, cells)) == 1 or any(map(PROSE.fullmatch, cells[1:-1]))


def _readings(line: str, shape: Shape, separator: str) -> Iterator[list[str]]:
    """In a comment or over a whitespace table, names may hold spaces, or have a separator of their own."""
    comment = COMMENT.match(line)
    marked = re.sub(r'^\s*\((".*")\)\s*$', r"\1", KEYWORD.sub("", line[comment.end() if comment else 0 :]))
    if comment and line.count("\t") >= shape.cells:
        marked = marked.lstrip()
    if is_spaced(separator) and marked.count(", ") == len(marked.split()) - 1 > 0:
        yield split(marked, ",")
    yield split(marked, separator)
    if comment or separator in ("\t", SPACE, WIDE_SPACE):
        yield split(marked, WIDE_SPACE)
        if marked != line or '"' in line or ", " in line:
            yield split(marked, ",")
        yield split(marked, SPACE)
        yield re.findall(r"\S+(?:\s(?:\([^)]*\)|\[[^]]*\]))?", marked)
        yield re.split(r"\s{2,}|\t|(?<=[)\]])\s(?![@(\[])", marked.strip())
    if is_spaced(separator) and "\t" not in line + shape.row and 2 * len(split(marked, WIDE_SPACE)) > shape.width:
        yield _by_position(marked.rjust(len(line)), shape.row)


def _by_position(line: str, row: str) -> list[str]:
    """Give each word to the cell of the row that stands nearest below it; no column may get none, or more than two."""
    centres = [sum(cell.span()) for cell in re.finditer(r"\S+", row)]
    borders = [(left + right) / 2 for left, right in pairwise(centres)]
    names: list[list[str]] = [[] for _ in centres]
    for word in re.finditer(r"\S+", line):
        names[bisect_left(borders, sum(word.span()))].append(word[0])
    return [" ".join(words) for words in names] if all(0 < len(words) < 3 for words in names) else []


def _inexact(lines: Sequence[str], index: int, shape: Shape, separator: str) -> Header | None:
    cells = [clean_text(cell) for cell in split(lines[index], separator)]
    if sum(map(bool, cells)) < 2 or any(map(is_number, cells)):
        return None
    # R and pandas leave their column of row labels without a name.
    below = lines[min(index + 1, len(lines) - 1)]
    aligned = below.startswith("0 ") and lines[index].startswith(" ") and len(below) == len(lines[index])
    if len(cells) == shape.width - 1 and (below.startswith('"') or aligned):
        return Header(("", *cells), (), (index,))
    return None if is_spaced(separator) else Header(tuple(cells), (), (index,), exact=False)
