"""Solve the problem outright, over the whole space, when every goal follows an exact law."""

import numpy as np

from sbo.search import settings
from sbo.search.plan import first_design, towards_minimum
from sbo.search.regions import wide_region
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    plan = towards_minimum(situation, turn, wide_region(situation.ranking, 1.0), settings.GREEDY)
    return first_design(situation, turn, [plan])
