"""Fill the widest gap between the runs, when no model promises anything new."""

import numpy as np

from sbo.search.designs import space_filling
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    return space_filling(situation.space, 1, turn.random, situation.task.cheap, turn.taken)
