"""Try the user's `surrogate` and `inner` on made-up data. The search needs them only after runs are paid for."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sbo.core.description import Description
from sbo.search.geometry import features
from sbo.search.subsolvers.evolve import evolve, wants_objectives
from sbo.search.task import Task
from sbo.surrogate.model.external import External
from sbo.surrogate.model.warps import InputWarp

# Enough for regressors that need several neighbours or folds.
ROWS = 60


def rehearse(task: Task, description: Description) -> None:
    """Raise a ValueError that names the option, if one of the two cannot serve this problem."""
    random, d, n_obj = np.random.default_rng(0), len(description.space.free), description.n_obj
    if not d:
        return
    U, centres = random.random((ROWS, d)), random.random((n_obj, d))

    def bowls(U: np.ndarray) -> np.ndarray:
        return ((U[:, None] - centres) ** 2).sum(axis=2)

    if task.surrogate is not None:
        X = features(description.space, U)
        with _blamed(f"surrogate cannot fit {ROWS} rows of {X.shape[1]} inputs and a standardized output"):
            External.fit(task.surrogate, X, bowls(U)[:, 0], InputWarp.fit(X), 0).predict(X)
    if task.inner is not None:
        goals = n_obj if wants_objectives(task.inner) else 1
        with _blamed(f"inner cannot minimize {goals} objective{'s' * (goals > 1)} of {d} real variables in [0, 1]"):
            evolve(task.inner, lambda U: bowls(U)[:, :goals], goals, U, random)


@contextmanager
def _blamed(fault: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # pymoo raises bare Exceptions and AssertionErrors
        raise ValueError(f"{fault}, as the search would ask of it: {error}") from error
