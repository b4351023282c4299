"""Draws of the scatter that reach the tails in which limits break, with weights that undo that bias.

For each limit, the worst points on a sphere of scores are sought from several starts, by steps to the gradient's
direction (the advanced mean value method). A V-shaped limit has two, and a curved one may have a ring. The draws come
from a mixture of normals: the plain one, a wide one, and one about each worst point, which is stratified along its
direction. They are the same for every design, so that differences between designs are not those of the draws.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from sbo.search import settings
from sbo.search.tolerances.as_built import Limits


@lru_cache(maxsize=8)
def scores(count: int, size: int) -> np.ndarray:
    """Quasi-random rows of Z."""
    sample = qmc.Sobol(size, rng=0).random_base2(int(np.ceil(np.log2(count))))[:count]
    return np.asarray(ndtri(sample.clip(1e-12, 1 - 1e-12)))


def rough_rises(limits: Limits, radius: float) -> np.ndarray:
    """By how much each limit may rise on the sphere, from the worse side of each axis."""
    axes = radius * np.eye(limits.size)
    G = limits.at(np.vstack([0 * axes[:1], axes, -axes]), limits.all)
    return np.asarray(np.linalg.norm(np.maximum(np.maximum(*np.split(G[1:], 2)) - G[0], 0), axis=0))


def worst_points(limits: Limits, limit: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of Z, the worst first, and the limit's rise at each."""
    size, own = limits.size, np.array([limit])
    probes = settings.TAIL_STEP * np.eye(size + 1, size, -1)
    nominal, *around = limits.at(probes, own)[:, 0]
    # Up the slope and down it, which is the far side of a V; and across it.
    starts = np.vstack([np.array(around) - nominal, scores(4, size)[::2]])
    Z = _on_sphere(np.vstack([starts, -starts]), radius)
    best, heights = Z.copy(), np.full(len(Z), -np.inf)
    for _ in range(settings.TAIL_ROUNDS):
        G = limits.at((Z[:, None] + probes).reshape(-1, size), own).reshape(len(Z), -1)
        better = G[:, 0] > heights
        best[better], heights[better] = Z[better], G[better, 0]
        Z = _on_sphere(G[:, 1:] - G[:, :1], radius)
    order = np.argsort(-heights, kind="stable")
    best, rises = best[order], heights[order] - nominal
    repeated = np.tril(cdist(best, best) < settings.TAIL_SEPARATION, -1).any(axis=1)
    kept = ~repeated & (rises >= min(rises[0], settings.LEAST_TAIL_RISE * rises[0]))
    return best[kept], rises[kept]


def _on_sphere(Z: np.ndarray, radius: float) -> np.ndarray:
    return np.asarray(radius * Z / (np.linalg.norm(Z, axis=1, keepdims=True) + 1e-300))


@dataclass(frozen=True, eq=False)
class Draws:
    """The sum of `weights` over any set of the rows of Z estimates that set's probability."""

    Z: np.ndarray
    weights: np.ndarray

    @classmethod
    def about(cls, centres: np.ndarray, radius: float, count: int) -> "Draws":
        """About `count` of them, or more if the centres are many."""
        size, plain = centres.shape[1], count // 8
        each = max(3 * count // (4 * max(len(centres), 1)), count // settings.MOST_TAIL_SHARES)
        base, width = scores(max(plain, each), size), np.sqrt(1 + radius**2 / size)
        blocks = [base[:plain], width * base[:plain]]
        for centre, direction in zip(centres, _on_sphere(centres, 1), strict=True):
            along = base[:each] @ direction
            even = ndtri((np.argsort(np.argsort(along)) + 0.5) / each)
            blocks.append(centre + base[:each] + np.outer(even - along, direction))
        Z = np.vstack(blocks)
        wide = np.square(Z).sum(axis=1) * (1 - width**-2) / 2 - size * np.log(width)
        ratios = np.column_stack([0 * wide, wide, Z @ centres.T - np.square(centres).sum(axis=1) / 2])
        return cls(Z, np.exp(-logsumexp(ratios, axis=1, b=np.array(list(map(len, blocks))))))

    def exceeded(self, values: np.ndarray, chances: np.ndarray | float) -> np.ndarray:
        """The levels that the values exceed with these chances."""
        order = np.argsort(-values, kind="stable")
        weights = self.weights[order]
        return np.asarray(np.interp(chances, np.cumsum(weights) - weights / 2, values[order]))

    def typical(self, values: np.ndarray, chance: float, count: int) -> np.ndarray:
        """Rows of Z that stand for those with the largest values, which have this chance in all."""
        order = np.argsort(-values, kind="stable")
        rows = np.searchsorted(np.cumsum(self.weights[order]), chance * (np.arange(count) + 0.5) / count)
        return self.Z[order[np.minimum(rows, len(order) - 1)]]
