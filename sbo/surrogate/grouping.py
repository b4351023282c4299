"""Which of a table's outputs make up curves: many columns, whose names differ only in their numbers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from sbo.surrogate.selection import settings

NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def find_curves(names: Sequence[str], Y: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """The pattern and the columns of each curve among the outputs Y (n, m)."""
    families = _grouped(range(len(names)), [NUMBER.sub("*", name) for name in names])
    groups = [part for family in families if len(family) >= settings.CURVE_COLUMNS for part in _parts(family, names)]
    return [
        (_pattern([names[column] for column in group]), np.array(group))
        for group in groups
        if len(group) > settings.MOST_UNRELATED or _is_continuous(Y[: settings.SCORED_ROWS, group])
    ]


def _grouped(columns: Sequence[int], keys: Sequence[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for column, key in zip(columns, keys, strict=True):
        groups[key].append(column)
    return list(groups.values())


def _parts(family: list[int], names: Sequence[str]) -> list[list[int]]:
    """v1(0.1), … and v2(0.1), … are two curves, but the many rows of a grid s_1_1, … are one field."""
    parts = _grouped(family, ["".join(NUMBER.findall(names[column])[:1]) for column in family])
    few = len(parts) <= settings.MOST_NUMBERED_CURVES and min(map(len, parts)) >= settings.CURVE_COLUMNS
    return parts if few else [family]


def _pattern(names: list[str]) -> str:
    start, end = _common_start(names), _common_start([name[::-1] for name in names])[::-1]
    return start.rstrip("0123456789.") + "*" + end.lstrip("0123456789.")


def _common_start(names: list[str]) -> str:
    pairs = zip(min(names), max(names), strict=False)
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _is_continuous(Y: np.ndarray) -> bool:
    """Whether most columns vary much as the next one does, in size too. Outputs that are merely numbered do not."""
    Y = Y[:, np.ptp(Y, axis=0) > 0]
    Y = Y - Y.mean(axis=0)
    sizes = np.linalg.norm(Y, axis=0)
    alike = np.linalg.norm(np.diff(Y), axis=0) <= settings.NEIGHBOUR_DIFFERENCE * np.maximum(sizes[1:], sizes[:-1])
    return bool(2 * alike.sum() >= len(alike))
