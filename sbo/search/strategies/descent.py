"""Improve on the best run, within its trust region."""

from dataclasses import replace

import numpy as np

from sbo.search import settings
from sbo.search.plan import Plan, first_design, towards_minimum
from sbo.search.regions import trust_region
from sbo.search.settings import Retreat, Stance
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    ranking = situation.ranking
    return descend(situation, turn, ranking.lead, persist=ranking.progress(ranking.best) > settings.FINISHED)


def descend(situation: Situation, turn: Turn, focus: int, persist: bool) -> np.ndarray:
    """With `persist`, a step that finds no sure gain is followed by one for the greatest expected gain."""
    region, misses = trust_region(situation.ranking, focus)
    first = stance_for(misses, int(region.holds(turn.pending).sum()), situation.landscape.retreat)
    if not (situation.ranking.feasible[focus] or situation.ranking.progress(focus) > settings.STALLED):
        # Perhaps nothing is feasible, and then the least violation is the result.
        first = settings.GREEDY
    if situation.landscape.sloped and first == settings.GREEDY:
        X = _sloped_step(situation, turn, towards_minimum(situation, turn, region, first))
        polishes = turn.number % settings.FINISHED_PERIOD == settings.DESCENT_PHASE
        if len(X) or (situation.ranking.feasible[focus] and not polishes):
            return X
    stances = dict.fromkeys([first, *[settings.HOPEFUL] * persist])
    return first_design(situation, turn, (towards_minimum(situation, turn, region, stance) for stance in stances))


def _sloped_step(situation: Situation, turn: Turn, plan: Plan) -> np.ndarray:
    """With gradients, the models know when a basin is worked out, unless it is only the margins that bar the way."""
    acquisition = plan.acquisition
    if plan.least_gain is not None:
        plan = replace(plan, least_gain=settings.LEAST_SLOPED_GAIN * situation.ranking.unit(acquisition.region.focus))
    bare = replace(plan, acquisition=replace(acquisition, caution=0.0))
    return first_design(situation, turn, [plan, *[bare] * bool(acquisition.goals.n_ieq)])


def stance_for(misses: int, waiting: int, retreat: Retreat) -> Stance:
    """After so many runs that did no better, with so many under way in the region."""
    if waiting:
        return settings.HOPEFUL
    return retreat.stances[misses % len(retreat.stances)] if misses else retreat.after_success
