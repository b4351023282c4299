"""Find numbers in a solver's text by the user's patterns."""

import math
import re
from collections.abc import Iterator
from typing import Any

from sbo.core.numbers import NUMBER, to_float

PLAIN = re.compile(r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?(?=\s)")
# What follows the start of 1.#INF, of 1.2.3, or of a number that was cut off in its exponent.
SPOILT = re.compile(r"#|\.\d|[eEdD](?![^\W\d])")
INSIDE_WORD = re.compile(r"(?<=\w)\w")
SI_PREFIX = re.compile(r"[fpnuµμmkKMGT]\w*")
GAP = re.compile(r"[ \t:=]*")
NOT_FINITE = r"(?i:[-+]?\b(?:nan|inf(?:inity)?)\b)|\*{3,}"
# An escape, a character class, or the bracket that opens a group.
PATTERN_PARTS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|(\((?:\?P<\w+>|(?!\?)))")
LONGEST_NUMBER = 40


def to_number(item: Any) -> float:
    if isinstance(item, str):
        number = NUMBER.fullmatch(item.strip())
        if not number:
            raise ValueError(f"{item.strip()[:40]!r} is not a number")
        item = to_float(number[0])
    if not isinstance(item, (int, float)) or not math.isfinite(item):
        raise ValueError(f"{str(item)[:40]} is not a finite number")
    return float(item)


def find_all(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """The pattern's matches, but not those inside longer words: `CD` finds neither `CDp` nor `dCD`."""
    # The group takes NaN too. Else ([\d.]+) would skip a diverged last step, and report the one before it.
    widened = PATTERN_PARTS.sub(lambda part: f"{part[1]}{NOT_FINITE}|" if part[1] else part[0], pattern)
    starts_with_word, ends_with_word = pattern[:1].isalpha(), re.search(r"(?<!\\)\w$", pattern)
    for match in re.finditer(widened, text, re.MULTILINE):
        cut_before = starts_with_word and INSIDE_WORD.match(text, match.start())
        cut_after = ends_with_word and INSIDE_WORD.match(text, match.end())
        if not (cut_before or cut_after):
            yield match


def number_at(match: re.Match[str], pattern: str) -> float:
    """The number in the pattern's group or, without one, the number that follows the match."""
    text = match.string
    if not match.re.groups:
        gap = GAP.match(text, match.end())
        return _number_from(match, gap.end() if gap else match.end())
    start, end = match.span(1)
    # The usual case, kept quick for files with a million stresses.
    if start > 0 and text[start - 1].isspace() and (plain := PLAIN.match(text, start)) and plain.end() == end:
        return float(plain[0])
    found = (match[1] or "").strip()
    # A group of counted characters, such as (.{10}), cuts a field from its neighbours on purpose.
    if "})" in pattern or not NUMBER.match(found):
        return to_number(found)
    start = end - len(match[1].lstrip())
    for whole in NUMBER.finditer(text, max(start - LONGEST_NUMBER, 0), start + LONGEST_NUMBER):
        if whole.start() < start < whole.end() and text[whole.start() : start] != "+" and "-(" not in pattern:
            raise ValueError(f"the pattern's group takes only {found!r} of {whole[0]!r}; let it take the whole number")
    # Read on past the group's end, since ([\d.]+) stops short of the exponent of 1.0D+03.
    return _number_from(match, start)


def _number_from(match: re.Match[str], start: int) -> float:
    text = match.string
    number = NUMBER.match(text, start)
    decimal_comma = re.match(r"[-+]?\d+,\d", text[start : start + LONGEST_NUMBER])
    if not number or decimal_comma or SPOILT.match(text, number.end()):
        line = text[start : start + LONGEST_NUMBER].partition("\n")[0]
        raise ValueError(f"{line.strip()!r} is not a number")
    spelt_out = match.re.groups and match.end(1) == number.end() < match.end()
    if (suffix := SI_PREFIX.match(text, number.end())) and not spelt_out:
        raise ValueError(
            f"{number[0] + suffix[0]!r} may be scaled by its suffix; if that never changes, end the pattern in "
            f"(\\S+){suffix[0]}"
        )
    return to_number(number[0])
