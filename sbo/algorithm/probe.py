"""The loop without its search: it runs copies of one design as built, which narrow the estimate of its yield."""

import numpy as np

from sbo.algorithm.sweep import Sweep
from sbo.core.runs import Evaluation
from sbo.search.tolerances.narrowing import is_copy, next_copies


class Probe(Sweep):
    _x: np.ndarray
    _wanted = 0

    def take_copies(self, x: np.ndarray, count: int) -> None:
        """So many runs about the design x. Copies that were cut short come first, and count."""
        runs = self.ledger.runs
        self._recorded = runs.evaluations(runs.pending & ~runs.coarse & is_copy(self.space, x, runs.X))[:count]
        self._x, self._wanted = x, count - len(self._recorded)

    @property
    def left(self) -> int:
        return super().left + self._wanted

    def hand_out(self, count: int) -> list[Evaluation]:
        if not super().left and self._wanted:
            runs, running = self.ledger.runs, self.scheduler.running if self.scheduler else ()
            # What an interrupted search left is not under way.
            runs = runs if running else runs[~runs.pending]
            X = self._audit.repeat(self.ledger.study)
            self._unrecorded = X if len(X) else next_copies(self.task, runs, self._x, min(count, self._wanted))
            self._wanted = self._wanted - len(self._unrecorded) if len(self._unrecorded) else 0
        return super().hand_out(count)
