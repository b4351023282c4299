"""What the search is told, besides the runs and their description."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sbo.core.accuracy import Accuracy
from sbo.core.cheap import CheapConstraints
from sbo.core.space import Space
from sbo.search import settings


@dataclass(frozen=True)
class Task:
    """Settings that never change during a run. The budget is not among them, so a longer run extends a shorter one.

    initial    the size of the initial design, or None for the default
    surrogate  a scikit-learn regressor, or None for the dictionary
    inner      a pymoo algorithm, or None for the default
    repair     the user's map from rows of X to those that may be run
    accuracy   what is asked of a model, if that is the aim in place of an optimum
    reliable   the back-offs of the true runs, which a search among coarse ones borrows for one proposal
    resolution  the least distance between designs that is worth a run, in the unit cube
    """

    seed: int = 0
    cheap: CheapConstraints | None = None
    initial: int | None = None
    surrogate: Any = None
    inner: Any = None
    repair: Callable[[np.ndarray], np.ndarray] | None = None
    accuracy: Accuracy | None = None
    reliable: Any = None
    resolution: float = 0.0

    def initial_size(self, space: Space) -> int:
        if self.initial is not None:
            return self.initial
        options = [len(space.variables[column].options) for column in space.free]
        size = min(len(space.free) + 2, 1 + settings.INITIAL_DIRECTIONS + 1)
        if self.accuracy:
            size = min(settings.MODEL_INITIAL_PER_VARIABLE * len(space.free) + 2, settings.MOST_MODEL_INITIAL)
        return max([size, *np.minimum(options, settings.MOST_INITIAL).tolist()])

    def __deepcopy__(self, memo: dict[int, Any]) -> "Task":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """It may hold lambdas, which plain pickle refuses. GA() does."""
        import cloudpickle

        return _restored, (cloudpickle.dumps(vars(self)),)


def check_size(space: Space) -> None:
    if len(space.free) > settings.MOST_VARIABLES:
        raise ValueError(
            f"the problem has {len(space.free):,} free variables, more than the limit of {settings.MOST_VARIABLES}; "
            "fix those that matter least, or describe the design by fewer parameters"
        )


def _restored(state: bytes) -> Task:
    return Task(**pickle.loads(state))
