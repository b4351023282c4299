"""Evaluations as plain arrays, in the order in which they were proposed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# pymoo's own tolerance on |H|.
EQUALITY_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class History:
    """One row for each solver call, in pymoo's convention: minimize F subject to G ≤ 0 and H = 0.

    X is in the numeric form of `sbo.space`. A row that is not pending and has a non-finite output has failed.
    """

    X: np.ndarray
    F: np.ndarray
    G: np.ndarray
    H: np.ndarray
    pending: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, Y: np.ndarray, n_obj: int, n_ieq: int, pending: np.ndarray | None = None) -> "History":
        """Build a history from outputs that stand side by side as F, G, H."""
        F, G, H = np.split(np.asarray(Y, float), [n_obj, n_obj + n_ieq], axis=1)
        return cls(np.asarray(X, float), F, G, H, np.zeros(len(X), bool) if pending is None else pending)

    def __len__(self) -> int:
        return len(self.X)

    @cached_property
    def Y(self) -> np.ndarray:
        return np.hstack([self.F, self.G, self.H])

    @cached_property
    def succeeded(self) -> np.ndarray:
        return ~self.pending & np.isfinite(self.Y).all(axis=1)

    @cached_property
    def failed(self) -> np.ndarray:
        return ~self.pending & ~self.succeeded

    @cached_property
    def violation(self) -> np.ndarray:
        """pymoo's CV; infinite for a row without results."""
        excess = np.hstack([self.G, np.abs(self.H) - EQUALITY_TOLERANCE])
        return np.where(self.succeeded, np.maximum(excess, 0).sum(axis=1), np.inf)

    @property
    def feasible(self) -> np.ndarray:
        return self.violation == 0
