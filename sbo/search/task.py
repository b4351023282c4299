"""What the search is told about a problem, besides its history."""

from dataclasses import dataclass
from typing import Any

from sbo.search.cheap import CheapConstraints
from sbo.space import Space


@dataclass(frozen=True)
class Task:
    """Settings that never change during a run. The budget is not among them, so a longer run extends a shorter one.

    initial    the size of the initial design, or None for the default
    surrogate  a scikit-learn regressor, or None for the dictionary
    inner      a pymoo algorithm, or None for the default
    retries    how often a failed design is run again, or None to learn whether that helps
    """

    space: Space
    seed: int
    cheap: CheapConstraints | None = None
    initial: int | None = None
    surrogate: Any = None
    inner: Any = None
    retries: int | None = None
