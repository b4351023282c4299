"""Seek a reliable design near the nominal optimum, if that promises more than a step from the best reliable run."""

import numpy as np

from sbo.search import settings
from sbo.search.geometry import model_rows, separated
from sbo.search.plan import best_design, towards_minimum
from sbo.search.regions import trust_region
from sbo.search.situation import Situation, Turn
from sbo.search.strategies.descent import descend


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    landscape, ranking, nominal = situation.landscape, situation.ranking, situation.nominal.ranking
    home, distance = trust_region(ranking, ranking.best)[0], float(landscape.reach(nominal.best)[ranking.best])
    if not nominal.feasible[nominal.best] or distance <= settings.FOLLOW_SHARE * home.radius:
        return descend(situation, turn, ranking.best, persist=True) if situation.leads(0) else turn.nothing
    # The nominal search may have closed in on a spot that is smaller than the back-off.
    radius = max(trust_region(nominal, nominal.best)[0].radius, min(distance, settings.FOLLOW_RADIUS))
    rows = separated(landscape.P, nominal.order, radius / settings.FOLLOW_CELLS, len(nominal.order))
    ahead = landscape.region(nominal.best, radius, rows, model_rows(landscape.d, ranking.width))
    plans = [towards_minimum(situation, turn, region, settings.HOPEFUL, ranking.best) for region in (home, ahead)]
    return best_design(situation, turn, plans)
