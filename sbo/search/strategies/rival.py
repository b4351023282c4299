"""Descend in another basin, once that of the best run has stalled."""

import numpy as np

from sbo.search import settings
from sbo.search.ranking import Ranking
from sbo.search.situation import Situation, Turn
from sbo.search.strategies.descent import descend


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    focus = best_rival(situation.ranking)
    return turn.nothing if focus is None else descend(situation, turn, focus, persist=True)


def best_rival(ranking: Ranking) -> int | None:
    """The best run that has no better one in its basin, and whose basin is not yet worked out."""
    return next((row for row, _ in ranking.rivals() if ranking.progress(row) > settings.RIVAL_PROGRESS), None)
