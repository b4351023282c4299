"""The one function behind `minimize`, ask/tell, `sbo run` and `sbo suggest`.

A proposal depends on the task and the ordered history, and on nothing else. So a resumed run repeats an unbroken one,
and a table of results is as good as a store.
"""

import logging

import numpy as np

from sbo.history import History
from sbo.search.designs import space_filling
from sbo.search.planner import Planner
from sbo.search.records import Records
from sbo.search.repeats import retry
from sbo.search.task import Task

LEAST_RESULTS = 3


def initial_size(task: Task) -> int:
    """By default one more than a linear model needs: early steps on the models explore as well as a larger design."""
    return len(task.space.free) + 2 if task.initial is None else task.initial


def propose(task: Task, history: History, count: int) -> np.ndarray:
    """Return the next `count` designs as rows of X, or fewer once the space is used up."""
    records, planner, batch = Records(task, history), None, history.X[:0]
    while len(batch) < count:
        taken = np.vstack([history.X[records.relevant], batch])
        random = np.random.default_rng([task.seed, len(history) + len(batch)])
        new = retry(records, batch)
        if not len(new) and len(np.unique(taken, axis=0)) < initial_size(task):
            new = _rest_of_initial_design(task, taken)
        elif not len(new) and records.usable.sum() >= LEAST_RESULTS and len(task.space.free):
            try:
                planner = planner or Planner(records, initial_size(task), count + int(history.pending.sum()))
                new = planner.next(batch, random)
            except np.linalg.LinAlgError as error:
                # The same history would fail again at every resume, and so end the study for good.
                logging.getLogger(__name__).warning("A fit failed (%s), so the next design fills a gap.", error)
        if not len(new):
            new = space_filling(task.space, 1, random, task.cheap, taken)
        if not len(new):
            break
        batch = np.vstack([batch, new])
    return batch[:count]


def _rest_of_initial_design(task: Task, taken: np.ndarray) -> np.ndarray:
    """The rows that are still to run; none if the history holds other designs, whose gaps are to be filled instead."""
    design = space_filling(task.space, initial_size(task), np.random.default_rng(task.seed), task.cheap)
    planned, done = set(map(tuple, design)), set(map(tuple, taken))
    return design[[tuple(row) not in done for row in design]] if done <= planned else design[:0]
