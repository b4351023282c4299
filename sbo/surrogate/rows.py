"""The rows that a regressor is given, as arrays: checked, and in an order of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sbo.surrogate.encoding import Encoding

# Squares of larger values overflow.
LARGEST_VALUE = 1e150


@dataclass(frozen=True, eq=False)
class Rows:
    """`codes` (n, d), outputs `Y` (n, m), `gradients` (n, m, d) with NaN where missing; their `places` as given."""

    codes: np.ndarray
    Y: np.ndarray
    gradients: np.ndarray | None
    places: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        gradients = None if self.gradients is None else self.gradients[rows]
        return Rows(self.codes[rows], self.Y[rows], gradients, self.places[rows])

    def slopes(self, outputs: np.ndarray | int, encoding: Encoding) -> np.ndarray | None:
        """The gradients of these outputs in the inputs of an expansion, or None if they have none."""
        if self.gradients is None or not np.isfinite(own := self.gradients[:, outputs]).any():
            return None
        return np.repeat(own, [len(known) if known else 1 for known in encoding.categories], axis=-1)

    def canonical(self) -> "Rows":
        """In an order that does not depend on the given one, and shuffled, without mere repeats.

        A repeat would vouch for its twin in cross-validation. Runs of one design that disagree are all kept.
        """
        rows = np.hstack([self.codes, self.Y])
        # Of repeats, the one with the most slopes stays.
        missing = [] if self.gradients is None else [np.isnan(self.gradients).sum(axis=(1, 2))]
        order = np.lexsort([*missing, *rows.T[::-1]])
        rows = rows[order]
        rounded = np.round((rows - rows.min(axis=0)) / (np.ptp(rows, axis=0) + 1e-300), 9)
        _, first, design = np.unique(rounded[:, : self.codes.shape[1]], axis=0, return_index=True, return_inverse=True)
        disagrees = np.bincount(design, (np.abs(rounded - rounded[first[design]]) > 1e-8).any(axis=1)) > 0
        kept = np.flatnonzero(disagrees[design] | (first[design] == np.arange(len(rows))))
        return self[order[np.random.default_rng(0).permutation(kept)]]


def read_gradients(gradients: Any, shape: tuple[int, int], encoding: Encoding) -> np.ndarray | None:
    """For outputs of this shape. A slope that is infinite, or along a categorical input, counts as missing."""
    if gradients is None:
        return None
    (n, m), names = shape, encoding.names
    labels = [str(label) for label in getattr(gradients, "columns", ())]
    if sorted(labels) == sorted(names):
        gradients = gradients.iloc[:, [labels.index(name) for name in names]]
    try:
        given = (
            gradients.to_numpy(float, na_value=np.nan) if hasattr(gradients, "iloc") else np.asarray(gradients, float)
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"gradients must be an array of numbers, with NaN where one is missing: {error}") from None
    wanted = [(n, len(names))] * (m == 1) + [(n, m, len(names))]
    if given.shape not in wanted + [(n,)] * (m == len(names) == 1):
        axes = "(rows, inputs)" if m == 1 else "(rows, outputs, inputs)"
        raise ValueError(f"gradients has the shape {given.shape}, but needs {axes} = {wanted[0]}. Use NaN for a gap.")
    given = given.reshape(n, m, len(names))
    usable = (np.abs(given) <= LARGEST_VALUE) & [known is None for known in encoding.categories]
    return np.where(usable, given, np.nan) if usable.any() else None
