"""Run a good design again, to learn whether what a fit puts down to noise really is noise."""

import numpy as np

from sbo.search import settings
from sbo.search.landscape import Landscape
from sbo.search.ranking import Ranking
from sbo.search.regions import home_region
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    """Strong signs are followed up at once, since a run may end on any turn. Faint ones wait for a lull."""
    landscape, ranking = situation.landscape, situation.ranking
    row, gaining = _leader(ranking), ranking.rows[-1] in ranking.leaders
    count, d = landscape.usable.sum(), landscape.d
    lull = is_noise_turn(turn.number, d) and not gaining and count >= landscape.n_first
    if not (lull or count < landscape.n_first + settings.NOISE_TEST_PERIOD):
        return turn.nothing
    if suspicion(situation) <= (settings.SUSPECT_NOISE if lull else settings.PLAIN_NOISE):
        return turn.nothing
    twin = _twin(landscape, row)
    return turn.nothing if not len(twin) or (turn.batch == twin).all(axis=1).any() else twin


def early_turns(d: int) -> int:
    """For so many, the test is considered often."""
    return settings.NOISE_TEST_TURNS + 4 * d


def is_noise_turn(turn: int, d: int) -> bool:
    period = settings.NOISE_TEST_PERIOD if turn < early_turns(d) else settings.LATE_NOISE_TEST_PERIOD
    return turn % period == settings.NOISE_TEST_PHASE


def suspicion(situation: Situation) -> float:
    """The share of a goal's variance that looks like noise; 0 if the question is answered or moot."""
    landscape = situation.landscape
    usable, Y = np.flatnonzero(landscape.usable), landscape.Y
    early, small = len(usable) < landscape.d + settings.NOISE_SURPLUS, landscape.space.size < settings.SMALL_SPACE
    if early or small or landscape.has_twins or situation.exact:
        return 0.0
    row = _leader(situation.ranking)
    nearest = usable[np.argsort(landscape.reach(row, usable), kind="stable")[1]]
    agrees = (np.abs(Y[nearest] - Y[row]) <= settings.LEAST_NOISE * landscape.goals.scales).all()
    return 0.0 if agrees or not landscape.admissible[row] else situation.models(home_region(situation.ranking)).noise


def _leader(ranking: Ranking) -> int:
    return int(ranking.leaders[len(ranking.leaders) // 2])


def _twin(landscape: Landscape, row: int) -> np.ndarray:
    # A solver that caches its results, or seeds its noise from the design, would hide the noise from an exact repeat.
    # Values at a bound stay, since outputs are often singular there.
    space, U, cheap = landscape.space, landscape.U[[row]], landscape.task.cheap
    X = space.from_unit(U + 0.5 * settings.TWIN_DISTANCE * (~space.discrete & (np.abs(U - 0.5) < 0.499)))
    X = np.vstack([X, landscape.runs.X[[row]]])
    return X[cheap.hold(X) if cheap else slice(None)][:1]
