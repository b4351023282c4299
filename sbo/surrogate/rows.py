"""The rows that a regressor is given, as arrays: checked, and in an order of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sbo.core.levels import true_level
from sbo.surrogate.encoding import Encoding, labels_of
from sbo.surrogate.selection.layout import find_groups
from sbo.surrogate.selection.selector import Level, Observations, Scalings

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

    def level(self, encoding: Encoding) -> Level:
        """In the inputs of an expansion."""
        X = encoding.expand(self.codes)
        slopes = None if self.gradients is None else np.repeat(self.gradients, encoding.spans, axis=-1)
        return Level(Observations(X, self.Y[:, 0], Scalings.of(X), layout=find_groups(X)), self.Y, slopes)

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


def by_fidelity(rows: Rows, fidelity: Any, true: Any) -> dict[str, Rows]:
    """The rows of each fidelity in their canonical order: the most numerous first, and the true ones last."""
    if fidelity is None:
        if true is not None:
            raise ValueError(f"true_fidelity is {true!r}, but there is no fidelity; give that of each row")
        return {"": rows.canonical()}
    given = np.asarray(fidelity, object)
    if given.shape not in [(len(rows.Y),), (len(rows.Y), 1)]:
        raise ValueError(f"fidelity has the shape {given.shape}, but needs one label for each row, ({len(rows.Y)},)")
    import pandas as pd

    if (missing := pd.isna(given.ravel())).any():
        raise ValueError(f"fidelity is missing in row {missing.argmax()}; every row needs one")
    labels = labels_of(given.ravel())
    levels, counts = np.unique(labels, return_counts=True)
    last = true_level(levels.tolist(), None if true is None else str(labels_of([true])[0]))
    order = [level for level in levels[np.argsort(-counts, kind="stable")].tolist() if level != last]
    return {level: rows[labels == level].canonical() for level in [*order, last]}
