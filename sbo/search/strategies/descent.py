"""Improve on the best run, within its trust region."""

import numpy as np

from sbo.search import settings
from sbo.search.plan import first_design, towards_minimum
from sbo.search.regions import trust_region
from sbo.search.settings import Retreat, Stance
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    best = situation.ranking.best
    return descend(situation, turn, best, persist=situation.ranking.progress(best) > settings.FINISHED)


def descend(situation: Situation, turn: Turn, focus: int, persist: bool) -> np.ndarray:
    """With `persist`, a step that promises nothing is followed by a bolder one."""
    region, misses = trust_region(situation.ranking, focus)
    stance, caution = stance_for(
        misses, int(region.holds(turn.pending).sum()), situation.ranking.caution(), situation.landscape.retreat
    )
    stances = [stance.bolder(int(situation.landscape.noisy[0])), *[stance.bolder(2)] * persist]
    return first_design(situation, turn, (towards_minimum(situation, turn, region, one, caution) for one in stances))


def stance_for(
    misses: int, waiting: int, caution: float, retreat: Retreat = settings.PLAIN_RETREAT
) -> tuple[Stance, float]:
    """The stance and the caution, after so many runs that did no better, with so many under way in the region."""
    if waiting:
        stance, share = settings.IN_BATCH[(misses + waiting) % len(settings.IN_BATCH)]
        return stance, share * settings.CAUTION
    return retreat.stances[misses % len(retreat.stances)] if misses else settings.AFTER_SUCCESS, caution
