"""Improve on the best run, within its trust region."""

import numpy as np

from sbo.search import settings
from sbo.search.plan import first_design, towards_minimum
from sbo.search.regions import trust_region
from sbo.search.settings import Retreat, Stance
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    best = situation.ranking.best
    return descend(
        situation, turn, situation.ranking.lead, persist=situation.ranking.progress(best) > settings.FINISHED
    )


def descend(situation: Situation, turn: Turn, focus: int, persist: bool) -> np.ndarray:
    """With `persist`, a step that finds no sure gain is followed by one for the greatest expected gain."""
    region, misses = trust_region(situation.ranking, focus)
    first = stance_for(misses, int(region.holds(turn.pending).sum()), situation.landscape.retreat)
    if not (situation.ranking.feasible[focus] or situation.ranking.progress(focus) > settings.STALLED):
        # Perhaps nothing is feasible, and then the least violation is the result.
        first = settings.GREEDY
    stances = dict.fromkeys([first, *[settings.HOPEFUL] * persist])
    return first_design(situation, turn, (towards_minimum(situation, turn, region, stance) for stance in stances))


def stance_for(misses: int, waiting: int, retreat: Retreat) -> Stance:
    """After so many runs that did no better, with so many under way in the region."""
    if waiting:
        return settings.HOPEFUL
    return retreat.stances[misses % len(retreat.stances)] if misses else retreat.after_success
