"""Run the user's present design, whatever else has been run."""

import numpy as np

from sbo.search.repair import admissible
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    if not (space := situation.space).has_start:
        return turn.nothing
    return turn.untaken(admissible(situation.task.cheap, space, space.repaired(space.centre)))
