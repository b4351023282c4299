"""Look round the best run, on some scale between its trust region and the whole space."""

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
    # Only a basin that has stalled is worth a look at the whole space.
    scale = turn.random.integers(settings.SURVEY_SCALES) + (ranking.progress(ranking.best) > settings.STALLED)
    region, caution = wide_region(ranking, float(least ** (scale / settings.SURVEY_SCALES))), ranking.caution()
    stance = settings.IN_SURVEYS[turn.number % len(settings.IN_SURVEYS)]
    tries = [(stance, caution if turn.number % 2 else settings.RELAXED_CAUTION)]
    if situation.space.discrete.any():
        # Another setting of a discrete variable may pay only if the reals move far with it.
        tries.insert(0, (settings.GREEDY, caution))
    return first_design(situation, turn, (towards_minimum(situation, turn, region, *one) for one in tries))
