"""Whether the runs from before a resume still hold.

A new version of a solver shows in no file, but its results contradict the old ones. Then the old result is run again.
If that gives other values, every old run is set aside; and until it is back, none is reported.
"""

import logging
from dataclasses import dataclass, field, replace

import numpy as np

from sbo.core.runs import Runs, Status
from sbo.core.study import Study
from sbo.evaluation.ledger import Ledger
from sbo.search import drift, settings
from sbo.search.task import Task

CHANGED = "a repeat of the best design gave other results"


@dataclass(frozen=True, eq=False)
class Audit:
    """What is known so far.

    old        the ids of the runs in question; none once that is settled
    surprises  that of each new run so far, by id
    shift      what they agree on, once they contradict the old runs
    suspect    the id of the old result, which is then run again
    """

    old: np.ndarray
    surprises: dict[int, np.ndarray] = field(default_factory=dict)
    shift: np.ndarray | None = None
    suspect: int = 0

    @classmethod
    def of(cls, runs: Runs) -> "Audit":
        return cls(runs.ids[~runs.pending & runs.informative])

    def doubted(self, runs: Runs) -> np.ndarray:
        return np.isin(runs.ids, self.old) & bool(self.suspect)

    def repeat(self, study: Study) -> np.ndarray:
        """The design to run again, as a row of X, unless there is none or it is under way."""
        runs = study.runs
        return runs.X[runs.ids == self.suspect] if self.suspect and not self._repeats(runs).any() else runs.X[:0]

    def updated(self, task: Task, ledger: Ledger) -> "Audit":
        """Take in the runs that have ended since the last call."""
        if not len(self.old):
            return self
        if self.suspect:
            return self._decided(ledger)
        runs, is_old = ledger.runs, np.isin(ledger.runs.ids, self.old)
        leaders, surprises = runs.ids[is_old & ledger.study.is_best], dict(self.surprises)
        # The old runs cannot foretell a copy with other values of the fixed parameters.
        new = runs.succeeded & ~is_old & runs.description.space.at_fixed_values(runs.X)
        for row in np.flatnonzero(new)[: settings.DRIFT_RUNS] if len(leaders) else ():
            if runs.ids[row] not in surprises:
                surprises[runs.ids[row]] = drift.surprise(task, runs[is_old], runs[[row]])
        if (
            surprises
            and len(leaders)
            and (shift := drift.shift(np.array(list(surprises.values())), runs.description.n_obj)).any()
        ):
            return replace(self, shift=shift, suspect=int(leaders[len(leaders) // 2]))
        return replace(self, surprises=surprises)

    def remark(self, runs: Runs) -> str:
        if self.suspect:
            return (
                f"New runs contradict the {len(self.old)} before them, so none of those is reported until a larger "
                "budget lets one be run again."
            )
        stale = int((runs.log["reason"] == CHANGED).sum())
        return f"The solver or its data has changed, so {stale} earlier runs were set aside." if stale else ""

    def _repeats(self, runs: Runs) -> np.ndarray:
        X = runs.description.space.canonical(runs.X)
        return np.equal(X, X[runs.ids == self.suspect]).all(axis=1) & ~np.isin(runs.ids, self.old) & ~runs.coarse

    def _decided(self, ledger: Ledger) -> "Audit":
        runs = ledger.runs
        if not (back := self._repeats(runs) & ~runs.pending).any():
            return self
        assert self.shift is not None
        moved = runs.Y[back][0] - runs.Y[runs.ids == self.suspect][0]
        # A failure, which is NaN, confirms the change too.
        if not (np.abs(moved) < np.abs(self.shift) / 10)[self.shift != 0].all():
            logging.getLogger("sbo").warning("%d earlier runs are set aside, since %s", len(self.old), CHANGED)
            description = replace(runs.description, version=runs.description.version + 1)
            ledger.set_aside(np.isin(runs.ids, self.old) & (runs.status != Status.STALE), CHANGED, description)
        return Audit(self.old[:0])
