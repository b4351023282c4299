"""Which kinds of step are tried in a turn, in order, until one yields a design."""

from collections.abc import Iterator
from enum import Enum, auto

from sbo.search import settings
from sbo.search.situation import Situation, Turn


class Step(Enum):
    """Each is the module of that name in `sbo.search.strategies`."""

    RETRY = auto()
    START = auto()
    INITIAL = auto()
    ACCURACY = auto()
    NOISE_TEST = auto()
    SCATTER = auto()
    FOLLOW = auto()
    FRONT = auto()
    EXACT = auto()
    SWITCH = auto()
    DESCENT = auto()
    RIVAL = auto()
    SURVEY = auto()
    GAP = auto()


def steps(situation: Situation, turn: Turn) -> Iterator[Step]:
    landscape = situation.landscape
    yield Step.RETRY
    yield Step.START
    if situation.task.accuracy:
        yield from (Step.INITIAL if situation.is_starting(turn) else Step.ACCURACY, Step.GAP)
        return
    few = landscape.distinct.sum() < (1 if landscape.sloped else settings.LEAST_RESULTS)
    waiting = few and not landscape.broken.any()
    if waiting or situation.is_starting(turn):
        yield Step.INITIAL
    elif not few and landscape.d:
        ranking = situation.ranking
        yield Step.NOISE_TEST
        yield from [Step.SCATTER] * situation.keeps_reliability
        if len(ranking.front):
            yield Step.FRONT
        elif situation.exact and not landscape.broken.any():
            yield Step.EXACT
        else:
            yield from [Step.FOLLOW] * (situation.keeps_reliability and follows(situation, turn))
            opens_batch = ranking.width > 1 and not len(turn.pending)
            noisy = bool(landscape.noisy.any())
            yield from towards_optimum(
                turn.number, ranking.progress(ranking.best), noisy, opens_batch, landscape.sloped
            )
    yield Step.GAP


def is_nominal_turn(situation: Situation, turn: Turn) -> bool:
    """Backed-off limits may leave a narrow channel. So the plain search leads the way, for as long as it gains."""
    landscape = situation.landscape
    if not (situation.keeps_reliability and landscape.d):
        return False
    if landscape.distinct.sum() < settings.LEAST_RESULTS:
        return False
    phase = turn.number % settings.SCATTER_PERIOD
    if situation.leads(0):
        return phase != settings.SCATTER_PHASE
    return phase == settings.NOMINAL_PHASE and situation.leads(settings.LEADING_WINDOW)


def follows(situation: Situation, turn: Turn) -> bool:
    return situation.leads(settings.LEADING_WINDOW) or turn.number % settings.FOLLOW_PERIOD == 1


def towards_optimum(turn: int, progress: float, noisy: bool, opens_batch: bool, sloped: bool = False) -> list[Step]:
    """Descend while that gains, and rarely after. Survey now and then once it has stalled, but not first in a batch."""
    stalled = progress <= settings.STALLED
    period = settings.STALLED_PERIOD if progress > settings.FINISHED else settings.FINISHED_PERIOD
    due = turn % period == settings.DESCENT_PHASE
    period = settings.NOISY_SURVEY_PERIOD if noisy else settings.SURVEY_PERIOD
    surveys = stalled and turn % period == settings.SURVEY_PHASE and not (due or opens_batch)
    descends = due or noisy or not stalled
    if sloped:
        # A descent passes once its models promise no more. A survey shows a whole slope, so it gets half of the turns.
        return [*[Step.DESCENT] * descends, *[Step.RIVAL] * (turn % period == settings.SURVEY_PHASE), Step.SURVEY]
    switches = turn % settings.SWITCH_PERIOD == 0
    return [*[Step.SURVEY] * surveys, *[Step.SWITCH] * switches, *[Step.DESCENT] * descends, Step.RIVAL, Step.SURVEY]
