"""Let another option of a choice compete with the descent.

One model of all options takes a variable that is idle under the best option to be idle under every one. So each
option in turn gets a model of its own runs, and takes the step if it promises more.
"""

import numpy as np

from sbo.search import settings
from sbo.search.plan import best_design, towards_minimum
from sbo.search.regions import option_region, trust_region
from sbo.search.settings import Aim, Stance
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
    axis, rows = others[turn.number // settings.SWITCH_PERIOD % len(others)]
    # A few runs in many variables understate how much an option varies.
    untried = Stance(Aim.GAIN, settings.UNTRIED * situation.landscape.d / len(rows))
    home = towards_minimum(situation, turn, trust_region(ranking, ranking.best)[0], settings.HOPEFUL)
    other = towards_minimum(situation, turn, option_region(ranking, axis, rows), untried, ranking.best)
    return best_design(situation, turn, [home, other])
