"""Candidates to screen the models with. The shares and step sizes are heuristic."""

import numpy as np
from scipy.spatial.distance import cdist

from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.search import settings
from sbo.search.geometry import Region
from sbo.search.repair import repair

# The first candidates are uniform over the region.
UNIFORM = settings.CANDIDATES // 6


def candidates(
    space: Space, cheap: CheapConstraints | None, region: Region, parents: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The first parent; uniform points; blends of parents; parents moved in a few or all coordinates, or in one far."""
    lower, upper = region.lower, region.upper
    shape = count, d = settings.CANDIDATES, parents.shape[1]
    blends, jumps = slice(UNIFORM, count // 2), slice(-count // 5, None)
    chosen, uniform = parents[random.integers(len(parents), size=count)], random.uniform(lower, upper, shape)
    moved = random.random(shape) < np.exp(random.uniform(np.log(1 / d), 0.3, (count, 1)))
    axes = random.integers(d, size=count)
    moved[np.arange(count), axes] = True
    sizes = np.exp(random.uniform(-4, -0.5, (count, 1)))
    steps = np.where(space.discrete, np.maximum(sizes, 0.3 * random.random((count, 1))), sizes)
    U = chosen + moved * steps * (upper - lower) * random.standard_normal(shape)
    U = np.where(moved & ~space.ordered, uniform, U)
    U[:UNIFORM] = uniform[:UNIFORM]
    # Stretched, so that a coordinate often lands on a bound, where other optima tend to lie.
    stretched = uniform + 0.5 * (uniform - (lower + upper) / 2)
    U[jumps] = np.where(np.arange(d) == axes[:, None], stretched, chosen)[jumps]
    if len(parents) > 1:
        first = chosen[blends]
        near = np.argsort(cdist(first, parents), axis=1)[:, 1:4]
        second = parents[near[np.arange(len(near)), random.integers(near.shape[1], size=len(near))]]
        U[blends] = first + random.uniform(-0.3, 0.7, (len(first), 1)) * (second - first)
    U = U.clip(lower, upper)
    if cheap:
        holds = cheap.hold(space.from_unit(U))
        U = np.vstack([U[holds], repair(cheap, space, U[~holds][::5])])
    return np.vstack([parents[:1], U])
