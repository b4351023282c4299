"""Run a good design again, to learn whether what a fit puts down to noise really is noise."""

import numpy as np

from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.regions import home_region
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    ranking = situation.ranking
    leaders = ranking.front if len(ranking.front) else np.array([ranking.best])
    row, gaining = int(leaders[len(leaders) // 2]), ranking.rows[-1] in leaders
    if gaining or situation.exact or not _is_open(situation.landscape, row):
        return turn.nothing
    twin = _twin(situation.landscape, row)
    if not len(twin) or (turn.batch == twin).all(axis=1).any():
        return turn.nothing
    return twin if situation.models(home_region(ranking)).noise > settings.SUSPECT_NOISE else turn.nothing


def _is_open(landscape: Landscape, row: int) -> bool:
    """Whether the question is neither answered nor moot."""
    usable, Y = np.flatnonzero(landscape.usable), landscape.Y
    nearest = usable[np.argsort(landscape.reach(row, usable), kind="stable")[1]]
    agrees = (np.abs(Y[nearest] - Y[row]) <= settings.LEAST_NOISE * landscape.goals.scales).all()
    early, small = len(usable) < settings.FIRST_RUNS + 2 * landscape.d, landscape.space.size < settings.SMALL_SPACE
    return bool(landscape.admissible[row]) and not (early or agrees or small or landscape.has_twins)


def _twin(landscape: Landscape, row: int) -> np.ndarray:
    # A solver that caches its results, or seeds its noise from the design, would hide the noise from an exact repeat.
    # Values at a bound stay, since outputs are often singular there.
    space, U, cheap = landscape.space, landscape.U[[row]], landscape.task.cheap
    X = space.from_unit(U + 0.5 * settings.TWIN_DISTANCE * (~space.discrete & (np.abs(U - 0.5) < 0.499)))
    X = np.vstack([X, landscape.runs.X[[row]]])
    return X[cheap.hold(X) if cheap else slice(None)][:1]
