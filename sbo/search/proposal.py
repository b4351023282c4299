"""The one function behind `minimize`, ask/tell, `sbo run` and `sbo suggest`.

A proposal depends on the task and the ordered runs, and on nothing else. So a resumed run repeats an unbroken one,
and a table of results is as good as a store.
"""

import logging

import numpy as np

from sbo.core.runs import Runs
from sbo.core.threads import one_thread
from sbo.search.schedule import Step, is_nominal_turn, steps
from sbo.search.situation import Situation, Turn
from sbo.search.strategies import (
    accuracy,
    descent,
    exact,
    follow,
    front,
    gap,
    initial,
    noise_test,
    retry,
    rival,
    scatter,
    start,
    survey,
    switch,
)
from sbo.search.task import Task, check_size

STRATEGIES = {
    Step.RETRY: retry.propose,
    Step.START: start.propose,
    Step.INITIAL: initial.propose,
    Step.ACCURACY: accuracy.propose,
    Step.NOISE_TEST: noise_test.propose,
    Step.SCATTER: scatter.propose,
    Step.FOLLOW: follow.propose,
    Step.FRONT: front.propose,
    Step.EXACT: exact.propose,
    Step.SWITCH: switch.propose,
    Step.DESCENT: descent.propose,
    Step.RIVAL: rival.propose,
    Step.SURVEY: survey.propose,
    Step.GAP: gap.propose,
}


def propose(task: Task, runs: Runs, count: int) -> np.ndarray:
    """Return the next `count` designs as rows of X, or fewer once the space is used up."""
    check_size(runs.description.space)
    situation, batch = Situation(task, runs[runs.informative], count), runs.X[:0]
    with one_thread():
        while len(batch) < count and len(new := next_designs(situation, situation.turn(batch))):
            batch = np.vstack([batch, new])
    return batch[:count]


def next_designs(situation: Situation, turn: Turn) -> np.ndarray:
    try:
        situation = situation.nominal if is_nominal_turn(situation, turn) else situation
        return next(filter(len, (STRATEGIES[step](situation, turn) for step in steps(situation, turn))), turn.nothing)
    except np.linalg.LinAlgError as error:
        # The same runs would fail again at every resume, and so end the study for good.
        logging.getLogger(__name__).warning("A fit failed (%s), so the next design fills a gap.", error)
        return gap.propose(situation, turn)
