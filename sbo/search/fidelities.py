"""Choosing the fidelity of each design too."""

import numpy as np

from sbo.core.runs import Runs
from sbo.search.proposal import propose
from sbo.search.task import Task


def propose_with_fidelities(task: Task, runs: Runs, count: int, remaining: float) -> tuple[np.ndarray, list[str]]:
    """Rows of X and the fidelity of each, which is "" for a true run. `remaining` is the budget left, in true runs."""
    X = propose(task, runs, count)
    return X, [""] * len(X)
