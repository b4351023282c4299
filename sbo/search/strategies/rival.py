"""Descend in another basin, once that of the best run has stalled."""

import numpy as np
from scipy.spatial.distance import cdist

from sbo.search import settings
from sbo.search.geometry import separated
from sbo.search.ranking import Ranking
from sbo.search.situation import Situation, Turn
from sbo.search.strategies.descent import descend


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    focus = best_rival(situation.ranking)
    return turn.nothing if focus is None else descend(situation, turn, focus, persist=True)


def best_rival(ranking: Ranking) -> int | None:
    """The best run that has no better one in its basin, and whose basin is not yet worked out."""
    landscape = ranking.landscape
    rows = separated(landscape.P, ranking.order, settings.RIVAL_SEPARATION, settings.RIVAL_ROWS)
    distances = cdist(landscape.P[rows], landscape.P[rows])
    distances[np.triu_indices(len(rows))] = np.inf
    peaks = rows[1:][distances.min(axis=1)[1:] > settings.BASIN_WIDTH * np.sqrt(landscape.d)].tolist()
    return next(
        (row for row in peaks if landscape.admissible[row] and ranking.progress(row) > settings.RIVAL_PROGRESS), None
    )
