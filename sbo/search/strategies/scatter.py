"""Run a copy of a leading design as built, while the models' doubt about its scatter costs it room."""

import numpy as np

from sbo.search import settings
from sbo.search.situation import Situation, Turn
from sbo.search.tolerances.probing import first_copy, most_telling
from sbo.search.tolerances.reliable import Reliable


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    task, runs, reliable = situation.task, situation.runs, Reliable.of(situation.landscape)
    if not reliable.anchors:
        return turn.nothing
    backoff, taken = reliable.anchors[turn.random.choice(reliable.leaders())], np.vstack([runs.X, turn.batch])
    if len(first := first_copy(task, situation.space, backoff.limits.x, taken, turn.random)):
        return first
    gaining = situation.ranking.progress(situation.ranking.best) > settings.SCATTER_PROGRESS
    period = settings.GAINING_SCATTER_PERIOD if gaining else settings.SCATTER_PERIOD
    period = settings.LEADING_SCATTER_PERIOD if situation.leads(0) else period
    sizes = np.maximum(backoff.q, backoff.s)
    binding = backoff.g + backoff.q + backoff.s + 2 * backoff.doubt > 0
    probes = {
        limit: Z
        for limit, Z in backoff.probes.items()
        if binding[limit] and backoff.doubt[limit] > settings.AMPLE_DOUBT * sizes[limit]
    }
    if turn.number % period != settings.SCATTER_PHASE or not probes:
        return turn.nothing
    X, doubt = most_telling(task, backoff.limits, probes, sizes, np.vstack([runs.X[runs.pending], turn.batch]), taken)
    return X if doubt > settings.AMPLE_DOUBT else turn.nothing
