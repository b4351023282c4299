"""Look round the best run, on some scale between its trust region and the whole space."""

from dataclasses import replace

import numpy as np

from sbo.search import settings
from sbo.search.plan import best_design, first_design, towards_minimum
from sbo.search.regions import trust_region, wide_region
from sbo.search.situation import Situation, Turn


def challenge(situation: Situation, turn: Turn) -> np.ndarray:
    ranking = situation.ranking
    home = towards_minimum(situation, turn, trust_region(ranking, ranking.best)[0], settings.HOPEFUL)
    far = towards_minimum(situation, turn, wide_region(ranking, 1.0), settings.Stance(settings.Aim.GAIN, settings.COPT))
    return best_design(situation, turn, [home, replace(far, spacing=settings.CSPACE)])


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    ranking = situation.ranking
    least = np.clip(
        settings.SURVEY_GROWTH * trust_region(ranking, ranking.best)[0].radius, settings.LEAST_SURVEY_RADIUS, 1
    )
    scale = turn.random.integers(settings.SURVEY_SCALES)
    region = wide_region(ranking, float(least ** (scale / settings.SURVEY_SCALES)))
    plan = towards_minimum(situation, turn, region, settings.HOPEFUL)
    return first_design(situation, turn, [replace(plan, spacing=settings.SURVEY_SPACING * region.radius)])
