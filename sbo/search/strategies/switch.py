"""Let another option of a choice compete with the descent.

One model of all options takes a variable that is idle under the best option to be idle under every one. So each
option in turn gets a model of its own runs, and takes the step if it promises more.
"""

import numpy as np

from sbo.search import settings
from sbo.search.plan import best_design, towards_minimum
from sbo.search.regions import option_region, trust_region
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    space, ranking = situation.space, situation.ranking
    codes, order = situation.runs.X[ranking.order][:, space.free], ranking.order
    others = [
        (axis, order[codes[:, axis] == code])
        for axis in np.flatnonzero(~space.ordered).tolist()
        for code in np.setdiff1d(codes[:, axis], codes[0, axis])
    ]
    if not others or not space.ordered.any():
        return turn.nothing
    other = others[turn.number // settings.SWITCH_PERIOD % len(others)]
    regions = trust_region(ranking, ranking.best)[0], option_region(ranking, *other)
    plans = (towards_minimum(situation, turn, region, settings.HOPEFUL, ranking.best) for region in regions)
    return best_design(situation, turn, plans)
