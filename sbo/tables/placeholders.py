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
    for index, column in enumerate(witnesses.T):
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        if len(values) < 4:
            continue
        for value in sorted({values[0], values[-1], values[counts.argmax()]}, key=abs, reverse=True):
            # An output that is a mere flag shows no signs of its own, but can share a witness's placeholder.
            rows = (column == value) & (index < outputs.shape[1] or (outputs == value).all(axis=1))
            rest = values[(values != value) & ~np.isin(values, list(found))]
            if rows.any() and len(rest) > 2 and _is_placeholder(value, column, rest, inputs, witnesses):
                found[float(value)] = found.get(value, False) | rows
    return found


def _is_placeholder(
    value: float, column: np.ndarray, rest: np.ndarray, inputs: np.ndarray, witnesses: np.ndarray
) -> bool:
    rows = column == value
    with np.errstate(over="ignore"):
        gap = max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0])
    huge = abs(value) >= 1e30 or bool(CONVENTIONAL.fullmatch(f"{abs(value):.15g}"))
    if huge and gap > REMOTE:
        return True
    varies = (inputs[rows] != inputs[rows][0]).any(axis=0)
    recurs = bool(varies.any())
    same = witnesses[:, (witnesses[rows] == value).all(axis=0)][~rows]
    # A constant column, or a copy of this one, is no witness.
    shared = bool(((same != value) & (same != column[~rows, None]) & np.isfinite(same)).any())
    if value == 0:
        # Zeros are often true, as at zero load, where one input has a value that it has nowhere else.
        explained = (~varies & (inputs[~rows] != inputs[rows][0]).all(axis=0)).any()
        return bool(recurs and shared and gap > 1 and rows.mean() < 0.5 and not explained)
    conventional = huge or value == -1
    apart = gap > 1 or (conventional and value < 0 <= rest[0])
    return sum(map(bool, (conventional, recurs, shared, apart))) >= 3
