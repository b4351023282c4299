"""Run a failed design again: as often as the study allows or, by default, once, for as long as that helps."""

import numpy as np

from sbo.core.cheap import may_run
from sbo.core.runs import Status
from sbo.search import settings
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    runs, designs, allowed = situation.runs, situation.landscape.designs, situation.runs.description.retries
    # A marker is the solver's own answer, and would come again.
    tries, failures = np.bincount(designs), np.bincount(designs, runs.status == Status.FAILED)
    if allowed is None:
        recovered = np.isin(np.flatnonzero(failures), designs[runs.succeeded]).sum()
        unproven = ((failures > 0) & (tries > 1)).sum() - recovered
        allowed = int(unproven + len(turn.batch) < settings.VAIN_RETRIES + 2 * recovered and runs.succeeded.any())
    X = runs.X[(tries == failures)[designs] & (tries <= allowed)[designs]]
    X = X[may_run(situation.space, situation.task.cheap, X)]
    return X[~(X[:, None] == turn.batch).all(axis=2).any(axis=1)][:1]
