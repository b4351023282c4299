"""The initial design: a small Latin hypercube. Early steps on the models explore as well as a larger one would."""

import numpy as np

from sbo.search import settings
from sbo.search.designs import space_filling
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    """Its rows that are still to run; none if other designs were run, whose gaps are to be filled instead."""
    task, space = situation.task, situation.space
    design = space_filling(space, task.initial_size(space), np.random.default_rng(task.seed), task.cheap)
    if situation.runs.description.has_responses and task.initial is None and task.cheap is None:
        U = space.to_unit(design)
        design = space.from_unit(np.where(space.discrete, U, 0.5 + settings.RESPONSE_INITIAL_SHARE * (U - 0.5)))
    planned, done = set(map(tuple, design)), set(map(tuple, turn.taken))
    return design[[tuple(row) not in done for row in design]] if done <= planned else turn.nothing
