"""The initial design: the present design, or the middle of the space, and a few round it.

Steps on the models learn as much as further samples would, and gain as they go. A user who asks for a size, or for a
model, gets a Latin hypercube.
"""

import numpy as np
from scipy.fft import idct

from sbo.core.space import Space
from sbo.search import settings
from sbo.search.designs import space_filling, unseen
from sbo.search.repair import admissible
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    """Its rows that are still to run. It goes on for as long as workers wait for the first results."""
    task, space, random = situation.task, situation.space, np.random.default_rng(situation.task.seed)
    if task.initial is not None or task.accuracy or not len(space.free):
        design = space_filling(space, task.initial_size(space), random, task.cheap)
        # Other designs leave gaps of their own, which are filled instead.
        return turn.nothing if len(unseen(turn.taken, design)) else turn.untaken(design)
    first = space.centre if space.has_start or not len(turn.taken) else turn.taken[:1]
    done, size = len(turn.taken), situation.width if len(situation.runs) == situation.runs.pending.sum() else 0
    U = around(space, space.to_unit(first).clip(0, 1)[0], max(done + 1, size), random)[done:]
    return turn.untaken(admissible(task.cheap, space, space.from_unit(U)))


def around(space: Space, centre: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The centre, then simplexes about it, in the unit cube. A longer design begins with the shorter one.

    Each simplex spans the next few cosines over the variables. Those are as good as any directions where the order of
    the variables means nothing. Where they sample a shape or a profile, the first ones are the moves that matter.
    """
    d, ordered, levels = len(centre), space.ordered, space.levels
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
    U = np.where((U < 0) | (U > 1), 1 - np.abs(1 - U % 2), U)
    for axis, turn in zip(np.flatnonzero(~ordered), turns, strict=True):
        U[:, axis] = (centre[axis] + np.resize([0, *turn], count) / levels[axis]) % 1
    return U
