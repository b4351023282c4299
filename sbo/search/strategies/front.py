"""Add the design that promises the most hypervolume to the Pareto front."""

import numpy as np

from sbo.search import settings
from sbo.search.acquisition import Acquisition
from sbo.search.criteria import Hypervolume, Minimum
from sbo.search.gain import ExpectedGain
from sbo.search.plan import Plan, first_design
from sbo.search.regions import front_region
from sbo.search.settings import Aim, Stance
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    stances = [*[settings.GREEDY] * situation.exact, settings.HOPEFUL]
    return first_design(situation, turn, (_plan(situation, turn, stance) for stance in stances))


def _plan(situation: Situation, turn: Turn, stance: Stance) -> Plan:
    landscape, ranking, front = situation.landscape, situation.ranking, situation.ranking.front
    region, objectives = front_region(ranking), np.arange(landscape.goals.n_obj)
    # Designs under way count as part of the front.
    expected = situation.models(region).mean(turn.pending, objectives) if len(turn.pending) else ranking.Y[:0]
    far = turn.number % next(period for size, period in settings.FAR_PERIODS if len(front) >= size) == 0
    F = np.vstack([ranking.Y[front], expected])[:, objectives]
    volume = Hypervolume(F, landscape.first_goals[:, objectives], far, turn.random)
    parents = landscape.U[np.append(region.focus, np.intersect1d(front, region.rows))]
    models, spacing = situation.models(region).awaiting(turn.pending, objectives), settings.FRONT_PENDING_SPACING
    if stance.aim is Aim.GAIN:
        return Plan(ExpectedGain.of(models, frontier=volume.frontier), stance.aim, Minimum(), parents, None, spacing)
    return Plan(Acquisition.of(models), stance.aim, volume, parents, settings.LEAST_VOLUME_GAIN, spacing)
