"""The loop without its search: it runs the designs that it is given, and no others."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from sbo.algorithm.loop import Loop, not_in
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.study import Study
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.scheduler import Finished
from sbo.search.task import Task

# Is given the study, and the names of the runs that have just ended.
Watcher = Callable[[Study, list[str]], None]


class Sweep(Loop):
    """`earlier` holds the results from before the study, if it names any. The study needs no objective."""

    def __init__(
        self, task: Task, simulator: Simulator, ledger: Ledger, earlier: Runs | None, workers: int | None
    ) -> None:
        initial = Runs.of(simulator.description) if earlier is None else earlier[~earlier.pending]
        super().__init__(task, simulator, ledger, initial, workers, keeps_seed=False, exclusive=earlier is not None)
        # Those that the store holds as pending, and those that it does not hold yet.
        self._recorded: list[Evaluation] = []
        self._unrecorded = initial.X[:0]

    def take_designs(self, X: np.ndarray) -> None:
        """What the store already has is not run again, so the same list resumes."""
        runs, listed = self.ledger.runs, set(map(tuple, X.tolist()))
        stored = self.space.canonical(runs.X)
        is_listed = np.array([tuple(x) in listed for x in stored.tolist()], bool)
        self._recorded = runs.evaluations(runs.pending & runs.informative & is_listed)
        self._unrecorded = X[not_in(X, stored[runs.informative])]

    def take_repeats(self, ids: Sequence[int]) -> None:
        """A run that has been set aside and run again since needs nothing more, so the same list resumes."""
        runs, again = self.ledger.runs, []
        for row in runs.rows_of(ids):
            later = runs.later_twins(row)
            if (fidelity := runs.log["fidelity"][row]) not in self.ledger.simulators:
                raise ValueError(f"run {runs.ids[row]} is of the fidelity {fidelity}, which the study no longer has")
            if runs.pending[row] or (runs.states[row] in ("stale", "guiding", "forgotten") and later.any()):
                self._recorded += runs.evaluations(runs.pending & (later | (runs.ids == runs.ids[row])))
            else:
                again.append(runs.recorded(row))
        self._recorded = list({run.id: run for run in self._recorded + self.ledger.repeat(again)}.values())

    def run(self, executor: Any, watcher: Watcher) -> None:
        """Run what was taken, within the budget."""
        self._note_total()
        while finished := self.step(1, executor):
            self._report(finished, watcher)
            if self.reason_to_stop() == "failing":
                for late in self.drain():
                    self._report(late, watcher)
                if self.reason_to_stop() == "failing":
                    break
        self.update_best()
        self.conclude("budget" if self.left else "listed")

    @property
    def left(self) -> int:
        return len(self._recorded) + len(self._unrecorded)

    def hand_out(self, count: int) -> list[Evaluation]:
        count = int(max(min(count, self.budget - self.ledger.study.spent - self._under_way), 0))
        batch, self._recorded = list(map(self.ledger.restart, self._recorded[:count])), self._recorded[count:]
        X, self._unrecorded = np.split(self._unrecorded, [count - len(batch)])
        return batch + self.ledger.add(X)

    @property
    def _under_way(self) -> int:
        return len(self.scheduler.running) if self.scheduler else 0

    def _note_total(self) -> None:
        """Progress counts towards the end of the list."""
        self.ledger.note(budget=int(min(self.budget, self.ledger.study.spent + self._under_way + self.left)))

    def _report(self, finished: list[Finished], watcher: Watcher) -> None:
        self._unrecorded = np.vstack([self._to_retry(run for run, _ in finished), self._unrecorded])
        self._note_total()
        self.update_best()
        watcher(self.ledger.study, [run.name for run, _ in finished])

    def _to_retry(self, finished: Iterable[Evaluation]) -> np.ndarray:
        """Only as often as the study says outright."""
        runs, failed = (
            self.ledger.runs,
            [run.design for run in finished if run.status == Status.FAILED and not run.fidelity],
        )
        X, tries = self.space.encode(failed), Counter(map(tuple, runs.X[runs.failed].tolist()))
        return X[np.array([tries[tuple(x)] <= (runs.description.retries or 0) for x in X.tolist()], bool)]
