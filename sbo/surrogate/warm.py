"""A warm start: the atoms and the stack stay as they are, and only the weights take in the rows that are new."""

from dataclasses import dataclass, replace

import numpy as np

from sbo.surrogate.fit.recipe import rms
from sbo.surrogate.fit.update import updated, with_subset_posterior
from sbo.surrogate.model.expansion import Expansion
from sbo.surrogate.model.stack import Stack

# Past this growth since the atoms were tuned, tuning them again gains more than steadiness does.
MOST_GROWTH = 1.2
# New rows this many deviations from their predictions show that the atoms no longer suit the data.
SURPRISE = 10.0


@dataclass(frozen=True, eq=False)
class Seen:
    """A hash of each row that the model has taken in, and the number of rows that tuned its atoms."""

    hashes: np.ndarray
    tuned: int

    @classmethod
    def of(cls, rows: np.ndarray) -> "Seen":
        hashes = np.zeros(len(rows), np.uint64)
        for bits in (rows + 0.0).view(np.uint64).T:
            hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
        return cls(hashes, len(rows))

    def added(self, now: "Seen") -> np.ndarray | None:
        """A mask of the new rows, or None if rows were lost or changed, or too many were added."""
        if len(now.hashes) > MOST_GROWTH * self.tuned or not np.isin(self.hashes, now.hashes).all():
            return None
        return ~np.isin(now.hashes, self.hashes)


def warmed(stack: Stack, X: np.ndarray, y: np.ndarray) -> Stack | None:
    """The stack after further rows, or None if they call for a fresh fit."""
    if not len(y):
        return stack
    for warp in (expansion.warp for expansion in stack.expansions):
        if not warp.spread or (warp.kind == "log" and ((y - warp.shift) / warp.width).min() <= 0):
            return None
    mean, std = stack.predict_with_std(X)
    if rms((mean - y) / (std + 1e-6 * stack.deviation)) > SURPRISE:
        return None
    return replace(stack, expansions=tuple(_warmed(expansion, X, y) for expansion in stack.expansions))


def _warmed(expansion: Expansion, X: np.ndarray, y: np.ndarray) -> Expansion:
    warp = expansion.warp
    # The inverse warp must follow its curve as far as the new rows.
    high = max(warp.high, warp.centre + warp.spread * float(warp.forward(y).max()))
    return with_subset_posterior(updated(replace(expansion, warp=replace(warp, high=high)), X, y))
