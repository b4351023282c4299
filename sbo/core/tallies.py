"""Which runs lack some of the values that an output is reduced from.

The least gain over three corners looks fine when the worst corner did not converge. Nothing in that run shows the gap;
only the other runs do. So each run keeps a tally of what it found, and is judged beside the rest whenever they change.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

Count = int | Literal["any"]

# A list this short is taken for cases, all of which should be there, unless its words say that it is a series.
SHORT_LIST = 12
# Only the first runs are spread over the space. Later ones crowd round the best, where any length looks fixed.
VOTERS, LEAST_VOTES = 10, 3
# An adaptive step may stop this share short of the end.
END_TOLERANCE = 0.02


class Nature(StrEnum):
    """What the words round the values say of them."""

    CASES = "cases"  # Angles of attack, corners, load cases: each run needs them all.
    LIST = "list"
    SERIES = "series"  # A history or a mesh, whose length may well follow the design.
    FREE = "free"  # Only its first or last value is used, so its length does not matter.
    SHAPED = "shaped"  # An array from Python, which has the same shape in every run.


# A length is fixed if more than this share of the first runs reach the greatest.
AGREEMENT = {Nature.LIST: 0.5, Nature.SERIES: 0.75, Nature.FREE: 1.0}


class Tally(NamedTuple):
    """`end` is the last time or frequency, in a table that runs along one."""

    found: int
    nature: str
    end: float | None = None
    shape: str = ""


def tallies_from(plain: dict[str, Any] | None) -> dict[str, Tally] | None:
    """Tallies as JSON gives them back."""
    return None if plain is None else {name: Tally(*fields) for name, fields in plain.items()}


def shortfalls_by_response(
    tallies: np.ndarray, among: np.ndarray, integers: np.ndarray, counts: Mapping[str, Count]
) -> dict[str, np.ndarray]:
    """For each response that a run `among` these has only in part, what each run lacks. Each has a dict of tallies."""
    rows, found = np.flatnonzero(among & tallies.astype(bool)), {}
    for name in dict.fromkeys(chain.from_iterable(tallies[rows])):
        if lacks := shortfalls([own.get(name) for own in tallies[rows]], integers[rows], counts.get(name)):
            found[name] = np.full(len(tallies), "", object)
            found[name][rows[list(lacks)]] = list(lacks.values())
    return found


def shortfalls(tallies: Sequence[Tally | None], integers: np.ndarray, count: Count | None) -> dict[int, str]:
    """Say what each incomplete run lacks, by row. `integers` are their integer variables; `count` is the user's."""
    rows = [row for row, tally in enumerate(tallies) if tally]
    known = [tally for tally in tallies if tally]
    if count == "any" or not known:
        return {}
    if known[0].nature == Nature.SHAPED:
        return _misshapen([tally.shape if tally else None for tally in tallies])
    found = np.array([tally.found for tally in known])
    if count:
        return {rows[i]: f"has {_values(found[i])}, not {count}" for i in np.flatnonzero(found != count)}
    fullest, lacks = known[found.argmax()], {}
    if fullest.end is not None:
        ends = np.array([tally.end for tally in known], float)
        early = ends < np.nanmax(ends) - END_TOLERANCE * abs(np.nanmax(ends))
        # Runs that end on an event hardly ever end together.
        if np.isclose(ends[:VOTERS], np.nanmax(ends), rtol=1e-4, atol=0).sum() >= LEAST_VOTES:
            lacks = {i: f"ends at {ends[i]:g}, and in other runs at {np.nanmax(ends):g}" for i in np.flatnonzero(early)}
    wanted, nature = _wanted(found, integers[rows]), Nature(fullest.nature)
    if (
        nature == Nature.CASES
        or (nature == Nature.LIST and fullest.found <= SHORT_LIST)
        or _agree(found == wanted, nature)
    ):
        # A mesh takes the same few sizes again and again, whereas a file is cut off anywhere.
        recurs = np.bincount(found)[found] > 1
        short = np.flatnonzero((found < wanted) & ~(recurs & (nature == Nature.SERIES)))
        lacks |= {i: f"has {_values(found[i])}, where other runs have {wanted[i]}" for i in short}
    return {rows[i]: f'{lack}; if that may vary, give it count = "any"' for i, lack in lacks.items()}


def _misshapen(shapes: list[str | None]) -> dict[int, str]:
    usual = Counter(shapes).most_common(1)[0][0]
    odd = {row: shape for row, shape in enumerate(shapes) if usual and shape != usual}
    return {
        row: f"has the shape {shape}, and in other runs {usual}" if shape else "is missing"
        for row, shape in odd.items()
    }


def _wanted(found: np.ndarray, integers: np.ndarray) -> np.ndarray:
    """The most that any run found; among those with as many ribs, if each rib brings its values."""
    for column in integers.T:
        levels, groups = np.unique(column, return_inverse=True)
        most = np.zeros(len(levels), int)
        np.maximum.at(most, groups, found)
        if len(levels) >= LEAST_VOTES and (np.diff(most) > 0).all():
            return most[groups]
    return np.full(len(found), found.max())


def _agree(complete: np.ndarray, nature: Nature) -> bool:
    return bool(complete[:VOTERS].sum() >= LEAST_VOTES and complete[:VOTERS].mean() > AGREEMENT[nature])


def _values(count: int) -> str:
    return f"{count} value{'s' * int(count != 1)}"
