"""What a failed run is. The loop, the store, tables and reports all go by this rule.

A run has failed if it raised, if a number that its goals need is missing or not finite, or if it returned a marker in
place of its results. A marker is one of these, and any other number is a result, however large:

- a value that the user has declared;
- a size of 1e20 or more, unless the output's ordinary values are of that order;
- one value that fills all of several outputs, and lies apart from what one of them otherwise takes.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

HUGE = 1e20
# Huge values with no larger step than this from the ones below are results in small units, such as atoms in a litre.
LARGEST_STEP = 1e3
# An output needs this many other values before one can be said to lie apart from them.
LEAST_OTHERS = 3
# One repeated value this many times all others says nothing of how the output varies.
REMOTE = 1e6
# More outputs than this are the values of curves and fields, which no tool replaces one by one.
MOST_SEPARATE = 100
# What tools write in place of a result.
USUAL = {0, -1} | {sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 10)} | {-999.9, -99.99, 999.9}


def declared(values: Iterable[float] | None) -> tuple[float, ...] | None:
    """A user's `failed_values` as a description holds them."""
    return None if values is None else tuple(map(float, values))


def marked(outputs: np.ndarray, witnesses: np.ndarray, failed_values: Sequence[float] | None) -> np.ndarray:
    """Flag the markers among `outputs`, (n, m). `witnesses` are other results of the same runs.

    With `failed_values` empty, rather than None, every number is a result.
    """
    markers = np.isin(outputs, failed_values or [])
    if failed_values is not None and not len(failed_values):
        return markers
    for column in np.flatnonzero((np.abs(outputs) >= HUGE).any(axis=0)):
        markers[:, column] |= _huge(outputs[:, column])
    ordinary = np.where(np.any(markers, axis=1, keepdims=True), np.nan, outputs)
    for value, rows, others in _fillers(ordinary, witnesses):
        markers[rows] |= any(_is_apart(value, column) for column in others)
    return markers


def suspects(inputs: np.ndarray, outputs: np.ndarray, witnesses: np.ndarray) -> dict[float, np.ndarray]:
    """The values that may be markers though the rule takes them for results, each with its rows. A table asks."""
    found = {}
    for value, rows, _ in _fillers(outputs, witnesses):
        # Nothing moves under no load.
        unloaded = ((inputs[rows] == 0).all(axis=0) & (inputs[~rows] != 0).all(axis=0)).any()
        if value in USUAL and not (unloaded and value == 0):
            found[value] = rows
    # In the tail of a curve, any run may dwarf the rest.
    for column in outputs.T if len(outputs) and outputs.shape[1] <= MOST_SEPARATE else ():
        for value in {float(column.min()), float(column.max())}:
            rows = column == value
            if remote(column)[rows].all() or (value and value in USUAL and _is_apart(value, column[~rows])):
                found.setdefault(value, rows)
    return found


def remote(y: np.ndarray) -> np.ndarray:
    """Flag one value that dwarfs all the others, as a penalty does. It is a result, but models do better without it."""
    sizes = np.unique(np.abs(y))
    return (
        np.abs(y) == sizes[-1]
        if len(sizes) > LEAST_OTHERS and sizes[-1] > REMOTE * sizes[-2]
        else np.zeros(len(y), bool)
    )


def _huge(y: np.ndarray) -> np.ndarray:
    sizes = np.unique(np.abs(y[np.isfinite(y) & (y != 0)]))
    if len(sizes) == 1:
        return np.abs(y) == sizes[0]
    beyond = sizes[1:][(sizes[1:] >= HUGE) & (sizes[1:] / LARGEST_STEP > sizes[:-1])]
    return np.abs(y) >= beyond.min(initial=np.inf)


def _fillers(outputs: np.ndarray, witnesses: np.ndarray) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Each odd value that fills the outputs of some runs, those runs, and what the filled columns hold elsewhere."""
    columns, first = np.hstack([outputs, witnesses]), outputs[:, :1]
    same, known = columns == first, np.isfinite(outputs).all(axis=1)
    filled = known & same[:, : outputs.shape[1]].all(axis=1) & (same.sum(axis=1) > 1)
    if not filled.any():
        return
    extremes = [*np.fmin.reduce(columns[known]), *np.fmax.reduce(columns[known])]
    for value in np.intersect1d(first[filled], [*USUAL, *extremes]).tolist():
        rows = filled & (outputs[:, 0] == value)
        holders, rest = same[rows].all(axis=0), known & ~rows
        # A flag is no witness, nor is a column that mostly repeats the first.
        varied = np.array([len(np.unique(column)) >= LEAST_OTHERS for column in columns[rest].T])
        if (holders & varied & (2 * same[rest].sum(axis=0) < rest.sum())).any():
            yield value, rows, columns[rest][:, holders].T


def _is_apart(value: float, others: np.ndarray) -> bool:
    """Whether it lies beyond the others by more than their range, or is negative where none of them is."""
    others = np.unique(others[np.isfinite(others) & (others != value)])
    if len(others) < LEAST_OTHERS:
        return False
    low, high = others[0], others[-1]
    return bool(max(low - value, value - high) > high - low or value < 0 <= low)
