"""What the text of a cell means: a number in one of its spellings, a unit, a gap or a failure."""

import re
import unicodedata
from collections.abc import Iterable

from sbo.core.numbers import real_pattern, to_float

_UNIT_SYMBOLS = (
    r"(?:[fpnuµμmcdhkKMG]?(?:m|g|s|N|Pa|J|W|V|A|Hz|K|L|l|T|F|H|Ω|[oO]hm|bar|mol|rad|Wh|Nm|eV)"
    r"|deg(?:rees?)? ?[CFK]?|°[CFK]?|℃|C|rpm|RPM|rev|dB|ppm|in|ft|lb[fm]?|[pk]si[ag]?|atm|hp|kts?|mph|t|h|hr|min|sec|%"
    r"|U(?=/)|seconds|minutes|hours|percent|microns?|inch(?:es)?|met(?:er|re)s)"
    r"(?:\^?-?\d|[²³])?"
)
_UNIT = rf"(?:1/)?{_UNIT_SYMBOLS}(?:[ */·.-]{_UNIT_SYMBOLS}){{0,5}}"
UNIT = re.compile(rf"\(.*\)|\[.*\]|{_UNIT}|[-–1]+|(?i:units?|none|n/?a):?")

_DIGITS = r"(?:\d{1,3}(?:[,.'’ \u00a0\u202f]\d{3})+(?:[.,]\d*)?|\d{1,400}+(?:\.\d*+|,\d++)?|[.,]\d++)"
_UNSIGNED = real_pattern(_DIGITS)
_REAL = rf"[-+−–]?{_UNSIGNED}"
_SUFFIX = rf"(?:\s?%|\s\[[^]]*\]|(?:\s|(?=[a-zA-Zµμ]{{2}}|[°VWNs])){_UNIT})"
# What a program or a spreadsheet writes for a number that it could not compute. It makes a row as a number does.
_ERROR = r"(?i:[-+]?(?:[qs]?nan(?:\(\w*\))?|inf|infinity|1\.#[a-z]+\d*)|#[\w/]+[!?]|#n[v/]a?|err:\d+)"
NUMBER = re.compile(rf"{_REAL}(?:{_SUFFIX}|[ij]|[-+]{_UNSIGNED}[ij])?|{_ERROR}")
QUANTITY = re.compile(rf"({_REAL})({_SUFFIX})")
COMPLEX = re.compile(r"\(?[-+]?[\d.][-+\d.eE]*[ij]\)?")
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:[-+]?inf(?:inity)?)")
_PARTS = re.compile(rf"(?={_REAL}$)([-+−–]?)({_DIGITS})((?:[-+eEdD].*)?)")
# 1,234 is a little over one in Paris and over a thousand in Boston.
AMBIGUOUS = re.compile(r"[-+−–]?[1-9]\d{0,2}[.,]\d{3}")

GAP = re.compile(r"(?i)|[-–—?.]+|\*|n/?a|n\.a\.|null|none|pending|running|queued|todo|tbd")
NOT_A_NUMBER = re.compile(rf"{_ERROR}|\*{{2,}}|#{{2,}}")
FAILURE = re.compile(r"(?i)fail|error|crash|diverg|abort|time[d ]*out|killed|(?:no[nt]?|un)[ -]?converg")
# A spreadsheet runs text that starts as a formula does, and the reader skips a line that starts as a comment does.
NEEDS_APOSTROPHE = re.compile(r"'*\s*(?:[=+\-@#%!]|//)")


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether the cell holds something that would not stand in a column of numbers."""
    return not (is_number(cell) or GAP.fullmatch(cell) or NOT_A_NUMBER.fullmatch(cell) or FAILURE.search(cell))


def clean_text(cell: str) -> str:
    """Trim a cell, compose its accents, and drop the apostrophe that keeps a spreadsheet from running it."""
    cell = cell.strip()
    if cell.startswith("'") and NEEDS_APOSTROPHE.match(cell):
        cell = cell[1:]
    return unicodedata.normalize("NFC", cell)


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that the cell proves, if it proves one."""
    parts = _PARTS.fullmatch(cell)
    if not parts or AMBIGUOUS.fullmatch(cell):
        return None
    marks = re.findall(r"[.,]", parts[2])
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else None


def usual_mark(cells: Iterable[str]) -> str | None:
    marks = [decimal_mark(cell) for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    return None if points == commas == 0 else "," if commas > points else "."


def to_number(cell: str, mark: str) -> float | None:
    """Read a real number, with `mark` as the decimal mark unless the cell proves the other."""
    if _PLAIN.fullmatch(cell) and (mark == "." or "." not in cell):
        return float(cell)
    if not (parts := _PARTS.fullmatch(cell)):
        return None
    mark = decimal_mark(cell) or mark
    whole, _, fraction = parts[2].partition(mark)
    if not re.fullmatch(r"\d*", fraction):
        return None
    return to_float(parts[1] + re.sub(r"\D", "", whole) + f".{fraction}" + parts[3])
