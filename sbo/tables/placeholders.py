"""Numbers such as −1, 9999 or 1e30 that a tool wrote in place of the results of a failed run.

Four signs mark one. It is a conventional value; it recurs at different designs; another column holds it in the same
rows; it lies apart from the column's other values. Any three convict, since true results often show one or two.
"""

import re

import numpy as np

CONVENTIONAL = re.compile(r"9{2,}(\.9+)?|10{3,}|(1|9\.9+)e\+\d+")
# A conventional value this many ranges from the rest needs no further sign.
REMOTE = 100


def placeholder_rows(inputs: np.ndarray, outputs: np.ndarray, others: np.ndarray) -> dict[float, np.ndarray]:
    """Map each placeholder in the outputs to the rows that hold it. `others` are further columns, as witnesses."""
    witnesses = np.hstack([outputs, others])
    found: dict[float, np.ndarray] = {}
    for column in outputs.T:
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        if len(values) < 2:
            continue
        for value in sorted({values[0], values[-1], values[counts.argmax()]}, key=abs, reverse=True):
            rest = values[(values != value) & ~np.isin(values, list(found))]
            if len(rest) and _is_placeholder(value, column, rest, inputs, witnesses):
                found[float(value)] = found.get(value, False) | (column == value)
    return found


def _is_placeholder(
    value: float, column: np.ndarray, rest: np.ndarray, inputs: np.ndarray, witnesses: np.ndarray
) -> bool:
    rows = column == value
    # An output of two or three values, such as a flag, has no range to lie apart from.
    gap = max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0]) if len(rest) > 2 else 0
    huge = abs(value) >= 1e30 or bool(CONVENTIONAL.fullmatch(f"{abs(value):.15g}"))
    if huge and gap > REMOTE:
        return True
    varies = (inputs[rows] != inputs[rows][0]).any(axis=0)
    recurs = bool(varies.any())
    same = witnesses[:, (witnesses[rows] == value).all(axis=0)][~rows]
    # A flag, or a copy of this column, is no witness.
    shared = any(len(np.unique(other)) > 3 and not np.array_equal(other, column[~rows], True) for other in same.T)
    if value == 0:
        # Zeros are often true, as at zero load, where one input has a value that it has nowhere else.
        explained = (~varies & (inputs[~rows] != inputs[rows][0]).all(axis=0)).any()
        return bool(recurs and shared and gap > 1 and rows.mean() < 0.5 and not explained)
    conventional = huge or value == -1
    apart = gap > 1 or (conventional and gap > 0 and value < 0 <= rest[0])
    return sum(map(bool, (conventional, recurs, shared, apart))) >= 3
