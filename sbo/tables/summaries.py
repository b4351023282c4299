"""Rows that sum up the others, such as Total, Mean or Maximum. They are never data."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from sbo.tables.columns import numbers, texts
from sbo.tables.layout import Section, content
from sbo.tables.splitting import is_spaced, split

CERTAIN = r"(?:grand |sub[ -]?)totals?|(?:at|int|sec)\.? (?:node|element|pt)"
LABEL = re.compile(
    rf"(?i)(?:(?P<certain>{CERTAIN})|(?P<min>min(?:imum)?)|(?P<max>max(?:imum)?)"
    r"|(?P<sum>totals?|sum|summe|gesamt|somme)|(?P<mean>mean|average|avg|mittelwert|moyenne|promedio)"
    r"|median|range|count|rms|variance|cv|s\.?d|std|st(?:d|andard)?\.? ?dev(?:iation)?)(?: values?)?[.:]?"
)
_NUMBERS = r"""[\s,;|"=]+[-+−.]*\d[-+−\d\s.,;|"%ed]*"""
LINE = re.compile(rf"{LABEL.pattern}(?: [a-z()]+:?)?{_NUMBERS}")
HEADING = re.compile(r"(?i)\W*(?:summary|statistics|(?:total|minimum|maximum)(?: absolute)? values)\W*")
UNDER_HEADING = re.compile(rf"(?i)\s*(?:node|elem|value){_NUMBERS}")
MOST_CHECKED = 200
REASON = "a summary of other rows"
STATISTICS: dict[str, Any] = {"min": np.nanmin, "max": np.nanmax, "mean": np.nanmean, "sum": np.nansum}
STATISTICS["adds up"] = np.nansum


def labelled_lines(lines: Sequence[str]) -> list[int]:
    """The lines of a summary's label and then numbers. ANSYS writes the label above them."""
    return [
        index
        for index, line in enumerate(lines)
        if LINE.fullmatch(line.lstrip(' \t,;|"'))
        or (UNDER_HEADING.fullmatch(line) and any(map(HEADING.fullmatch, lines[max(index - 2, 0) : index])))
    ]


def summary_lines(lines: Sequence[str], labelled: list[int], section: Section, separator: str) -> list[int]:
    """The labelled lines that follow a table's rows and cannot be rows: the label is in no column of labels."""
    inside, candidates, found = set(section.rows), set(labelled), []
    filled = content(lines) if labelled else []
    for before, index in pairwise(filled):
        if index in candidates and before in inside:
            inside.add(index)
            cells = split(lines[index], separator)
            column = next(place for place, cell in enumerate(cells) if cell)
            shifted = is_spaced(separator) and (
                len(cells) != section.width or re.match(CERTAIN, lines[index].strip().lower())
            )
            found += [index] if column in section.shape.numeric or shifted else []
        elif before in inside and HEADING.fullmatch(lines[index]):
            inside.add(index)
    return found


def summary_rows(frame: pd.DataFrame) -> np.ndarray:
    """Flag the summaries in columns of labels. There `min`, `mean` and `max` may be corners, so the numbers decide."""
    found = np.zeros(len(frame), bool)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind != "O" and (place or column[-1:].notna().all()):
            continue
        codes, labels = pd.factorize(texts(column))
        kinds = np.array([_kind(label, first=not place) for label in labels], object)[codes]
        if (labelled := kinds != "").all() or not labelled.any():
            continue
        values = np.column_stack([numbers(cells) for _, cells in frame.items()])
        for row in np.flatnonzero(labelled)[::-1][:MOST_CHECKED]:
            kind, parts = kinds[row], (~labelled, _group_above(labelled, row))
            closing = kind in ("sum", "mean", "other") and found[row + 1 :].all() and (codes == codes[row]).sum() == 1
            checked = kind in STATISTICS and any(_is(kind, values[rows], values[row]) for rows in parts)
            found[row] |= kind == "certain" or closing or checked
    return found


def _kind(label: str, first: bool) -> str:
    """`Total mass`, `Net` and no label at all may stand before data, so they count only if the numbers add up."""
    if match := LABEL.fullmatch(label):
        return match.lastgroup or "other"
    return "adds up" if re.match(r"(?i)total |net$|overall$", label) or (first and not label) else ""


def _group_above(labelled: np.ndarray, row: int) -> slice:
    end = np.flatnonzero(~labelled[:row]).max(initial=-1) + 1
    return slice(np.flatnonzero(labelled[:end]).max(initial=-1) + 1, end)


def _is(kind: str, rows: np.ndarray, stated: np.ndarray) -> bool:
    """Whether each stated number is that statistic of its column, to the digits that it has."""
    known = np.isfinite(stated) & np.isfinite(rows).any(axis=0)
    if len(rows) < 2 or not known.any():
        return False
    digits = [len(np.format_float_scientific(abs(value)).partition("e")[0]) - 1 for value in stated[known]]
    pairs = zip(STATISTICS[kind](rows[:, known], axis=0), stated[known], np.clip(digits, 2, 12), strict=True)
    return all(f"{true:.{count}g}" == f"{value:.{count}g}" for true, value, count in pairs)
