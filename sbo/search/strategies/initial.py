"""The initial design: the present design, or the middle of the space, and a few round it.

Steps on the models learn as much as further samples would, and gain as they go. A user who asks for a size gets a
Latin hypercube.
"""

import numpy as np
from scipy.fft import idct

from sbo.core.space import Space
from sbo.search import settings
from sbo.search.designs import space_filling
from sbo.search.repair import repair
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    """Its rows that are still to run. After other designs there are none, so that their gaps are filled instead."""
    task, space, random = situation.task, situation.space, np.random.default_rng(situation.task.seed)
    if task.initial is not None:
        design = space_filling(space, task.initial, random, task.cheap)
        planned, done = set(map(tuple, design)), set(map(tuple, turn.taken))
        return design[[tuple(row) not in done for row in design]] if done <= planned else turn.nothing
    if not len(space.free):
        return turn.nothing
    centre = space.to_unit(turn.taken[:1]).clip(0, 1)[0] if len(turn.taken) else np.full(len(space.free), 0.5)
    U = around(space, centre, len(turn.taken) + 1, random)[-1:]
    X = space.from_unit(repair(task.cheap, space, U) if task.cheap else U)
    return X[~(X[:, None] == turn.taken).all(axis=2).any(axis=1)]


def around(space: Space, centre: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The centre, then simplexes about it, in the unit cube. A longer design begins with the shorter one.

    Each simplex spans the next few cosines over the variables. Those are as good as any directions where the order of
    the variables means nothing. Where they sample a shape or a profile, the first ones are the moves that matter.
    """
    d, ordered = len(centre), space.ordered
    levels = np.where(space.discrete, (space.upper - space.lower + 1)[space.free], np.inf)
    turns = [random.permutation(np.arange(1, int(size))) for size in levels[~ordered]]
    width, cosines = min(settings.INITIAL_DIRECTIONS, d), idct(np.eye(d), norm="ortho")
    offsets = [np.zeros((1, d))]
    for first in range(0, count * width // (width + 1) + 1, width):
        corners = random.standard_normal((width + 1, width))
        left, _, right = np.linalg.svd(corners - corners.mean(axis=0), full_matrices=False)
        moves = left @ right @ cosines[np.arange(first, first + width) % d]
        # Without the jitter, a few rows would confirm a law that holds only in their plane.
        moves = moves / np.sqrt(np.mean(moves**2)) + settings.INITIAL_JITTER * random.standard_normal(moves.shape)
        offsets.append(moves * np.maximum(settings.INITIAL_SPREAD * (1 + first // d) ** 0.5, 0.7 / levels))
    U = centre + np.vstack(offsets)[:count]
    U = np.abs(1 - np.abs(1 - np.abs(U))).clip(0, 1)
    for axis, turn in zip(np.flatnonzero(~ordered), turns, strict=True):
        U[:, axis] = (centre[axis] + np.resize([0, *turn], count) / levels[axis]) % 1
    return U
