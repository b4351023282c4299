"""Look round the best run, on some scale between its trust region and the whole space."""

from dataclasses import replace

import numpy as np

from sbo.search import settings
from sbo.search.plan import first_design, towards_minimum
from sbo.search.regions import trust_region, wide_region
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    ranking = situation.ranking
    least = np.clip(
        settings.SURVEY_GROWTH * trust_region(ranking, ranking.best)[0].radius, settings.LEAST_SURVEY_RADIUS, 1
    )
    scale = turn.random.integers(settings.SURVEY_SCALES) * (turn.random.random() > settings.GLOBAL_SHARE)
    scale *= not situation.landscape.sloped
    region = wide_region(ranking, float(least ** (scale / settings.SURVEY_SCALES)))
    plan = towards_minimum(situation, turn, region, settings.HOPEFUL)
    return first_design(situation, turn, [replace(plan, spacing=settings.SURVEY_SPACING * region.radius)])
