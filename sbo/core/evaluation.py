"""One run of a solver, and the states that it can be in."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np

from sbo.core.gradients import Gradient
from sbo.core.tallies import Tally


class Status(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    # It shared one call with a design that raised, so nothing is known of it.
    LOST = 3
    # Its values are kept, but no longer hold.
    STALE = 4
    # An earlier solver made it. It shows the search where to look, and is never the result.
    GUIDING = 5
    # Never recorded: how a finished run of a coarse model stands among true ones.
    COARSE = 6


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One run: a solver call, or a row of earlier data.

    name     unique, and the name of the attempt's folder
    values   the outputs that it has, and the responses that are declared as numbers, by name
    arrays   its other responses
    version  that of the solver which made it (`Description.version`); 0 if unknown
    tallies  what each reduced response was made from; None in a run from before they were kept
    forgotten  set aside by the user, whatever its status, which it keeps for the day that it is restored
    gradients  those of its responses, as far as it has them
    fidelity   the coarse model that made it; empty for a true run
    """

    id: int
    name: str
    design: dict[str, Any]
    status: Status = Status.PENDING
    values: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    started: float | None = None
    ended: float | None = None
    earlier: bool = False
    version: int = 0
    tallies: dict[str, Tally] | None = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    forgotten: bool = False
    gradients: dict[str, Gradient] = field(default_factory=dict)
    fidelity: str = ""

    @property
    def state(self) -> str:
        """One of pending, done, failed, stale, guiding and forgotten."""
        if self.forgotten:
            return "forgotten"
        return "failed" if self.status == Status.LOST else self.status.name.lower()

    def set_aside(self, reason: str) -> "Evaluation":
        """The same run, with values that are kept but no longer hold."""
        return replace(self, status=Status.STALE, reason=reason)

    @property
    def seconds(self) -> float | None:
        return None if self.started is None or self.ended is None else self.ended - self.started
